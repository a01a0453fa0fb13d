package collect

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"

	"github.com/joinwatch/joinwatch/shared/internal/cloud"
	"github.com/joinwatch/joinwatch/shared/internal/kube"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

const cniServiceAccount = "aws-node"

// readCNIIdentity reads the role that aws-node really uses, and what it may do. pods are those on the Node.
func (p *Pass) readCNIIdentity(ctx context.Context, s *resource.Snapshot, instance resource.Instance, pods []resource.Pod) {
	sets, whole := p.daemonSets(ctx).Whole()
	installed := slices.ContainsFunc(sets, func(set resource.DaemonSet) bool { return set.Metadata.Name == "aws-node" })
	if instance.Windows() || instance.AutoMode() || whole && !installed {
		return
	}
	if p.onEKS() {
		s.PodIdentityAssociations = source(p.podIdentities(ctx, kube.SystemNamespace, cniServiceAccount))
	}
	roleARN, known := cniRole(pods, s.PodIdentityAssociations, p.serviceAccounts(ctx, kube.SystemNamespace, cniServiceAccount))
	if !known {
		return
	}
	if roleARN == "" {
		if _, role := p.nodeRole(ctx, instance); role.Presence == resource.Present {
			s.CNIPermissions = source(p.simulate(ctx, role.Value.Arn, cniActions))
		}
		return
	}
	s.CNIRole = optional(p.role(ctx, roleARN))
	if role, ok := s.CNIRole.Get(); ok {
		together(
			func() { s.CNIPermissions = source(p.simulate(ctx, role.Arn, cniActions)) },
			func() { s.OIDCProviders = source(p.oidcProviders(ctx)) },
		)
	}
}

// cniRole returns aws-node's own role, or "" if it uses the node's. A pod keeps the identity that it was created with,
// so its environment outranks the settings, which tell what a new pod would get.
func cniRole(pods []resource.Pod, associations resource.Source[[]resource.PodIdentityAssociation], accounts resource.Source[[]resource.ServiceAccount]) (roleARN string, known bool) {
	associated := ""
	for _, association := range associations.Value {
		associated = cmp.Or(association.TargetRoleARN, association.RoleARN)
	}
	for _, pod := range pods {
		for _, container := range pod.Spec.Containers {
			if container.Name != "aws-node" {
				continue
			}
			has := func(name string) bool {
				return slices.ContainsFunc(container.Env, func(v resource.EnvVar) bool { return v.Name == name })
			}
			switch {
			case has("AWS_ACCESS_KEY_ID"):
				return "", false
			case has("AWS_WEB_IDENTITY_TOKEN_FILE") || has("AWS_ROLE_ARN"):
				role := container.Getenv("AWS_ROLE_ARN")
				return role, role != ""
			case has("AWS_CONTAINER_CREDENTIALS_FULL_URI"):
				return associated, associated != ""
			default:
				return "", true
			}
		}
	}
	if associated != "" {
		return associated, true
	}
	for _, account := range accounts.Value {
		if role := account.RoleARN(); role != "" {
			return role, true
		}
	}
	return "", accounts.Presence == resource.Present && associations.Presence != resource.Unreadable
}

func (p *Pass) podIdentities(ctx context.Context, namespace, serviceAccount string) ([]resource.PodIdentityAssociation, error) {
	return ask(ctx, p, "pod identities "+namespace+"/"+serviceAccount, func(ctx context.Context) ([]resource.PodIdentityAssociation, error) {
		ids, err := cloud.List[string](ctx, "eks:ListPodIdentityAssociations", func(token *string) ([]string, *string, error) {
			out, err := p.account.EKS.ListPodIdentityAssociations(ctx, &eks.ListPodIdentityAssociationsInput{
				ClusterName: &p.target.Name, Namespace: &namespace, ServiceAccount: &serviceAccount, NextToken: token,
			})
			if err != nil {
				return nil, nil, err
			}
			var ids []string
			for _, summary := range out.Associations {
				ids = append(ids, aws.ToString(summary.AssociationId))
			}
			return ids, out.NextToken, nil
		})
		if err != nil {
			return nil, err
		}
		return readExisting(ids, func(id string) (resource.PodIdentityAssociation, error) {
			const action = "eks:DescribePodIdentityAssociation"
			out, err := p.account.EKS.DescribePodIdentityAssociation(ctx,
				&eks.DescribePodIdentityAssociationInput{ClusterName: &p.target.Name, AssociationId: &id})
			if err != nil {
				return resource.PodIdentityAssociation{}, cloud.Failed(action, err)
			}
			return cloud.One[resource.PodIdentityAssociation](action, out.Association)
		})
	})
}
