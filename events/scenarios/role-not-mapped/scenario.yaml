description: A self-managed group's role has no access entry and no aws-auth row; the nodes have no SSM
launches:
  new: {group: batch, boot: unmapped}
boots:
  unmapped:
    like: linux
    milestones: {registered: never}
    ssm: never
account:
  groups:
    batch: {like: general, provisioner: self-managed, role: payments-batch-node}
  roles:
    payments-batch-node:
      trust:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}]
      policies:
        AmazonEKSWorkerNodePolicy: ["ec2:Describe*", "eks:DescribeCluster"]
        AmazonEC2ContainerRegistryPullOnly: ["ecr:GetAuthorizationToken", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]
        AmazonEKS_CNI_Policy: ["ec2:*PrivateIpAddresses", "ec2:*NetworkInterface", "ec2:ModifyNetworkInterfaceAttribute", "ec2:CreateTags"]
