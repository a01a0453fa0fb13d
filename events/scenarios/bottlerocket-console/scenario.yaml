description: Bottlerocket's user data is not valid TOML, so there is nothing but the console
launches:
  new: {group: edge, boot: bad-toml}
boots:
  bad-toml:
    milestones: {kubelet: never, registered: never, proxy: never, ready: never}
    ssm: never
    console: [console-bottlerocket.log]
account:
  groups:
    edge: {like: general, provisioner: self-managed, image: ami-0b0771e0000000d04, userData: settings.toml}
  images:
    ami-0b0771e0000000d04:
      Name: bottlerocket-aws-k8s-1.33-x86_64-v1.54.0-5043decc
      OwnerId: "092701018921"
      ImageOwnerAlias: amazon
      Architecture: x86_64
      PlatformDetails: Linux/UNIX
      State: available
