package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

const (
	windowsSupportLink   = "https://docs.aws.amazon.com/eks/latest/userguide/windows-support.html"
	windowsBootstrapLink = "https://docs.aws.amazon.com/eks/latest/userguide/eks-optimized-windows-ami.html#bootstrap-script-configuration-parameters"
	kubeProxyGroup       = "eks:kube-proxy-windows"
)

// nodeCannotWatchServices is client-go's reflector in a kube-proxy that runs under the
// node's own identity. On EKS only Windows does that: on Linux it has a service account.
var nodeCannotWatchServices = Sign{
	Any: []string{
		`cannot list resource "endpointslices"`, `cannot watch resource "endpointslices"`,
		`cannot list resource "endpoints"`, `cannot watch resource "endpoints"`,
	},
	All: []string{`User "system:node:`},
}

// windowsBootstrapRan lists signs that the output at hand is that of the Windows bootstrap.
var windowsBootstrapRan = []string{"Start-EKSBootstrap", "EKSBootstrapScriptFile", "EKSClusterName"}

// windowsRules cover the boot and the identity of a Windows node.
var windowsRules = []*Rule{
	{
		ID:          "windows-feature-unsupported",
		Stage:       Boot,
		Title:       "Windows nodes cannot join an IPv6 cluster",
		Explanation: "EKS gives Windows pods IPv4 addresses only, and a cluster's IP family cannot be changed once it exists.",
		Link:        windowsSupportLink,
		AfterReady:  true,
		Inspect: func(e *evidence.Evidence) []Finding {
			if !windowsOnEKS(e) || e.Cluster.Value.NetworkConfig.IPFamily != "ipv6" {
				return nil
			}
			return configured("The instance runs Windows, and the cluster is IPv6.", Facts{}, cite(e.Cluster.Origin, "ipFamily: ipv6"))
		},
		Explains: []ID{"launch-ipv6-not-assigned"},
		Fix:      lookAt("Run the Windows nodes in an IPv4 cluster."),
	},
	{
		ID:    "windows-bootstrap-failed",
		Stage: Boot,
		Title: "the Windows bootstrap did not run, or failed",
		Explanation: "A Windows node joins only if its user data, between <powershell> tags, calls Start-EKSBootstrap.ps1. " +
			"User data or options written for Linux leave it with no kubelet service.",
		Link: windowsBootstrapLink,
		Signs: []Sign{
			// EKS, when it merges the user data of a managed node group.
			{Any: []string{"User data was not a valid PowerShell format"}},
			// PowerShell's errors, which name the script that raised them.
			{
				Any: []string{
					"A parameter cannot be found that matches parameter name", "A positional parameter cannot be found", "missing mandatory parameters",
					"Missing an argument for parameter", "Cannot validate argument on parameter", "Cannot bind argument to parameter",
					"is not recognized as the name of a cmdlet", "The string is missing the terminator", "Get-EKSCluster :",
				},
				Given: windowsBootstrapRan,
			},
			{Any: []string{"Start-EKSBootstrap.ps1 :", `EKS\Start-EKSBootstrap.ps1:`}},
			// The service control manager, asked for a service that the bootstrap registers.
			{Any: []string{"Cannot find any service with service name 'kubelet'"}, Confidence: Likely},
			// Start-Service, in the task that the bootstrap schedules.
			{Any: []string{"Cannot start service kubelet", "Failed to start service 'kubelet"}, Confidence: Possible},
		},
		Refines: []ID{"launch-template-invalid"},
		Inspect: func(e *evidence.Evidence) []Finding {
			if findings := userDataProblem(e, resource.ProblemPowerShell); findings != nil {
				return findings
			}
			data, whole := wholeBootInput(e)
			switch {
			case familyOf(e.Image.Value) != windowsImage:
			case data.Format == resource.FormatShell, data.Format == resource.FormatMIME && len(data.Bootstraps) > 0 && !data.Uses(resource.BootstrapWindows):
				return preventsJoin(e, Boot, "The AMI is Windows, and the user data is for Linux.", Facts{}, citeImage(e), citeUserData(e, "format: "+string(data.Format)))
			case whole && !data.Uses(resource.BootstrapWindows):
				return preventsJoin(e, Boot, "Nothing in the user data calls Start-EKSBootstrap.ps1.", Facts{}, citeImage(e), citeUserData(e, "format: "+string(data.Format)))
			}
			return nil
		},
		Fix: func(f Facts) Fix {
			return Fix{
				Summary: `Give the launch template PowerShell user data that calls "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1" with -EKSClusterName, ` +
					"-APIServerEndpoint, -Base64ClusterCA and, for kubelet flags, -KubeletExtraArgs.",
				Commands: []string{readUserData(f), printClusterSettings(f)},
			}
		},
	},
	{
		ID:    "windows-build-mismatch",
		Stage: Runtime,
		Title: "a Windows image was built for another version of Windows",
		Explanation: "A Windows container shares the host's kernel, so its image must be for the same release: ltsc2019 on Windows Server 2019, " +
			"ltsc2022 on 2022. It shows as a failed pull or a failed start.",
		Link:       "https://learn.microsoft.com/en-us/virtualization/windowscontainers/deploy-containers/version-compatibility",
		AfterReady: true,
		Signs: []Sign{
			// The Host Compute Service, through hcsshim; Docker, distribution/pull_v2_windows.go.
			{Any: []string{"The container operating system does not match the host operating system", "0xc0370101"}},
			{Any: []string{"-based image is incompatible with a"}, All: []string{"Windows version"}},
			{Any: []string{"no matching manifest for windows/amd64 10."}, Confidence: Likely},
		},
		Describe: func(e *evidence.Evidence, f *Finding) {
			// One workload with the wrong image does not make its node a failure.
			if e.Subject.Kind != "" && !f.Last.Has("sandbox") {
				f.Confidence = Likely
			}
		},
		Refines: []ID{"image-not-found", "container-start-denied"},
		Fix: func(f Facts) Fix {
			return Fix{
				Summary:  "Build " + cmp.Or(f.Image, "the image") + " on the base image for the nodes' release, and select nodes by node.kubernetes.io/windows-build.",
				Commands: []string{"kubectl get nodes -l kubernetes.io/os=windows -L node.kubernetes.io/windows-build"},
			}
		},
	},
	{
		ID:    "windows-role-shared",
		Stage: Services,
		Title: "Linux and Windows nodes share a role, and the Linux mapping wins",
		Explanation: "A role has one mapping. When a Linux group uses the role of the Windows nodes, EKS or the provisioning tool writes " +
			"a second one without eks:kube-proxy-windows, and Windows nodes that worked lose their Services.",
		Link:       windowsSupportLink,
		AfterReady: true,
		Inspect: func(e *evidence.Evidence) []Finding {
			rows, _ := awsAuthRows(e) // a broken aws-auth has a rule of its own
			mapping := nodeMapping(e)
			for _, row := range rows {
				if !slices.Contains(row.Groups, kubeProxyGroup) {
					continue
				}
				winner, _ := rowFor(rows, row.RoleARN)
				proof := []Quotation{winner.quote(e)}
				overridden := winner.RoleARN != "" && !slices.Contains(winner.Groups, kubeProxyGroup)
				if e.Subject.Kind != "" {
					proof = mapping.Proof
					overridden = strings.EqualFold(row.RoleARN, withoutPath(mapping.RoleARN)) && inspectWindowsMapping(e) != nil
				}
				if overridden {
					return configured(roleName(row.RoleARN)+" has a Windows row in aws-auth, and another mapping overrides it.",
						Facts{RoleARN: row.RoleARN}, append(proof, row.quote(e))...)
				}
			}
			return nil
		},
		Refines: []ID{"windows-role-lacks-kube-proxy"},
		Fix:     fixWindowsMapping,
	},
	{
		ID:    "windows-role-lacks-kube-proxy",
		Stage: Services,
		Title: "the Windows node's role is not mapped as a Windows role",
		Explanation: "On Windows, kube-proxy runs under the node's identity and needs the group eks:kube-proxy-windows. Without it the node " +
			"is Ready and its pods reach other pods, but no Service and no DNS. Usually the instance was launched with the Linux node role.",
		Link:       windowsSupportLink,
		AfterReady: true,
		ClearedBy:  []string{"Caches are synced for endpoint", `"Caches are synced" controller="endpoint slice config"`},
		Reads:      []Sign{nodeCannotWatchServices},
		Inspect: func(e *evidence.Evidence) []Finding {
			findings := inspectWindowsMapping(e)
			denials := nodeCannotWatchServices.find(e)
			switch {
			case len(denials) == 0 || e.Subject.NotEKS:
			case windowsOnEKS(e) || denials[0].Windows:
				findings = append(findings, seen(Confirmed, denials...))
			case e.Subject.Kind == "" && (denials[0].Has("system:node:ip-") || denials[0].Has("system:node:i-") || !denials[0].Has("kube-proxy[")):
				findings = append(findings, seen(Likely, denials...))
			}
			return findings
		},
		Refines: []ID{"kube-proxy-rbac-denied"},
		Fix:     fixWindowsMapping,
	},
	{
		ID:    "windows-boot-slow",
		Stage: Ready,
		Title: "the Windows node joined after EKS had given up on it",
		Explanation: "The first boot of Windows runs Sysprep and restarts, and user data that installs software or joins a domain adds to it. " +
			"EKS and autoscalers wait 15 minutes, and then fail the group or replace a node that was about to work.",
		Link:       "https://docs.aws.amazon.com/AWSEC2/latest/UserGuide/win-ami-config-fast-launch.html",
		AfterReady: true,
		Inspect: func(e *evidence.Evidence) []Finding {
			const patience = 15 * time.Minute
			started, joined := cmp.Or(e.Subject.StartedAt, e.Instance.Value.LaunchTime), e.Node.Value.Metadata.CreationTimestamp
			issues := e.Nodegroup.Value.Health.Issues
			i := slices.IndexFunc(issues, func(issue resource.HealthIssue) bool {
				return issue.Code == "NodeCreationFailure" && slices.Contains(issue.ResourceIDs, e.Instance.Value.InstanceID)
			})
			if !windowsOnEKS(e) || i < 0 || started.IsZero() || joined.Sub(started) < patience {
				return nil
			}
			return observed(fmt.Sprintf("The Node appeared %d minutes after the launch.", int(joined.Sub(started).Minutes())),
				Facts{Resource: e.Instance.Value.ImageID}, cite(e.Nodegroup.Origin, issues[i].Code+": "+issues[i].Message))
		},
		Fix: func(f Facts) Fix {
			return Fix{
				Summary:  "Move slow steps from the user data into an AMI of your own, and turn on EC2 Fast Launch for it.",
				Commands: []string{command("aws ec2 enable-fast-launch --image-id %s --resource-type snapshot", cmp.Or(f.Resource, "AMI_ID"))},
			}
		},
	},
}

// windowsOnEKS reports whether the subject is known to be a Windows node of an EKS cluster.
func windowsOnEKS(e *evidence.Evidence) bool {
	return !e.Subject.NotEKS && (e.Instance.Value.Windows() || e.Node.Value.Windows() || familyOf(e.Image.Value) == windowsImage)
}

func inspectWindowsMapping(e *evidence.Evidence) []Finding {
	mapping := nodeMapping(e)
	if !windowsOnEKS(e) || !mapping.Mapped || mapping.EntryType == "EC2_WINDOWS" || slices.Contains(mapping.Groups, kubeProxyGroup) {
		return nil
	}
	role, facts, proof := roleName(mapping.RoleARN), Facts{RoleARN: mapping.RoleARN, Actual: mapping.EntryType}, mapping.Proof
	detail := fmt.Sprintf("The instance has the role %s, whose row in aws-auth lacks %s.", role, kubeProxyGroup)
	if mapping.EntryType != "" {
		detail = fmt.Sprintf("The instance has the role %s, whose access entry is of type %s.", role, mapping.EntryType)
	}
	if arn, mapped := mappedWindowsRole(e, mapping.RoleARN); arn != "" {
		facts.Expected, proof = roleName(arn), append(proof, mapped)
		detail += fmt.Sprintf(" The role that is mapped for Windows is %s.", facts.Expected)
	}
	// A Ready node has authenticated through this mapping, and its kube-proxy has no other.
	if mapping.Known && e.Subject.Kind == resource.SubjectInstance && e.Node.Value.Ready() && !hasOtherCNI(e) {
		return observed(detail, facts, proof...)
	}
	return configured(detail, facts, proof...)
}

// mappedWindowsRole finds another role that the cluster does map for Windows.
func mappedWindowsRole(e *evidence.Evidence, except string) (string, Quotation) {
	for _, entry := range e.AccessEntries.Value {
		if entry.Type == "EC2_WINDOWS" && entry.PrincipalARN != except {
			return entry.PrincipalARN, cite(e.AccessEntries.Origin, "principalArn: "+entry.PrincipalARN+", type: EC2_WINDOWS")
		}
	}
	rows, _ := awsAuthRows(e) // a broken aws-auth has a rule of its own
	for _, row := range rows {
		if slices.Contains(row.Groups, kubeProxyGroup) && !strings.EqualFold(row.RoleARN, withoutPath(except)) {
			return row.RoleARN, row.quote(e)
		}
	}
	return "", Quotation{}
}

func fixWindowsMapping(f Facts) Fix {
	if f.Expected != "" {
		return Fix{
			Summary: fmt.Sprintf("Launch the Windows nodes with the role %s in place of %s: put its instance profile in the launch template, and replace the instances.",
				f.Expected, f.Role),
			Commands: []string{command("aws iam list-instance-profiles-for-role --role-name %s --query 'InstanceProfiles[].Arn'", f.Expected)},
		}
	}
	// The present role's entry is left alone: Linux nodes may depend on it.
	return Fix{
		Summary: fmt.Sprintf("Give the Windows nodes a role that Linux nodes do not share, with an access entry of type EC2_WINDOWS, "+
			"or with the group %s in its row of aws-auth.", kubeProxyGroup),
		Commands: []string{command("aws eks create-access-entry --cluster-name %s --principal-arn WINDOWS_ROLE_ARN --type EC2_WINDOWS", cmp.Or(f.Cluster, "CLUSTER"))},
	}
}
