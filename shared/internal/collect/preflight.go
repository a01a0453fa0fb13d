package collect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/joinwatch/joinwatch/shared/internal/bundle"
	"github.com/joinwatch/joinwatch/shared/internal/cloud"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// unassigned stands for an address that an instance would be given at launch.
const unassigned = "assigned at launch"

// ErrNoSubnet is a [Launcher] that does not say where it would launch.
var ErrNoSubnet = errors.New("the launch template names no subnet")

// Launcher names what would launch a node: a node group, an Auto Scaling group or a launch template. A template
// beside a group takes the place of the group's own, as an update would.
type Launcher struct {
	Nodegroup        string
	AutoScalingGroup string
	// Template may hold only a version, which is then one of the group's template.
	Template resource.LaunchTemplateReference
	// Subnets take the place of the group's.
	Subnets []string
}

// launchPlan is a Launcher resolved.
type launchPlan struct {
	template
	group resource.AutoScalingGroup
	// eksWritesUserData is set when EKS would add the bootstrap itself, so the template's user data is not the node's.
	eksWritesUserData bool
}

// Preflight collects, for each subnet, the bundle of the instance that launcher would start there now.
func (p *Pass) Preflight(ctx context.Context, launcher Launcher) ([]*bundle.Bundle, error) {
	began := p.now()
	plan, err := p.plan(ctx, launcher)
	if err != nil {
		return nil, err
	}
	ids := launcher.Subnets
	if len(ids) == 0 {
		ids = strings.FieldsFunc(cmp.Or(plan.group.VPCZoneIdentifier, plan.subnetID), func(r rune) bool { return r == ',' || r == ' ' })
	}
	if len(ids) == 0 {
		return nil, ErrNoSubnet
	}
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	subnets, err := p.subnets(ctx, selection{"subnet-id", ids})
	if err != nil {
		return nil, err
	}
	cluster, _ := p.Cluster(ctx)
	bundles, _ := readEach(ids, func(id string) (*bundle.Bundle, error) {
		// A subnet that is gone is a finding, for which the rules need the list of the VPC's others.
		subnet := resource.Subnet{SubnetID: id, VPCID: cluster.VPCConfig.VPCID}
		if i := slices.IndexFunc(subnets, func(s resource.Subnet) bool { return s.SubnetID == id }); i >= 0 {
			subnet = subnets[i]
		}
		collected := p.readTemplate(ctx, plan, subnet)
		p.stamp(collected, began)
		return collected, nil
	})
	return bundles, nil
}

func (p *Pass) plan(ctx context.Context, launcher Launcher) (plan launchPlan, err error) {
	var nodegroup resource.Nodegroup
	name := launcher.AutoScalingGroup
	if launcher.Nodegroup != "" {
		if nodegroup, err = p.describeNodegroup(ctx, launcher.Nodegroup); err != nil {
			return plan, named(err, "node group", launcher.Nodegroup)
		}
		if len(nodegroup.Resources.AutoScalingGroups) == 0 {
			return plan, fmt.Errorf("node group %q (%s) has no Auto Scaling group to take a template from", nodegroup.Name, nodegroup.Status)
		}
		name = nodegroup.Resources.AutoScalingGroups[0].Name
	}
	if name != "" {
		if plan.group, err = p.group(ctx, name); err != nil {
			return plan, named(err, "Auto Scaling group", name)
		}
		if plan.template, err = p.groupTemplate(ctx, plan.group); err != nil {
			return plan, named(err, "the launch template of group", name)
		}
	}
	if launcher.Template == (resource.LaunchTemplateReference{}) {
		return plan, nil
	}
	return p.withTemplate(ctx, plan, nodegroup, launcher.Template)
}

// withTemplate puts another template in the plan. EKS does not launch from a node group's template, but from a copy
// that it completes.
func (p *Pass) withTemplate(ctx context.Context, plan launchPlan, nodegroup resource.Nodegroup, reference resource.LaunchTemplateReference) (launchPlan, error) {
	managed := nodegroup.Name != ""
	if reference.ID == "" && reference.Name == "" {
		if reference.ID = plan.id; managed {
			reference.ID = nodegroup.LaunchTemplate.ID
		}
		if reference.ID == "" {
			return plan, errors.New("the group has no launch template of its own, so a version alone names nothing")
		}
	}
	candidate, err := p.launchTemplate(ctx, reference)
	if err != nil {
		return plan, named(err, "version "+cmp.Or(reference.Version, "$Default")+" of launch template", cmp.Or(reference.ID, reference.Name))
	}
	if managed {
		plan.eksWritesUserData = candidate.imageID == ""
		candidate.imageID, candidate.profile = cmp.Or(candidate.imageID, plan.imageID), plan.profile
		candidate.instanceType = cmp.Or(candidate.instanceType, plan.instanceType)
		if cluster, _ := p.Cluster(ctx); len(candidate.groups) == 0 {
			candidate.groups = []string{cluster.VPCConfig.ClusterSecurityGroupID}
		}
	}
	plan.template = candidate
	return plan, nil
}

func named(err error, kind, name string) error {
	if missing(err) {
		return fmt.Errorf("%s %q does not exist", kind, name)
	}
	return err
}

func (p *Pass) readTemplate(ctx context.Context, plan launchPlan, subnet resource.Subnet) *bundle.Bundle {
	instance := p.imagine(ctx, plan, subnet)
	member, _ := cloud.InstanceMembership(instance)
	collected := &bundle.Bundle{}
	p.readSubject(ctx, collected, resource.Subject{Kind: resource.SubjectTemplate, Group: member.Group})
	s := &collected.Snapshot
	s.Instance = resource.Found(instance)
	if !plan.eksWritesUserData {
		s.UserData = resource.Found(plan.userData)
	}
	together(
		func() { p.readSurroundings(ctx, s, instance, member, p.Peer(ctx, instance)) },
		func() { p.readCNIIdentity(ctx, s, instance) },
	)
	return collected
}

// imagine returns the instance that the plan would give in a subnet, as it would be once running.
func (p *Pass) imagine(ctx context.Context, plan launchPlan, subnet resource.Subnet) resource.Instance {
	image := p.image(ctx, plan.imageID).Value
	instance := resource.Instance{
		ImageID: plan.imageID, InstanceType: plan.instanceType, Architecture: image.Architecture, Platform: image.Platform,
		VPCID: subnet.VPCID, SubnetID: subnet.SubnetID, MetadataOptions: plan.metadata,
		SecurityGroups: p.resolveGroups(ctx, subnet.VPCID, plan.groups),
		Tags:           slices.Concat(plan.group.Tags, plan.tags),
	}
	instance.State.Name, instance.Placement.AvailabilityZone = "running", subnet.AvailabilityZone
	if overrides := plan.group.MixedInstancesPolicy.LaunchTemplate.Overrides; len(overrides) > 0 {
		instance.InstanceType = cmp.Or(overrides[0].InstanceType, instance.InstanceType)
	}
	if *cmp.Or(plan.publicIP, &subnet.MapPublicIPOnLaunch) {
		instance.PublicIPAddress = unassigned
	}
	if plan.ipv6 || subnet.AssignIPv6AddressOnCreation {
		instance.IPv6Address = unassigned
	}
	if instance.IAMInstanceProfile.Arn = plan.profile; plan.profile != "" && !arn.IsARN(plan.profile) {
		owner := p.owner(ctx)
		profile, _ := p.instanceProfile(ctx, plan.profile) // Its ARN has the path, which the name lacks.
		instance.IAMInstanceProfile.Arn = cmp.Or(profile.Arn,
			arn.ARN{Partition: owner.Partition, Service: "iam", AccountID: owner.AccountID, Resource: "instance-profile/" + plan.profile}.String())
	}
	instance.Tags = append(instance.Tags, filter(resource.Tags{
		{Key: resource.TagAutoScalingGroup, Value: plan.group.Name},
		{Key: resource.TagLaunchTemplateID, Value: plan.id},
		{Key: resource.TagLaunchTemplateVersion, Value: plan.version},
	}, func(tag resource.Tag) bool { return tag.Value != "" })...)
	return instance
}

// resolveGroups turns names into IDs. A launch that names no group gets the VPC's default one.
func (p *Pass) resolveGroups(ctx context.Context, vpc string, references []string) []resource.GroupIdentifier {
	if len(references) == 0 {
		references = []string{"default"}
	}
	existing, _ := p.securityGroups(ctx, []string{vpc}) // The bundle records the error.
	var groups []resource.GroupIdentifier
	for _, reference := range references {
		group := resource.GroupIdentifier{GroupID: reference}
		for _, candidate := range existing {
			if candidate.GroupID == reference || candidate.GroupName == reference {
				group = resource.GroupIdentifier{GroupID: candidate.GroupID, GroupName: candidate.GroupName}
			}
		}
		groups = append(groups, group)
	}
	return groups
}
