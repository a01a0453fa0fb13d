package fake

import (
	"context"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/joinwatch/joinwatch/shared/internal/replay/scenario"
)

type ec2API struct{ *Account }

func (a ec2API) DescribeVpcs(ctx context.Context, in *ec2.DescribeVpcsInput, _ ...func(*ec2.Options)) (*ec2.DescribeVpcsOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeVpcs")
	if err != nil {
		return nil, err
	}
	all := listed(v.VPCs, func(r scenario.VPC, id string) types.Vpc { r.VpcId, r.OwnerId = &id, &v.ID; return r.Vpc })
	found, next, err := kind[types.Vpc]{
		notFound: "InvalidVpcID.NotFound", idFilter: "vpc-id", id: func(r types.Vpc) string { return *r.VpcId },
	}.search(v, all, query{in.VpcIds, in.Filters, in.NextToken, in.MaxResults})
	return reply(&ec2.DescribeVpcsOutput{Vpcs: found, NextToken: next}, err)
}

func (a ec2API) DescribeVpcAttribute(ctx context.Context, in *ec2.DescribeVpcAttributeInput, _ ...func(*ec2.Options)) (*ec2.DescribeVpcAttributeOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeVpcAttribute")
	if err != nil {
		return nil, err
	}
	vpc, ok := v.VPCs[aws.ToString(in.VpcId)]
	switch {
	case !ok:
		return nil, apiError("InvalidVpcID.NotFound", "The vpc ID '%s' does not exist", aws.ToString(in.VpcId))
	case in.Attribute == types.VpcAttributeNameEnableDnsSupport:
		return &ec2.DescribeVpcAttributeOutput{VpcId: in.VpcId, EnableDnsSupport: &types.AttributeBooleanValue{Value: &vpc.EnableDNSSupport}}, nil
	case in.Attribute == types.VpcAttributeNameEnableDnsHostnames:
		return &ec2.DescribeVpcAttributeOutput{VpcId: in.VpcId, EnableDnsHostnames: &types.AttributeBooleanValue{Value: &vpc.EnableDNSHostnames}}, nil
	default:
		return nil, apiError("InvalidParameterValue", "Value (%s) for parameter attribute is invalid", in.Attribute)
	}
}

func (a ec2API) DescribeDhcpOptions(ctx context.Context, in *ec2.DescribeDhcpOptionsInput, _ ...func(*ec2.Options)) (*ec2.DescribeDhcpOptionsOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeDhcpOptions")
	if err != nil {
		return nil, err
	}
	all := listed(v.DHCPOptions, func(r types.DhcpOptions, id string) types.DhcpOptions { r.DhcpOptionsId = &id; return r })
	found, next, err := kind[types.DhcpOptions]{
		notFound: "InvalidDhcpOptionID.NotFound", idFilter: "dhcp-options-id", id: func(r types.DhcpOptions) string { return *r.DhcpOptionsId },
	}.search(v, all, query{in.DhcpOptionsIds, in.Filters, in.NextToken, in.MaxResults})
	return reply(&ec2.DescribeDhcpOptionsOutput{DhcpOptions: found, NextToken: next}, err)
}

func (a ec2API) DescribeSubnets(ctx context.Context, in *ec2.DescribeSubnetsInput, _ ...func(*ec2.Options)) (*ec2.DescribeSubnetsOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeSubnets")
	if err != nil {
		return nil, err
	}
	all := listed(v.Subnets, func(r types.Subnet, id string) types.Subnet { r.SubnetId, r.OwnerId = &id, &v.ID; return r })
	found, next, err := kind[types.Subnet]{
		notFound: "InvalidSubnetID.NotFound", idFilter: "subnet-id", id: func(r types.Subnet) string { return *r.SubnetId },
		fields: map[string]func(types.Subnet) []string{"vpc-id": func(r types.Subnet) []string { return one(r.VpcId) }},
		tags:   func(r types.Subnet) []types.Tag { return r.Tags },
	}.search(v, all, query{in.SubnetIds, in.Filters, in.NextToken, in.MaxResults})
	return reply(&ec2.DescribeSubnetsOutput{Subnets: found, NextToken: next}, err)
}

func (a ec2API) DescribeRouteTables(ctx context.Context, in *ec2.DescribeRouteTablesInput, _ ...func(*ec2.Options)) (*ec2.DescribeRouteTablesOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeRouteTables")
	if err != nil {
		return nil, err
	}
	all := listed(v.RouteTables, func(r types.RouteTable, id string) types.RouteTable { r.RouteTableId = &id; return r })
	found, next, err := kind[types.RouteTable]{
		notFound: "InvalidRouteTableID.NotFound", idFilter: "route-table-id", id: func(r types.RouteTable) string { return *r.RouteTableId },
		sizes:  pageSizes{least: 5, most: 100},
		fields: map[string]func(types.RouteTable) []string{"vpc-id": func(r types.RouteTable) []string { return one(r.VpcId) }},
	}.search(v, all, query{in.RouteTableIds, in.Filters, in.NextToken, in.MaxResults})
	return reply(&ec2.DescribeRouteTablesOutput{RouteTables: found, NextToken: next}, err)
}

func (a ec2API) DescribeNatGateways(ctx context.Context, in *ec2.DescribeNatGatewaysInput, _ ...func(*ec2.Options)) (*ec2.DescribeNatGatewaysOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeNatGateways")
	if err != nil {
		return nil, err
	}
	all := listed(v.NATGateways, func(r types.NatGateway, id string) types.NatGateway { r.NatGatewayId = &id; return r })
	found, next, err := kind[types.NatGateway]{
		notFound: "NatGatewayNotFound", idFilter: "nat-gateway-id", id: func(r types.NatGateway) string { return *r.NatGatewayId },
		fields: map[string]func(types.NatGateway) []string{"vpc-id": func(r types.NatGateway) []string { return one(r.VpcId) }},
	}.search(v, all, query{in.NatGatewayIds, in.Filter, in.NextToken, in.MaxResults})
	return reply(&ec2.DescribeNatGatewaysOutput{NatGateways: found, NextToken: next}, err)
}

func (a ec2API) DescribeNetworkAcls(ctx context.Context, in *ec2.DescribeNetworkAclsInput, _ ...func(*ec2.Options)) (*ec2.DescribeNetworkAclsOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeNetworkAcls")
	if err != nil {
		return nil, err
	}
	found, next, err := kind[types.NetworkAcl]{
		notFound: "InvalidNetworkAclID.NotFound", idFilter: "network-acl-id", id: func(r types.NetworkAcl) string { return *r.NetworkAclId },
		fields: map[string]func(types.NetworkAcl) []string{"vpc-id": func(r types.NetworkAcl) []string { return one(r.VpcId) }},
	}.search(v, v.networkACLs(), query{in.NetworkAclIds, in.Filters, in.NextToken, in.MaxResults})
	return reply(&ec2.DescribeNetworkAclsOutput{NetworkAcls: found, NextToken: next}, err)
}

// networkACLs associates with its VPC's default ACL each subnet that no other claims.
func (v view) networkACLs() []types.NetworkAcl {
	claimed := map[string]bool{}
	for _, acl := range v.NetworkACLs {
		for _, association := range acl.Associations {
			claimed[aws.ToString(association.SubnetId)] = true
		}
	}
	return listed(v.NetworkACLs, func(acl types.NetworkAcl, id string) types.NetworkAcl {
		acl.NetworkAclId, acl.Associations = &id, slices.Clone(acl.Associations)
		for _, subnet := range slices.Sorted(maps.Keys(v.Subnets)) {
			if aws.ToBool(acl.IsDefault) && !claimed[subnet] && *v.Subnets[subnet].VpcId == aws.ToString(acl.VpcId) {
				acl.Associations = append(acl.Associations, types.NetworkAclAssociation{NetworkAclId: &id, SubnetId: &subnet})
			}
		}
		return acl
	})
}

func (a ec2API) DescribeSecurityGroups(ctx context.Context, in *ec2.DescribeSecurityGroupsInput, _ ...func(*ec2.Options)) (*ec2.DescribeSecurityGroupsOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeSecurityGroups")
	if err != nil {
		return nil, err
	}
	all := listed(v.SecurityGroups, func(r types.SecurityGroup, id string) types.SecurityGroup {
		r.GroupId, r.OwnerId = &id, &v.ID
		return r
	})
	found, next, err := kind[types.SecurityGroup]{
		notFound: "InvalidGroup.NotFound", idFilter: "group-id", id: func(r types.SecurityGroup) string { return *r.GroupId },
		fields: map[string]func(types.SecurityGroup) []string{"vpc-id": func(r types.SecurityGroup) []string { return one(r.VpcId) }},
		tags:   func(r types.SecurityGroup) []types.Tag { return r.Tags },
	}.search(v, all, query{in.GroupIds, in.Filters, in.NextToken, in.MaxResults})
	return reply(&ec2.DescribeSecurityGroupsOutput{SecurityGroups: found, NextToken: next}, err)
}

func (a ec2API) DescribeVpcEndpoints(ctx context.Context, in *ec2.DescribeVpcEndpointsInput, _ ...func(*ec2.Options)) (*ec2.DescribeVpcEndpointsOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeVpcEndpoints")
	if err != nil {
		return nil, err
	}
	all := listed(v.VPCEndpoints, func(r types.VpcEndpoint, id string) types.VpcEndpoint { r.VpcEndpointId = &id; return r })
	found, next, err := kind[types.VpcEndpoint]{
		notFound: "InvalidVpcEndpointId.NotFound", idFilter: "vpc-endpoint-id", id: func(r types.VpcEndpoint) string { return *r.VpcEndpointId },
		fields: map[string]func(types.VpcEndpoint) []string{"vpc-id": func(r types.VpcEndpoint) []string { return one(r.VpcId) }},
	}.search(v, all, query{in.VpcEndpointIds, in.Filters, in.NextToken, in.MaxResults})
	return reply(&ec2.DescribeVpcEndpointsOutput{VpcEndpoints: found, NextToken: next}, err)
}

func (a ec2API) DescribeNetworkInterfaces(ctx context.Context, in *ec2.DescribeNetworkInterfacesInput, _ ...func(*ec2.Options)) (*ec2.DescribeNetworkInterfacesOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeNetworkInterfaces")
	if err != nil {
		return nil, err
	}
	type eni = types.NetworkInterface
	all := listed(v.NetworkInterfaces, func(r eni, id string) eni { r.NetworkInterfaceId = &id; return r })
	found, next, err := kind[eni]{
		notFound: "InvalidNetworkInterfaceID.NotFound", idFilter: "network-interface-id", id: func(r eni) string { return *r.NetworkInterfaceId },
		fields: map[string]func(eni) []string{
			"vpc-id":      func(r eni) []string { return one(r.VpcId) },
			"subnet-id":   func(r eni) []string { return one(r.SubnetId) },
			"description": func(r eni) []string { return one(r.Description) },
			"group-id": func(r eni) []string {
				return each(r.Groups, func(g types.GroupIdentifier) string { return aws.ToString(g.GroupId) })
			},
		},
	}.search(v, all, query{in.NetworkInterfaceIds, in.Filters, in.NextToken, in.MaxResults})
	return reply(&ec2.DescribeNetworkInterfacesOutput{NetworkInterfaces: found, NextToken: next}, err)
}

func (a ec2API) GetManagedPrefixListEntries(ctx context.Context, in *ec2.GetManagedPrefixListEntriesInput, _ ...func(*ec2.Options)) (*ec2.GetManagedPrefixListEntriesOutput, error) {
	v, err := a.call(ctx, "ec2:GetManagedPrefixListEntries")
	if err != nil {
		return nil, err
	}
	list, ok := v.PrefixLists[aws.ToString(in.PrefixListId)]
	if !ok {
		return nil, apiError("InvalidPrefixListID.NotFound", "The prefix list ID '%s' does not exist", aws.ToString(in.PrefixListId))
	}
	cidrs, next, err := page(v, list.CIDRs, in.NextToken, in.MaxResults, prefixListPages)
	entries := each(cidrs, func(cidr string) types.PrefixListEntry { return types.PrefixListEntry{Cidr: &cidr} })
	return reply(&ec2.GetManagedPrefixListEntriesOutput{Entries: entries, NextToken: next}, err)
}

func (a ec2API) DescribeManagedPrefixLists(ctx context.Context, in *ec2.DescribeManagedPrefixListsInput, _ ...func(*ec2.Options)) (*ec2.DescribeManagedPrefixListsOutput, error) {
	v, err := a.call(ctx, "ec2:DescribeManagedPrefixLists")
	if err != nil {
		return nil, err
	}
	all := listed(v.PrefixLists, func(r scenario.PrefixList, id string) types.ManagedPrefixList {
		return types.ManagedPrefixList{PrefixListId: &id, PrefixListName: &r.Name}
	})
	found, next, err := kind[types.ManagedPrefixList]{
		notFound: "InvalidPrefixListID.NotFound", idFilter: "prefix-list-id", id: func(r types.ManagedPrefixList) string { return *r.PrefixListId },
		sizes: prefixListPages,
	}.search(v, all, query{in.PrefixListIds, in.Filters, in.NextToken, in.MaxResults})
	return reply(&ec2.DescribeManagedPrefixListsOutput{PrefixLists: found, NextToken: next}, err)
}
