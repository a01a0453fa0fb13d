description: A new launch template version names its own security group, so new nodes lack the one that the control plane admits
launches:
  new: {boot: cut-off}
boots:
  cut-off:
    like: linux
    milestones: {registered: never}
    logs:
      kubelet.log: [kubelet.log, kubelet-timeout.log]
changes:
  - at: -10m
    account:
      groups:
        general: {templateVersion: 2, securityGroups: [sg-0a9900000000000a2]}
      securityGroups:
        sg-0a9900000000000a2:
          GroupName: payments-workers
          VpcId: vpc-0f00d000000000001
          IpPermissions: [{IpProtocol: "-1", IpRanges: [{CidrIp: 10.24.0.0/16}]}]
          IpPermissionsEgress: [{IpProtocol: "-1", IpRanges: [{CidrIp: 0.0.0.0/0}]}]
