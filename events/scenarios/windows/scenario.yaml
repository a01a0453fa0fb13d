description: Two Windows nodes take six minutes to join, and work
runFor: 30m
launches:
  new: {group: windows, count: 2, boot: windows}
boots:
  windows:
    milestones: {kubelet: 5m30s, registered: kubelet+6s, proxy: registered+10s, ready: registered+20s}
    ssm: kubelet+15s
    kubeletVersion: v1.33.5-eks-113cf36
    osImage: Windows Server 2022 Datacenter
    allocatable: {cpu: "2", memory: 6720520Ki, pods: "110", vpc.amazonaws.com/PrivateIPv4Address: "9"}
    notReady: CSINode is not yet initialized
    console: [console-windows.log]
    logs:
      kubelet.log: [kubelet-windows.log]
      kube-proxy.log: [kube-proxy-windows.log, kube-proxy-synced.log]
account:
  groups:
    windows:
      like: general
      provisioner: self-managed
      image: ami-0a1d0a50000000c03
      role: payments-windows-node
      userData: bootstrap.ps1
  images:
    ami-0a1d0a50000000c03:
      Name: Windows_Server-2022-English-Core-EKS_Optimized-1.33-2026.02.13
      OwnerId: "957547624766"
      ImageOwnerAlias: amazon
      Architecture: x86_64
      Platform: windows
      PlatformDetails: Windows
      State: available
  roles:
    payments-windows-node:
      trust:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}]
      policies:
        AmazonEKSWorkerNodePolicy: ["ec2:Describe*", "eks:DescribeCluster"]
        AmazonEC2ContainerRegistryPullOnly: ["ecr:GetAuthorizationToken", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]
        AmazonSSMManagedInstanceCore: ["ssm:UpdateInstanceInformation", "ssmmessages:*", "ec2messages:*"]
  clusters:
    prod:
      accessEntries: null
      objects:
        configmaps/amazon-vpc-cni:
          data: {enable-windows-ipam: "true"}
        configmaps/aws-auth:
          data:
            mapRoles: |
              - rolearn: arn:aws:iam::111122223333:role/payments-node
                username: system:node:{{EC2PrivateDNSName}}
                groups: [system:bootstrappers, system:nodes]
              - rolearn: arn:aws:iam::111122223333:role/payments-windows-node
                username: system:node:{{EC2PrivateDNSName}}
                groups: [system:bootstrappers, system:nodes, eks:kube-proxy-windows]
