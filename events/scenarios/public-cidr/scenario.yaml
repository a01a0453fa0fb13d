description: The endpoint is public only, and its allow list omits the NAT gateway; the nodes have no SSM
launches:
  existing: null
  new: {boot: not-allowed}
boots:
  not-allowed:
    like: linux
    milestones: {registered: never}
    ssm: never
account:
  roles:
    payments-node:
      policies: {AmazonSSMManagedInstanceCore: null}
  clusters:
    prod:
      eks:
        resourcesVpcConfig:
          endpointPrivateAccess: false
          # The office network, from which joinwatch also connects.
          publicAccessCidrs: [192.0.2.0/24]
