package deployment

import (
	_ "embed" // The manifest is a file of its own, which can be applied from a checkout.
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// KubernetesGroup is the group that a cluster maps the check role to, and that Manifest binds.
const KubernetesGroup = "joinwatch"

// Manifest is the RBAC that joinwatch needs in a cluster. It reads no Secret and writes nothing.
//
//go:embed rbac.yaml
var Manifest string

// ApplyManifestCommand installs Manifest in kubectl's current cluster.
const ApplyManifestCommand = "joinwatch rbac | kubectl apply -f -"

// AccessEntryCommand maps a role to KubernetesGroup in an EKS cluster. The region may be empty.
func AccessEntryCommand(cluster, region, roleARN string) string {
	words := []string{"aws", "eks", "create-access-entry", "--cluster-name", cluster}
	if region != "" {
		words = append(words, "--region", region)
	}
	return shellescape.QuoteCommand(append(words, "--principal-arn", roleARN, "--kubernetes-groups", KubernetesGroup))
}

// AWSAuthRow is the entry of aws-auth's mapRoles that does the same in a cluster without access
// entries. It leaves out the role's path, which the authenticator never matches.
func AWSAuthRow(roleARN string) string {
	if account, path, ok := strings.Cut(roleARN, ":role/"); ok {
		roleARN = account + ":role/" + path[strings.LastIndex(path, "/")+1:]
	}
	return fmt.Sprintf("- rolearn: %s\n  username: joinwatch\n  groups: [%s]\n", roleARN, KubernetesGroup)
}
