AWSTemplateFormatVersion: "2010-09-09"
Description: A storage class and a web server, on a cluster that a kubestep provider can reach.

Parameters:
  ClusterName:
    Type: String
  Image:
    Type: String
    Default: nginx:1.29
  VolumeType:
    Type: String
    Default: gp3

Resources:
  Storage:
    Type: Custom::KubernetesManifest
    Properties:
      ServiceToken: !ImportValue kubestep-ServiceToken
      ClusterName: !Ref ClusterName
      Replace: true # A StorageClass's parameters cannot be changed in place.
      Substitutions:
        volumeType: !Ref VolumeType # Not the parameter's own name, or cfn-lint asks for Fn::Sub.
      Manifest: |
        apiVersion: storage.k8s.io/v1
        kind: StorageClass
        metadata:
          name: storefront
        provisioner: ebs.csi.aws.com
        parameters:
          type: ${volumeType}

  Web:
    Type: Custom::KubernetesManifest
    DependsOn: Storage # Created after it, and deleted before it.
    Properties:
      ServiceToken: !ImportValue kubestep-ServiceToken
      ClusterName: !Ref ClusterName
      Namespace: storefront
      Substitutions:
        image: !Ref Image
      Outputs:
        Address:
          Object: Service/storefront/web
          JsonPath: "{.spec.clusterIP}"
      Manifest: |
        apiVersion: v1
        kind: Namespace
        metadata:
          name: storefront
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
        spec:
          selector:
            matchLabels: {app: web}
          template:
            metadata:
              labels: {app: web}
            spec:
              containers:
                - name: web
                  image: ${image}
        ---
        apiVersion: v1
        kind: Service
        metadata:
          name: web
        spec:
          selector: {app: web}
          ports:
            - port: 80

Outputs:
  Address:
    Value: !GetAtt Web.Address
  Release:
    Description: The name to give `kubestep status`.
    Value: !GetAtt Web.Release
