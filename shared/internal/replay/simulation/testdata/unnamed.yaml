apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    apiServerEndpoint: {{endpoint}}
    certificateAuthority: {{ca}}
    cidr: 172.20.0.0/16
