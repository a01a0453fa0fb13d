description: A rolling upgrade replaces every node, and the add-ons are degraded for a minute or two on the way
runFor: 40m
launches:
  existing: {lasts: 26h9m}
  new: {count: 4, over: 8m}
changes:
  - at: -1m
    account:
      groups:
        general: {templateVersion: 2, image: ami-0a12023000000a002}
      images:
        ami-0a12023000000a002:
          Name: amazon-eks-node-al2023-x86_64-standard-1.33-v20260304
          OwnerId: "602401143452"
          ImageOwnerAlias: amazon
          Architecture: x86_64
          State: available
  - at: 2m25s
    account: {clusters: {prod: {addons: {vpc-cni: &degraded {status: DEGRADED, health: {issues: [{code: InsufficientNumberOfReplicas,
      message: "The add-on is unhealthy because it doesn't have the desired number of replicas."}]}}}}}}
  - at: 3m40s
    account: {clusters: {prod: {addons: {vpc-cni: &active {status: ACTIVE, health: {issues: []}}}}}}
  - at: 9m
    account: {clusters: {prod: {addons: {coredns: *degraded, kube-proxy: *degraded}}}}
  - at: 11m10s
    account: {clusters: {prod: {addons: {coredns: *active, kube-proxy: *active}}}}
