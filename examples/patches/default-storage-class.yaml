apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp2
  annotations:
    kubestep.io/mode: patch
    storageclass.kubernetes.io/is-default-class: "false"
