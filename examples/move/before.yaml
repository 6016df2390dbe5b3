Description: One resource declares both objects.

Parameters:
  ClusterName:
    Type: String

Resources:
  App:
    Type: Custom::KubernetesManifest
    Properties:
      ServiceToken: !ImportValue kubestep-ServiceToken
      ClusterName: !Ref ClusterName
      Manifest: |
        {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
        ---
        {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}
