apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    name: {{cluster}}
    apiServerEndpoint: {{endpoint}}
    certificateAuthority: {{ca}}
