# Every other scenario states only how it differs from this one.
description: Three nodes join, printing the usual alarming lines
start: 2026-03-10T03:02:00Z
runFor: 20m
firstTick: 20s
config:
  accountName: payments

launches:
  existing: {at: -26h, group: general, count: 2, boot: linux}
  new: {at: 0s, group: general, count: 3, boot: linux}

boots:
  linux:
    milestones:
      kubelet: 21s
      registered: kubelet+2s
      proxy: registered+7s
      ready: proxy+12s
    ssm: 19s
    kubeletVersion: v1.33.5-eks-113cf36
    osImage: Amazon Linux 2023.10.20260216
    allocatable: {cpu: 1930m, memory: 7244288Ki, ephemeral-storage: "18181869946", pods: "29"}
    notReady: >-
      container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady
      message:Network plugin returns error: cni plugin not initialized
    console: [console.log]
    logs:
      nodeadm.log: [nodeadm.log]
      cloud-init-output.log: [cloud-init-output.log]
      containerd.log: [containerd.log]
      kubelet.log: [kubelet.log]
      ipamd.log: [ipamd.log]
      kube-proxy.log: [kube-proxy.log]
      plugin.log: []
      cni-config.txt: [cni-config.log]
    pods:
      aws-node: {starts: registered+6s, ready: ready, logs: [aws-node.log], events: [aws-node-events.log]}
      kube-proxy: {starts: proxy-1s, ready: proxy, logs: [kube-proxy.log]}

account:
  id: "111122223333"
  region: us-east-1

  groups:
    general:
      cluster: prod
      provisioner: managed
      subnets: [subnet-0a11000000000000a, subnet-0b22000000000000b, subnet-0c33000000000000c]
      templateVersion: 1
      image: ami-0a12023000000a001
      instanceType: m6i.large
      role: payments-node
      securityGroups: [sg-0c1a55000000000c1]
      userData: nodeconfig.mime

  images:
    ami-0a12023000000a001:
      Name: amazon-eks-node-al2023-x86_64-standard-1.33-v20260224
      Description: "EKS-optimized Kubernetes node based on Amazon Linux 2023, (k8s: 1.33.5, containerd: 2.1.*)"
      OwnerId: "602401143452"
      ImageOwnerAlias: amazon
      Architecture: x86_64
      PlatformDetails: Linux/UNIX
      CreationDate: "2026-02-24T21:10:44.000Z"
      State: available

  vpcs:
    vpc-0f00d000000000001:
      CidrBlock: 10.24.0.0/16
      CidrBlockAssociationSet: [{CidrBlock: 10.24.0.0/16, CidrBlockState: {State: associated}}]
      DhcpOptionsId: dopt-0d4c9000000000001
      State: available
      EnableDnsSupport: true
      EnableDnsHostnames: true
  dhcpOptions:
    dopt-0d4c9000000000001:
      DhcpConfigurations:
        - {Key: domain-name, Values: [{Value: ec2.internal}]}
        - {Key: domain-name-servers, Values: [{Value: AmazonProvidedDNS}]}
  subnets:
    subnet-0a11000000000000a:
      VpcId: vpc-0f00d000000000001
      AvailabilityZone: us-east-1a
      CidrBlock: 10.24.32.0/19
      AvailableIpAddressCount: 7904
      MapPublicIpOnLaunch: false
      State: available
    subnet-0b22000000000000b:
      VpcId: vpc-0f00d000000000001
      AvailabilityZone: us-east-1b
      CidrBlock: 10.24.64.0/19
      AvailableIpAddressCount: 7931
      MapPublicIpOnLaunch: false
      State: available
    subnet-0c33000000000000c:
      VpcId: vpc-0f00d000000000001
      AvailabilityZone: us-east-1c
      CidrBlock: 10.24.96.0/19
      AvailableIpAddressCount: 8012
      MapPublicIpOnLaunch: false
      State: available
    subnet-0d44000000000000d: # Public: the NAT gateway.
      VpcId: vpc-0f00d000000000001
      AvailabilityZone: us-east-1a
      CidrBlock: 10.24.0.0/24
      AvailableIpAddressCount: 250
      MapPublicIpOnLaunch: true
      State: available
    subnet-0e55000000000000e: # The control plane's interfaces.
      VpcId: vpc-0f00d000000000001
      AvailabilityZone: us-east-1a
      CidrBlock: 10.24.1.0/28
      AvailableIpAddressCount: 10
      MapPublicIpOnLaunch: false
      State: available
    subnet-0f66000000000000f:
      VpcId: vpc-0f00d000000000001
      AvailabilityZone: us-east-1b
      CidrBlock: 10.24.1.16/28
      AvailableIpAddressCount: 10
      MapPublicIpOnLaunch: false
      State: available
  routeTables:
    rtb-0a000000000000001:
      VpcId: vpc-0f00d000000000001
      Associations: [{Main: true}]
      Routes:
        - {DestinationCidrBlock: 10.24.0.0/16, GatewayId: local, State: active}
        - {DestinationCidrBlock: 0.0.0.0/0, NatGatewayId: nat-0aa70000000000001, State: active}
    rtb-0b000000000000002:
      VpcId: vpc-0f00d000000000001
      Associations: [{Main: false, SubnetId: subnet-0d44000000000000d}]
      Routes:
        - {DestinationCidrBlock: 10.24.0.0/16, GatewayId: local, State: active}
        - {DestinationCidrBlock: 0.0.0.0/0, GatewayId: igw-01690000000000001, State: active}
  natGateways:
    nat-0aa70000000000001:
      VpcId: vpc-0f00d000000000001
      SubnetId: subnet-0d44000000000000d
      State: available
      ConnectivityType: public
      NatGatewayAddresses: [{PrivateIp: 10.24.0.12, PublicIp: 203.0.113.25}]
  networkAcls:
    acl-0ac10000000000001: # Subnets that no other ACL claims use the default one.
      VpcId: vpc-0f00d000000000001
      IsDefault: true
      Entries:
        - {RuleNumber: 100, Egress: false, Protocol: "-1", RuleAction: allow, CidrBlock: 0.0.0.0/0}
        - {RuleNumber: 32767, Egress: false, Protocol: "-1", RuleAction: deny, CidrBlock: 0.0.0.0/0}
        - {RuleNumber: 100, Egress: true, Protocol: "-1", RuleAction: allow, CidrBlock: 0.0.0.0/0}
        - {RuleNumber: 32767, Egress: true, Protocol: "-1", RuleAction: deny, CidrBlock: 0.0.0.0/0}
  securityGroups:
    sg-0c1a55000000000c1:
      GroupName: eks-cluster-sg-prod-1730412856
      VpcId: vpc-0f00d000000000001
      IpPermissions: [{IpProtocol: "-1", UserIdGroupPairs: [{GroupId: sg-0c1a55000000000c1}]}]
      IpPermissionsEgress: [{IpProtocol: "-1", IpRanges: [{CidrIp: 0.0.0.0/0}]}]
      Tags: [{Key: kubernetes.io/cluster/prod, Value: owned}, {Key: "aws:eks:cluster-name", Value: prod}]
  networkInterfaces:
    eni-0c9100000000000a1:
      Description: Amazon EKS prod
      VpcId: vpc-0f00d000000000001
      SubnetId: subnet-0e55000000000000e
      AvailabilityZone: us-east-1a
      PrivateIpAddress: 10.24.1.7
      Status: in-use
      Groups: [{GroupId: sg-0c1a55000000000c1}]
    eni-0c9100000000000b2:
      Description: Amazon EKS prod
      VpcId: vpc-0f00d000000000001
      SubnetId: subnet-0f66000000000000f
      AvailabilityZone: us-east-1b
      PrivateIpAddress: 10.24.1.22
      Status: in-use
      Groups: [{GroupId: sg-0c1a55000000000c1}]

  roles:
    payments-node:
      trust:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}]
      policies:
        AmazonEKSWorkerNodePolicy: ["ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:DescribeRouteTables",
          "ec2:DescribeSecurityGroups", "ec2:DescribeSubnets", "ec2:DescribeVolumes", "ec2:DescribeVolumesModifications",
          "ec2:DescribeVpcs", "eks:DescribeCluster", "eks-auth:AssumeRoleForPodIdentity"]
        AmazonEC2ContainerRegistryPullOnly: ["ecr:GetAuthorizationToken", "ecr:BatchGetImage",
          "ecr:GetDownloadUrlForLayer", "ecr:BatchImportUpstreamImage"]
        AmazonEKS_CNI_Policy: ["ec2:*PrivateIpAddresses", "ec2:*NetworkInterface", "ec2:ModifyNetworkInterfaceAttribute",
          "ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:DescribeNetworkInterfaces", "ec2:DescribeTags",
          "ec2:DescribeSubnets", "ec2:DescribeSecurityGroups", "ec2:CreateTags"]
        AmazonSSMManagedInstanceCore: ["ssm:UpdateInstanceInformation", "ssmmessages:*", "ec2messages:*"]
    payments-cluster:
      trust:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: eks.amazonaws.com}, Action: "sts:AssumeRole"}]
      policies:
        AmazonEKSClusterPolicy: ["ec2:Describe*", "ec2:CreateTags", "autoscaling:DescribeAutoScalingGroups", "kms:DescribeKey"]
        AmazonEKSVPCResourceController: ["ec2:*PrivateIpAddresses", "ec2:*NetworkInterface", "ec2:CreateNetworkInterfacePermission"]
  oidcProviders: [oidc.eks.us-east-1.amazonaws.com/id/5E1F0C7A9B3D4E6F8A0B1C2D3E4F5A6B]

  clusters:
    prod:
      endpoint: https://5E1F0C7A9B3D4E6F8A0B1C2D3E4F5A6B.gr7.us-east-1.eks.amazonaws.com
      eks:
        status: ACTIVE
        version: "1.33"
        platformVersion: eks.28
        createdAt: 2025-09-02T09:14:00Z
        roleArn: arn:aws:iam::111122223333:role/payments-cluster
        accessConfig: {authenticationMode: API_AND_CONFIG_MAP}
        kubernetesNetworkConfig: {ipFamily: ipv4, serviceIpv4Cidr: 172.20.0.0/16}
        identity: {oidc: {issuer: "https://oidc.eks.us-east-1.amazonaws.com/id/5E1F0C7A9B3D4E6F8A0B1C2D3E4F5A6B"}}
        health: {issues: []}
        resourcesVpcConfig:
          vpcId: vpc-0f00d000000000001
          subnetIds: [subnet-0e55000000000000e, subnet-0f66000000000000f]
          clusterSecurityGroupId: sg-0c1a55000000000c1
          endpointPrivateAccess: true
          endpointPublicAccess: true
          publicAccessCidrs: [0.0.0.0/0]
        certificateAuthority:
          data: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJmekNDQVNXZ0F3SUJBZ0lVZDN4dVF0QXo3d3JKU09Md3pqbVNPcE9jTGcwd0NnWUlLb1pJemowRUF3SXcKRlRFVE1CRUdBMVVFQXd3S2EzVmlaWEp1WlhSbGN6QWVGdzB5TmpFeU1qVXdOVEV5TkRWYUZ3MDBOakV5TWpBdwpOVEV5TkRWYU1CVXhFekFSQmdOVkJBTU1DbXQxWW1WeWJtVjBaWE13V1RBVEJnY3Foa2pPUFFJQkJnZ3Foa2pPClBRTUJCd05DQUFSSFk1bytNVDN0bDZxcmU0cEo1RURLRDhQZU93TzZoZ0QyRmwvenlDdllwRHFkRTMxWHBnb2IKVW84b290NEJxUjZDdlNYWnBicWlnL24wbHM2M2d5b1RvMU13VVRBZEJnTlZIUTRFRmdRVWFycy81djdsdmw3Rwo1WHMwbm9MaHdGdjR0Y013SHdZRFZSMGpCQmd3Rm9BVWFycy81djdsdmw3RzVYczBub0xod0Z2NHRjTXdEd1lEClZSMFRBUUgvQkFVd0F3RUIvekFLQmdncWhrak9QUVFEQWdOSUFEQkZBaUVBbVI1cnpGL0lVVml3QmRuZy9yYk4KSTBGWmJKYkZXcEdtNUxTdy9saHI4a2tDSURjWjRJa0ViaHRpKzZOUm1ZVHUyYUFYRGlRQzUzNjhFN243L0RqMAprVDZnCi0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
      accessEntries:
        payments-node:
          type: EC2_LINUX
          username: "system:node:{{EC2PrivateDNSName}}"
          kubernetesGroups: ["system:nodes"]
      addons:
        vpc-cni: {addonVersion: v1.20.4-eksbuild.2, status: ACTIVE, health: {issues: []}}
        kube-proxy: {addonVersion: v1.33.5-eksbuild.2, status: ACTIVE, health: {issues: []}}
        coredns: {addonVersion: v1.12.4-eksbuild.1, status: ACTIVE, health: {issues: []}}
      objects:
        serviceaccounts/aws-node: {}
        serviceaccounts/coredns: {}
        serviceaccounts/kube-proxy: {}
        configmaps/amazon-vpc-cni:
          data: {enable-network-policy-controller: "false", enable-windows-ipam: "false"}
        daemonsets/aws-node:
          metadata: {labels: {k8s-app: aws-node, app.kubernetes.io/name: aws-node, app.kubernetes.io/instance: aws-vpc-cni}}
          spec:
            selector: {matchLabels: {k8s-app: aws-node}}
            template:
              metadata: {labels: {k8s-app: aws-node, app.kubernetes.io/name: aws-node, app.kubernetes.io/instance: aws-vpc-cni}}
              spec:
                serviceAccountName: aws-node
                hostNetwork: true
                tolerations: [{operator: Exists}]
                affinity: &linux-on-ec2
                  nodeAffinity:
                    requiredDuringSchedulingIgnoredDuringExecution:
                      nodeSelectorTerms:
                        - matchExpressions:
                            - {key: kubernetes.io/os, operator: In, values: [linux]}
                            - {key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate, hybrid, auto]}
                containers:
                  - name: aws-node
                    image: 602401143452.dkr.ecr.us-east-1.amazonaws.com/amazon-k8s-cni:v1.20.4-eksbuild.2
                    env:
                      - {name: AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG, value: "false"}
                      - {name: AWS_VPC_K8S_CNI_LOG_FILE, value: /host/var/log/aws-routed-eni/ipamd.log}
                      - {name: ENABLE_IPv4, value: "true"}
                      - {name: ENABLE_IPv6, value: "false"}
                      - {name: ENABLE_POD_ENI, value: "false"}
                      - {name: ENABLE_PREFIX_DELEGATION, value: "false"}
                      - {name: WARM_ENI_TARGET, value: "1"}
                      - {name: WARM_PREFIX_TARGET, value: "1"}
                  - name: aws-eks-nodeagent
                    image: 602401143452.dkr.ecr.us-east-1.amazonaws.com/amazon/aws-network-policy-agent:v1.2.7-eksbuild.1
        daemonsets/kube-proxy:
          metadata: {labels: {k8s-app: kube-proxy, eks.amazonaws.com/component: kube-proxy}}
          spec:
            selector: {matchLabels: {k8s-app: kube-proxy}}
            template:
              metadata: {labels: {k8s-app: kube-proxy}}
              spec:
                serviceAccountName: kube-proxy
                hostNetwork: true
                tolerations: [{operator: Exists}]
                affinity: *linux-on-ec2
                containers:
                  - name: kube-proxy
                    image: 602401143452.dkr.ecr.us-east-1.amazonaws.com/eks/kube-proxy:v1.33.5-eksbuild.2
        deployments/coredns:
          metadata: {labels: {k8s-app: kube-dns, eks.amazonaws.com/component: coredns}}
          spec:
            replicas: 2
            selector: {matchLabels: {k8s-app: kube-dns}}
            template:
              metadata: {labels: {k8s-app: kube-dns, eks.amazonaws.com/component: coredns}}
              spec:
                serviceAccountName: coredns
                containers:
                  - name: coredns
                    image: 602401143452.dkr.ecr.us-east-1.amazonaws.com/eks/coredns:v1.12.4-eksbuild.1
