description: The first three nodes of a cluster have a role without the CNI policy; vpc-cni and coredns are degraded
launches:
  existing: null
  new: {boot: denied}
boots:
  denied:
    like: linux
    milestones: {ready: never}
    logs:
      ipamd.log: [ipamd.log, ipamd-denied.log]
    pods:
      aws-node: {crashes: proxy+12s every 30s}
account:
  roles:
    payments-node:
      policies: {AmazonEKS_CNI_Policy: null}
changes:
  - at: 50s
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
            coredns:
              status: DEGRADED
              health:
                issues:
                  - code: InsufficientNumberOfReplicas
                    message: >-
                      The add-on is unhealthy because all deployments have all pods unscheduled 0/3 nodes are available:
                      3 node(s) had untolerated taint {node.kubernetes.io/not-ready: }.
