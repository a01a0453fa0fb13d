description: The network ACL of a new subnet forgets the return ports; the nodes have no SSM
launches:
  new: {boot: no-replies}
boots:
  no-replies:
    like: linux
    milestones: {kubelet: never}
    ssm: never
    console: [console-retrying.log]
account:
  groups:
    general: {subnets: [subnet-0a11000000000000a, subnet-0b22000000000000b]}
changes:
  - at: -5m
    account:
      groups:
        general: {subnets: [subnet-0c33000000000000c]}
      networkAcls:
        acl-0ac10000000000002:
          VpcId: vpc-0f00d000000000001
          IsDefault: false
          Associations: [{SubnetId: subnet-0c33000000000000c}]
          Entries:
            - {RuleNumber: 100, Egress: false, Protocol: "6", RuleAction: allow, CidrBlock: 10.24.0.0/16, PortRange: {From: 443, To: 443}}
            - {RuleNumber: 110, Egress: false, Protocol: "6", RuleAction: allow, CidrBlock: 10.24.0.0/16, PortRange: {From: 10250, To: 10250}}
            - {RuleNumber: 32767, Egress: false, Protocol: "-1", RuleAction: deny, CidrBlock: 0.0.0.0/0}
            - {RuleNumber: 100, Egress: true, Protocol: "-1", RuleAction: allow, CidrBlock: 0.0.0.0/0}
            - {RuleNumber: 32767, Egress: true, Protocol: "-1", RuleAction: deny, CidrBlock: 0.0.0.0/0}
