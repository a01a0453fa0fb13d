package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

func staleEndpoint(e *evidence.Evidence) []Finding {
	if userDataEndpoint(e) != differs || userDataName(e) == differs {
		return nil
	}
	actual, expected := e.UserData.Value.APIServerEndpoint.Value, e.Cluster.Value.Endpoint
	return preventsJoin(e, Network, fmt.Sprintf("The user data says %s, and the cluster is at %s.", actual, expected), Facts{},
		cite(e.UserData.Origin, actual), cite(e.Cluster.Origin, expected))
}

func wrongAuthority(e *evidence.Evidence) []Finding {
	setting, data := e.UserData.Value.CertificateAuthority, e.Cluster.Value.CertificateAuthority.Data
	switch {
	case setting.Invalid:
		return preventsJoin(e, Network, "The certificate authority in the user data is not a certificate in base64.", Facts{},
			cite(e.UserData.Origin, "certificate authority: invalid"))
	case userDataName(e) == differs || compareSetting(setting.Value, resource.CAFingerprint(data)) != differs:
		return nil
	}
	// Only likely, because a bundle of several authorities may hold the right one.
	return configured("The certificate authority in the user data is not the cluster's.", Facts{},
		cite(e.UserData.Origin, "certificate authority "+setting.Value), cite(e.Cluster.Origin, "certificate authority "+resource.CAFingerprint(data)))
}

// disablingIssues are the cluster health codes under which the control plane may stop serving.
var disablingIssues = []string{
	"ClusterUnreachable", "Ec2SecurityGroupNotFound", "Ec2SubnetNotFound", "VpcNotFound", "IamRoleNotFound",
	"KmsGrantRevoked", "KmsKeyDisabled", "KmsKeyMarkedForDeletion", "KmsKeyNotFound",
}

// EKS cluster health, pasted without the rest of the cluster.
var clusterIssue = Sign{Any: []string{"associated with your cluster"}, Confidence: Likely, Where: func(r *evidence.Record) bool {
	return mentions(r, "We couldn't find", "We couldn't assume", "KMS Key")
}}

// impairedControlPlane doubts an issue while other nodes are Ready: clusters run for months with some.
func impairedControlPlane(e *evidence.Evidence) []Finding {
	cluster := e.Cluster.Value
	if cluster.Status == "FAILED" {
		return configured("The cluster's status is FAILED.", Facts{}, cite(e.Cluster.Origin, cluster.Status))
	}
	for _, issue := range cluster.Health.Issues {
		if slices.Contains(disablingIssues, issue.Code) {
			findings := configured("EKS reports "+issue.Code+" for the cluster.", Facts{}, cite(e.Cluster.Origin, cmp.Or(issue.Message, issue.Code)))
			if e.NodeCounts.Value.Ready > 0 {
				findings[0].Confidence = Possible
			}
			return findings
		}
	}
	return findingsOf(e, []Sign{clusterIssue})
}
