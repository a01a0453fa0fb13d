# Each faulty group has the settings of its fault. A story gives a group those of steady before and after.
extends: cni-iam
config:
  destinations: [{name: pager, pagerDuty: {routingKeySecret: key}}]
launches: null
changes: []
boots:
  unmapped: {like: linux, milestones: {registered: never}, ssm: never}
  unnamed: {like: linux, milestones: {kubelet: never}, console: [console-unnamed.log]}
  silent: {like: linux, milestones: {kubelet: never}, ssm: never, console: []}
account:
  groups:
    general: null
    steady: {like: general, role: steady-node}
    denied: {like: general}
    unmapped: {like: general, provisioner: self-managed, role: unmapped-node}
    unnamed: {like: general, provisioner: karpenter, role: steady-node, userData: unnamed.yaml}
    silent: {like: general, role: steady-node}
  roles:
    steady-node: &node
      trust: {Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}]}
      policies: {Node: ["*"]}
    unmapped-node: *node
  clusters:
    prod:
      accessEntries:
        steady-node: {type: EC2_LINUX, username: "system:node:{{EC2PrivateDNSName}}", kubernetesGroups: ["system:nodes"]}
