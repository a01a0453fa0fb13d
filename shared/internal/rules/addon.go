package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// addonRules are in order of precedence: what stops EKS from applying an add-on,
// why its pods fail, why they are not scheduled, and last the bare fact that they fail.
//
// The codes are those of AddonIssue in the EKS API.
var addonRules = []*Rule{
	addonConfigurationConflict,
	addonAdmissionDenied,
	addonManagerRBACDenied,
	addonUnsupportedEdit,
	addonResourceMissing,
	addonSubscriptionNeeded,
	addonIMDSHopLimit,
	addonIAMPermissionMissing,
	coreDNSCorefileInvalid,
	coreDNSRBACDenied,
	coreDNSAPIUnreachable,
	addonVersionIncompatible,
	addonEKSSideFailure,
	addonNoReadyNodes,
	addonNoRoom,
	addonUnschedulable,
	addonFailingOnNodes,
	addonCrashLoop,
}

const (
	addonIssuesLink = "https://docs.aws.amazon.com/eks/latest/APIReference/API_AddonIssue.html"
	addonFieldsLink = "https://docs.aws.amazon.com/eks/latest/userguide/kubernetes-field-management.html"
)

// addonFault keeps the health issues of other add-ons from a rule, and names the add-on in its findings.
func addonFault(rule Rule) *Rule {
	describe := rule.Describe
	rule.Stage = Addon
	rule.Describe = func(e *evidence.Evidence, f *Finding) {
		name, ofAddon := strings.CutPrefix(f.Last.Object, "addon/")
		if !ofAddon {
			name = ""
		}
		f.Facts.Addon = cmp.Or(name, f.Facts.Addon, e.Subject.Addon, addonName.find(f.Last.Text))
		f.Facts.Cluster = addonCluster.find(f.Last.Text)
		if describe != nil {
			describe(e, f)
		}
	}
	return readingOnly(addonRecords, rule)
}

func addonRecords(e *evidence.Evidence) []evidence.Record {
	if e.Subject.Kind != resource.SubjectAddon {
		return e.Records
	}
	return slices.DeleteFunc(slices.Clone(e.Records), func(r evidence.Record) bool {
		name, ofAddon := strings.CutPrefix(r.Object, "addon/")
		return ofAddon && name != e.Subject.Addon
	})
}

var (
	addonName    = pattern(`\b(?:vpc-cni|coredns|kube-proxy|aws-e[bf]s-csi-driver|eks-pod-identity-agent|aws-guardduty-agent|amazon-cloudwatch-observability)\b`)
	addonCluster = pattern(`(?i)Add-On \(([\w-]+):`)
)

// aboutAddon tells an add-on's issue from a node group's or a cluster's, which share some codes.
func aboutAddon(r *evidence.Record) bool {
	return strings.HasPrefix(r.Object, "addon/") || r.Has("add-on") || r.Has("addon") && strings.Contains(strings.ReplaceAll(evidence.Fold(r.Text), "criticaladdonsonly", ""), "addon")
}

func subjectAddon(e *evidence.Evidence) (resource.Addon, bool) {
	i := slices.IndexFunc(e.Addons.Value, func(a resource.Addon) bool { return a.Name == e.Subject.Addon })
	if i < 0 || e.Subject.Kind != resource.SubjectAddon {
		return resource.Addon{}, false
	}
	return e.Addons.Value[i], true
}

func updateAddon(f Facts, options string) string {
	return command("aws eks update-addon --cluster-name %s --addon-name %s", cmp.Or(f.Cluster, "CLUSTER"), cmp.Or(f.Addon, "ADDON")) + " " + options
}

const keepingEdits = "--resolve-conflicts PRESERVE"

var addonConfigurationConflict = addonFault(Rule{
	ID:    "addon-configuration-conflict",
	Title: "the add-on conflicts with fields that something else manages",
	Explanation: "EKS applies an add-on server-side, and stops when another manager owns one of its fields: a self-managed install, " +
		"Helm, or an edit with kubectl. The pods that were running keep running, on the old version.",
	Link: addonFieldsLink,
	Signs: []Sign{
		{Any: []string{"ConfigurationConflict", "Conflicts found when trying to apply"}}, {Any: []string{"Apply failed with"}, All: []string{"conflict"}, Where: aboutAddon},
		{Any: []string{"Apply failed with"}, All: []string{"conflict"}, Given: []string{"addon", "add-on"}, Confidence: Likely},
	},
	Describe: func(e *evidence.Evidence, f *Finding) {
		if fields := conflictingField().FindAllString(f.Last.Text, 3); len(fields) > 0 {
			f.Detail = "In conflict: " + strings.Join(fields, "; ") + "."
		}
		if addon, _ := subjectAddon(e); addon.Status == "CREATE_FAILED" || f.Last.Has("CREATE_FAILED") {
			f.Facts.Actual = "CREATE_FAILED"
		}
	},
	Fix: func(f Facts) Fix {
		const summary = "Move the edits that you want to keep into the add-on's configuration values, then let EKS overwrite the fields. OVERWRITE discards every other edit."
		if f.Actual == "" {
			return Fix{Summary: summary, Commands: []string{updateAddon(f, "--resolve-conflicts OVERWRITE")}}
		}
		// An add-on that failed to be created cannot be updated. --preserve leaves its pods running.
		cluster, addon := cmp.Or(f.Cluster, "CLUSTER"), cmp.Or(f.Addon, "ADDON")
		return Fix{Summary: summary, Commands: []string{
			command("aws eks delete-addon --cluster-name %s --addon-name %s --preserve", cluster, addon),
			command("aws eks create-addon --cluster-name %s --addon-name %s --resolve-conflicts OVERWRITE", cluster, addon),
		}}
	},
})

var conflictingField = pattern(`\b[A-Z][\w.]+ [a-z][\w:.-]* - \.[^\s,]*[\w\]]`)

var addonAdmissionDenied = addonFault(Rule{
	ID:    "addon-admission-denied",
	Title: "an admission webhook rejects the add-on",
	Explanation: "A policy engine denies the add-on's objects, or a webhook that fails closed has no running pod. " +
		"The load balancer controller's webhook does this to every new Service while its own pods are not ready.",
	Link: addonIssuesLink,
	Signs: []Sign{
		{Any: []string{"AdmissionRequestDenied"}},
		{Any: []string{"admission webhook", "failed calling webhook", "ValidatingAdmissionPolicy"}, Where: func(r *evidence.Record) bool {
			return aboutAddon(r) || r.Has("AccessDenied")
		}},
	},
	Describe: func(_ *evidence.Evidence, f *Finding) { f.Facts.Resource = webhookName.find(f.Last.Text) },
	Fix: func(f Facts) Fix {
		return Fix{
			Summary:  fmt.Sprintf("Exempt the add-on's namespace from %s, or bring the webhook's pods up, and apply the add-on again.", cmp.Or(f.Resource, "the webhook")),
			Commands: []string{"kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations", updateAddon(f, keepingEdits)},
		}
	},
})

var addonManagerRBACDenied = addonFault(Rule{
	ID:    "addon-manager-rbac-denied",
	Title: "EKS has lost its own permission to manage add-ons",
	Explanation: "EKS applies add-ons as the Kubernetes user eks:addon-manager. Its roles or their bindings were edited or deleted. " +
		"Despite the code AccessDenied, IAM plays no part.",
	Link: "https://docs.aws.amazon.com/eks/latest/userguide/eks-add-ons.html",
	Signs: []Sign{
		// The API server's authorizer, and its check against privilege escalation.
		{Any: []string{`user "eks:addon-manager"`}, Where: func(r *evidence.Record) bool { return mentions(r, "forbidden", "cannot", "attempting to grant") }},
		{Any: []string{"AccessDenied"}, All: []string{"is forbidden"}, Unless: []string{"webhook", "AdmissionPolicy"}, Where: aboutAddon, Confidence: Likely},
	},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Restore the binding eks:addon-cluster-admin, and apply the add-on again.",
			Commands: []string{
				"kubectl create clusterrolebinding eks:addon-cluster-admin --clusterrole cluster-admin --user eks:addon-manager",
				updateAddon(f, keepingEdits),
			},
		}
	},
})

var addonResourceMissing = addonFault(Rule{
	ID:          "addon-resource-missing",
	Title:       "the add-on needs a Kubernetes object that does not exist",
	Explanation: "One of the add-on's own objects was deleted, or it depends on a custom resource that is not installed, such as those of cert-manager.",
	Link:        addonIssuesLink,
	Signs:       []Sign{{Any: []string{"K8sResourceNotFound", "cert-manager is not installed on this cluster"}}},
	Fix: func(f Facts) Fix {
		return Fix{Summary: "Install what the message names, and apply the add-on again.", Commands: []string{updateAddon(f, keepingEdits)}}
	},
})

var addonUnsupportedEdit = addonFault(Rule{
	ID:          "addon-unsupported-edit",
	Title:       "the add-on's objects were changed in a way that EKS cannot apply over",
	Explanation: "An object of the add-on differs in a field that cannot be updated in place, such as a selector, or the merged result is not valid.",
	Link:        addonFieldsLink,
	Signs:       []Sign{{Any: []string{"UnsupportedAddonModification"}}},
	Fix: func(f Facts) Fix {
		return Fix{Summary: "Undo the edit that the message names, and apply the add-on again.", Commands: []string{updateAddon(f, keepingEdits)}}
	},
})

var addonSubscriptionNeeded = addonFault(Rule{
	ID:          "addon-subscription-needed",
	Title:       "the add-on needs an AWS Marketplace subscription",
	Explanation: "The add-on comes from AWS Marketplace, and this account has no active subscription to it.",
	Link:        "https://docs.aws.amazon.com/eks/latest/userguide/workloads-add-ons-available-vendors.html",
	Signs:       []Sign{{Any: []string{"AddonSubscriptionNeeded"}}},
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Subscribe at the product's page, and create the add-on again.",
			Commands: []string{command("aws eks describe-addon-versions --addon-name %s --query 'addons[].marketplaceInformation.productUrl'",
				cmp.Or(f.Addon, "ADDON"))},
		}
	},
})

var addonEKSSideFailure = addonFault(Rule{
	ID:          "addon-eks-side-failure",
	Title:       "EKS could not apply the add-on",
	Explanation: "EKS could not reach the cluster's API server, or failed for a reason of its own. The add-on is not at fault, and a second try often works.",
	Link:        addonIssuesLink,
	Signs:       []Sign{{Any: []string{"ClusterUnreachable", "InternalFailure"}, Where: aboutAddon}},
	Transient:   true,
	Fix: func(f Facts) Fix {
		return Fix{
			Summary: "Check the cluster's health and apply the add-on again. If it keeps failing, open a case with AWS Support.",
			Commands: []string{
				command("aws eks describe-cluster --name %s --query cluster.health", cmp.Or(f.Cluster, "CLUSTER")),
				updateAddon(f, keepingEdits),
			},
		}
	},
})

var addonVersionIncompatible = addonFault(Rule{
	ID:          "addon-version-incompatible",
	Title:       "the add-on's version is not made for this version of Kubernetes",
	Explanation: "Each version of an add-on supports a range of Kubernetes versions. EKS does not update add-ons when it upgrades the cluster.",
	Link:        "https://docs.aws.amazon.com/eks/latest/userguide/addon-compat.html",
	Signs: []Sign{
		// CreateAddon and UpdateAddon; eksctl, pkg/actions/addon.
		{Any: []string{"Addon version specified is not supported"}},
		{Any: []string{"specified is not supported in", "no version(s) found matching", "no versions available for"}, Where: aboutAddon},
	},
	Inspect: func(e *evidence.Evidence) []Finding {
		addon, ok := subjectAddon(e)
		cluster := e.Cluster.Value.Version
		if !ok || cluster == "" || addon.Version == "" || e.AddonVersions.Presence != resource.Present {
			return nil
		}
		var suggested string
		for _, version := range e.AddonVersions.Value {
			for _, compatible := range version.Compatibilities {
				switch {
				case compatible.ClusterVersion != cluster:
				case version.Version == addon.Version:
					return nil
				case compatible.DefaultVersion || suggested == "":
					suggested = version.Version
				}
			}
		}
		if suggested == "" {
			return nil
		}
		return configured(fmt.Sprintf("EKS does not offer %s %s for Kubernetes %s.", addon.Name, addon.Version, cluster),
			Facts{Expected: suggested}, cite(e.Addons.Origin, "addonVersion: "+addon.Version))
	},
	Refines: []ID{"addon-crash-loop"},
	Fix: func(f Facts) Fix {
		if f.Expected != "" {
			return Fix{Summary: "Move the add-on to " + f.Expected + ".", Commands: []string{updateAddon(f, command("--addon-version %s ", f.Expected)+keepingEdits)}}
		}
		return Fix{
			Summary:  "Choose a version that EKS offers for the cluster's Kubernetes version.",
			Commands: []string{command("aws eks describe-addon-versions --addon-name %s --kubernetes-version VERSION", cmp.Or(f.Addon, "ADDON"))},
		}
	},
})
