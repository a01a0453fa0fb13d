description: Custom networking is on, and the group grows into a zone that has no ENIConfig
launches:
  new: {boot: no-eniconfig}
boots:
  no-eniconfig:
    like: linux
    milestones: {ready: never}
    logs:
      ipamd.log: [ipamd.log, ipamd-eniconfig.log]
    pods:
      aws-node: {crashes: proxy+4s every 30s}
account:
  groups:
    general: {subnets: [subnet-0a11000000000000a, subnet-0b22000000000000b]}
  clusters:
    prod:
      objects:
        eniconfigs/us-east-1a:
          spec: {subnet: subnet-0a11000000000000a, securityGroups: [sg-0c1a55000000000c1]}
        eniconfigs/us-east-1b:
          spec: {subnet: subnet-0b22000000000000b, securityGroups: [sg-0c1a55000000000c1]}
        daemonsets/aws-node:
          spec:
            template:
              spec:
                containers:
                  - name: aws-node
                    image: 602401143452.dkr.ecr.us-east-1.amazonaws.com/amazon-k8s-cni:v1.20.4-eksbuild.2
                    env:
                      - {name: AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG, value: "true"}
                      - {name: ENI_CONFIG_LABEL_DEF, value: topology.kubernetes.io/zone}
changes:
  - at: -5m
    account:
      groups:
        general: {subnets: [subnet-0c33000000000000c]}
  - at: 70s
    account:
      clusters:
        prod:
          addons:
            vpc-cni:
              status: DEGRADED
              health:
                issues:
                  - code: InsufficientNumberOfReplicas
                    message: The add-on is unhealthy because it doesn't have the desired number of replicas.
