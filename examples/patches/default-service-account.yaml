apiVersion: v1
kind: ServiceAccount
metadata:
  name: default
  annotations:
    kubestep.io/mode: patch
    eks.amazonaws.com/role-arn: ${Role}
