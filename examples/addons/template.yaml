AWSTemplateFormatVersion: "2010-09-09"
Description: A new cluster's order. Nodes need vpc-cni to become ready, and coredns needs nodes.

Parameters:
  KubernetesVersion:
    Type: String
    Default: "1.34"
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
  ClusterRoleArn:
    Type: String
  NodeRoleArn:
    Type: String
    Description: It needs AmazonEKS_CNI_Policy, as vpc-cni gets no role of its own here.

Resources:
  Cluster:
    Type: AWS::EKS::Cluster
    Properties:
      Version: !Ref KubernetesVersion
      RoleArn: !Ref ClusterRoleArn
      ResourcesVpcConfig:
        SubnetIds: !Ref SubnetIds
      AccessConfig:
        AuthenticationMode: API
      BootstrapSelfManagedAddons: false

  Network:
    Type: Custom::EksAddons
    Properties:
      ServiceToken: !ImportValue kubestep-ServiceToken
      ClusterName: !Ref Cluster
      KubernetesVersion: !Ref KubernetesVersion # A new value moves `latest` on.
      Addons: # kube-proxy is on by default.
        coredns:
          Enabled: false
        vpc-cni:
          ConfigurationValues: |
            env:
              ENABLE_PREFIX_DELEGATION: "true"

  Nodes:
    Type: AWS::EKS::Nodegroup
    DependsOn: Network # A node keeps the network settings that it started with.
    Properties:
      ClusterName: !Ref Cluster
      Version: !Ref KubernetesVersion
      NodeRole: !Ref NodeRoleArn
      Subnets: !Ref SubnetIds

  Dns:
    Type: Custom::EksAddons
    DependsOn: Nodes
    Properties:
      ServiceToken: !ImportValue kubestep-ServiceToken
      ClusterName: !Ref Cluster
      KubernetesVersion: !Ref KubernetesVersion
      Addons: # coredns is on by default.
        kube-proxy:
          Enabled: false
      Outputs:
        Version:
          Object: Addon/coredns
          JsonPath: "{.spec.version}"

Outputs:
  CorednsVersion:
    Value: !GetAtt Dns.Version
