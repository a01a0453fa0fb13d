description: Karpenter launches nodes whose NodeConfig lacks the service CIDR; Auto Scaling sends no event
launches:
  new: {group: default, boot: no-cidr, lasts: 15m}
boots:
  no-cidr:
    like: linux
    milestones: {kubelet: never}
    console: [console-no-cidr.log]
    logs:
      nodeadm.log: [nodeadm-no-cidr.log]
account:
  groups:
    default: {like: general, provisioner: karpenter, userData: nodeconfig.yaml}
