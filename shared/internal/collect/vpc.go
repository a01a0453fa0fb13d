package collect

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/joinwatch/joinwatch/shared/internal/cloud"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// smallPageSize is the largest page of route tables and of prefix lists.
const smallPageSize = 100

// selection is a filtered EC2 listing: the one shape that takes unknown IDs calmly and pages everywhere.
type selection struct {
	filter string
	values []string
}

func inVPCs(ids []string) selection { return selection{"vpc-id", ids} }

// describe reads a selection once for the pass, in requests that respect the limit on filter values.
func describe[Resource, SDK any](ctx context.Context, p *Pass, action string, s selection,
	page func(ctx context.Context, filters []types.Filter, token *string) ([]SDK, *string, error),
) ([]Resource, error) {
	values := slices.Compact(slices.Sorted(slices.Values(s.values)))
	return ask(ctx, p, action+" "+s.filter+" "+strings.Join(values, ","), func(ctx context.Context) ([]Resource, error) {
		all := []Resource{}
		for batch := range slices.Chunk(values, cloud.MaxFilterValues) {
			items, err := cloud.List[Resource](ctx, action, func(token *string) ([]SDK, *string, error) {
				return page(ctx, cloud.Filter(s.filter, batch...), token)
			})
			if err != nil {
				return nil, err
			}
			all = append(all, items...)
		}
		return all, nil
	})
}

// ownedVPC is a VPC with its owner, who is another account when the VPC is shared.
type ownedVPC struct {
	resource.VPC
	Owner string `json:"OwnerId"`
}

func (p *Pass) vpcs(ctx context.Context, ids []string) ([]ownedVPC, error) {
	return describe[ownedVPC](ctx, p, "ec2:DescribeVpcs", inVPCs(ids),
		func(ctx context.Context, filters []types.Filter, token *string) ([]types.Vpc, *string, error) {
			out, err := p.account.EC2.DescribeVpcs(ctx, &ec2.DescribeVpcsInput{Filters: filters, NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return out.Vpcs, out.NextToken, nil
		})
}

func (p *Pass) dhcpOptions(ctx context.Context, ids []string) ([]resource.DHCPOptions, error) {
	return describe[resource.DHCPOptions](ctx, p, "ec2:DescribeDhcpOptions", selection{"dhcp-options-id", ids},
		func(ctx context.Context, filters []types.Filter, token *string) ([]types.DhcpOptions, *string, error) {
			out, err := p.account.EC2.DescribeDhcpOptions(ctx, &ec2.DescribeDhcpOptionsInput{Filters: filters, NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return out.DhcpOptions, out.NextToken, nil
		})
}

func (p *Pass) subnets(ctx context.Context, s selection) ([]resource.Subnet, error) {
	return describe[resource.Subnet](ctx, p, "ec2:DescribeSubnets", s,
		func(ctx context.Context, filters []types.Filter, token *string) ([]types.Subnet, *string, error) {
			out, err := p.account.EC2.DescribeSubnets(ctx,
				&ec2.DescribeSubnetsInput{Filters: filters, MaxResults: aws.Int32(cloud.EC2PageSize), NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return out.Subnets, out.NextToken, nil
		})
}

func (p *Pass) routeTables(ctx context.Context, vpcs []string) ([]resource.RouteTable, error) {
	return describe[resource.RouteTable](ctx, p, "ec2:DescribeRouteTables", inVPCs(vpcs),
		func(ctx context.Context, filters []types.Filter, token *string) ([]types.RouteTable, *string, error) {
			out, err := p.account.EC2.DescribeRouteTables(ctx,
				&ec2.DescribeRouteTablesInput{Filters: filters, MaxResults: aws.Int32(smallPageSize), NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return out.RouteTables, out.NextToken, nil
		})
}

func (p *Pass) natGateways(ctx context.Context, vpcs []string) ([]resource.NATGateway, error) {
	return describe[resource.NATGateway](ctx, p, "ec2:DescribeNatGateways", inVPCs(vpcs),
		func(ctx context.Context, filters []types.Filter, token *string) ([]types.NatGateway, *string, error) {
			out, err := p.account.EC2.DescribeNatGateways(ctx, &ec2.DescribeNatGatewaysInput{Filter: filters, NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return out.NatGateways, out.NextToken, nil
		})
}

func (p *Pass) networkACLs(ctx context.Context, vpcs []string) ([]resource.NetworkACL, error) {
	return describe[resource.NetworkACL](ctx, p, "ec2:DescribeNetworkAcls", inVPCs(vpcs),
		func(ctx context.Context, filters []types.Filter, token *string) ([]types.NetworkAcl, *string, error) {
			out, err := p.account.EC2.DescribeNetworkAcls(ctx, &ec2.DescribeNetworkAclsInput{Filters: filters, NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return out.NetworkAcls, out.NextToken, nil
		})
}

func (p *Pass) securityGroups(ctx context.Context, vpcs []string) ([]resource.SecurityGroup, error) {
	return describe[resource.SecurityGroup](ctx, p, "ec2:DescribeSecurityGroups", inVPCs(vpcs),
		func(ctx context.Context, filters []types.Filter, token *string) ([]types.SecurityGroup, *string, error) {
			out, err := p.account.EC2.DescribeSecurityGroups(ctx,
				&ec2.DescribeSecurityGroupsInput{Filters: filters, MaxResults: aws.Int32(cloud.EC2PageSize), NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return out.SecurityGroups, out.NextToken, nil
		})
}

func (p *Pass) endpoints(ctx context.Context, vpcs []string) ([]resource.VPCEndpoint, error) {
	return describe[resource.VPCEndpoint](ctx, p, "ec2:DescribeVpcEndpoints", inVPCs(vpcs),
		func(ctx context.Context, filters []types.Filter, token *string) ([]types.VpcEndpoint, *string, error) {
			out, err := p.account.EC2.DescribeVpcEndpoints(ctx, &ec2.DescribeVpcEndpointsInput{Filters: filters, NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return out.VpcEndpoints, out.NextToken, nil
		})
}

func (p *Pass) interfaces(ctx context.Context, s selection) ([]resource.NetworkInterface, error) {
	return describe[resource.NetworkInterface](ctx, p, "ec2:DescribeNetworkInterfaces", s,
		func(ctx context.Context, filters []types.Filter, token *string) ([]types.NetworkInterface, *string, error) {
			out, err := p.account.EC2.DescribeNetworkInterfaces(ctx, &ec2.DescribeNetworkInterfacesInput{
				Filters: filters, MaxResults: aws.Int32(cloud.EC2PageSize), NextToken: token, IncludeManagedResources: aws.Bool(true),
			})
			if err != nil {
				return nil, nil, err
			}
			return out.NetworkInterfaces, out.NextToken, nil
		})
}

func (p *Pass) vpcDNS(ctx context.Context, id string) (resource.VPCDNS, error) {
	return ask(ctx, p, "vpc dns "+id, func(ctx context.Context) (resource.VPCDNS, error) {
		const action = "ec2:DescribeVpcAttribute"
		dns := resource.VPCDNS{VPCID: id}
		support, err := p.account.EC2.DescribeVpcAttribute(ctx,
			&ec2.DescribeVpcAttributeInput{VpcId: &id, Attribute: types.VpcAttributeNameEnableDnsSupport})
		if err != nil {
			return dns, cloud.Failed(action, err)
		}
		hostnames, err := p.account.EC2.DescribeVpcAttribute(ctx,
			&ec2.DescribeVpcAttributeInput{VpcId: &id, Attribute: types.VpcAttributeNameEnableDnsHostnames})
		if err != nil {
			return dns, cloud.Failed(action, err)
		}
		// A missing answer must not read as "off".
		if support.EnableDnsSupport == nil || hostnames.EnableDnsHostnames == nil {
			return dns, cloud.Failed(action, cloud.ErrEmptyReply)
		}
		dns.Support.Value, dns.Hostnames.Value = aws.ToBool(support.EnableDnsSupport.Value), aws.ToBool(hostnames.EnableDnsHostnames.Value)
		return dns, nil
	})
}

func (p *Pass) prefixList(ctx context.Context, id string) (resource.PrefixList, error) {
	named, err := describe[resource.PrefixList](ctx, p, "ec2:DescribeManagedPrefixLists", selection{"prefix-list-id", []string{id}},
		func(ctx context.Context, filters []types.Filter, token *string) ([]types.ManagedPrefixList, *string, error) {
			out, err := p.account.EC2.DescribeManagedPrefixLists(ctx, &ec2.DescribeManagedPrefixListsInput{Filters: filters, NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			return out.PrefixLists, out.NextToken, nil
		})
	if err != nil {
		return resource.PrefixList{}, err
	}
	list := resource.PrefixList{PrefixListID: id}
	if len(named) > 0 {
		list.PrefixListName = named[0].PrefixListName
	}
	list.CIDRs, err = ask(ctx, p, "prefix list "+id, func(ctx context.Context) ([]string, error) {
		return cloud.List[string](ctx, "ec2:GetManagedPrefixListEntries", func(token *string) ([]*string, *string, error) {
			out, err := p.account.EC2.GetManagedPrefixListEntries(ctx,
				&ec2.GetManagedPrefixListEntriesInput{PrefixListId: &id, MaxResults: aws.Int32(smallPageSize), NextToken: token})
			if err != nil {
				return nil, nil, err
			}
			var cidrs []*string
			for _, entry := range out.Entries {
				cidrs = append(cidrs, entry.Cidr)
			}
			return cidrs, out.NextToken, nil
		})
	})
	return list, err
}
