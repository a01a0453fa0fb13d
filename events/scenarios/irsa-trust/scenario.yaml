description: aws-node's own role trusts the wrong service account, while the node role has the CNI policy
launches:
  existing: null
  new: {boot: untrusted}
boots:
  untrusted:
    like: linux
    milestones: {ready: never}
    logs:
      ipamd.log: [ipamd.log, ipamd-untrusted.log]
    pods:
      aws-node: {crashes: proxy+12s every 30s}
account:
  roles:
    payments-vpc-cni:
      trust:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRoleWithWebIdentity
            Principal:
              Federated: arn:aws:iam::111122223333:oidc-provider/oidc.eks.us-east-1.amazonaws.com/id/5E1F0C7A9B3D4E6F8A0B1C2D3E4F5A6B
            Condition:
              StringEquals:
                oidc.eks.us-east-1.amazonaws.com/id/5E1F0C7A9B3D4E6F8A0B1C2D3E4F5A6B:aud: sts.amazonaws.com
                oidc.eks.us-east-1.amazonaws.com/id/5E1F0C7A9B3D4E6F8A0B1C2D3E4F5A6B:sub: system:serviceaccount:kube-system:vpc-cni
      policies:
        AmazonEKS_CNI_Policy: ["ec2:*PrivateIpAddresses", "ec2:*NetworkInterface", "ec2:ModifyNetworkInterfaceAttribute",
          "ec2:Describe*", "ec2:CreateTags"]
  clusters:
    prod:
      addons:
        vpc-cni: {serviceAccountRoleArn: "arn:aws:iam::111122223333:role/payments-vpc-cni"}
      objects:
        serviceaccounts/aws-node:
          metadata:
            annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/payments-vpc-cni"}
