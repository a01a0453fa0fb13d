<powershell>
[string]$EKSBootstrapScriptFile = "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1"
& $EKSBootstrapScriptFile -EKSClusterName "{{cluster}}" -APIServerEndpoint "{{endpoint}}" -Base64ClusterCA "{{ca}}" -ServiceCIDR "172.20.0.0/16" -DNSClusterIP "172.20.0.10"
</powershell>
