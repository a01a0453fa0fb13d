package netpath

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// privateNames says whether the node sees the private hosted zones that point the names of the
// cluster and of AWS services at interfaces in the VPC.
type privateNames int

const (
	visible privateNames = iota
	hidden
	perhapsVisible // a resolver of the owner's may or may not forward to the VPC's
)

// resolve checks the node's resolvers. Settings that were not read are taken to be the defaults.
func (n Network) resolve() (Hop, privateNames) {
	options, servers := n.resolvers()
	custom := slices.DeleteFunc(slices.Clone(servers), n.isAmazonResolver)
	settings, known := n.VPCDNS.Get()
	vpc, origin := n.Instance.Value.VPCID, n.VPCDNS.Origin
	switch {
	case len(custom) > 0 && !slices.ContainsFunc(custom, n.mayAnswer) && len(custom) == len(servers):
		return newHop(Resolver, Blocked, options, n.DHCPOptions.Origin,
			"%s names only resolvers that the node cannot reach: %s", options, strings.Join(custom, ", ")), hidden
	case len(custom) > 0:
		return newHop(Resolver, Unknown, options, n.DHCPOptions.Origin,
			"%s names the resolvers %s, whose answers are not known", options, strings.Join(custom, ", ")), perhapsVisible
	case !known:
		return unread(VPCDNS, "the DNS attributes of the VPC were"), visible
	case !settings.Support.Value:
		return newHop(VPCDNS, Blocked, vpc, origin, "enableDnsSupport is off in %s, so its resolver answers nothing", vpc), hidden
	case !settings.Hostnames.Value:
		return newHop(VPCDNS, Open, vpc, origin, "enableDnsHostnames is off in %s, so only public names resolve", vpc), hidden
	}
	return newHop(VPCDNS, Open, vpc, origin, "the resolver of %s answers", vpc), visible
}

func (n Network) vpc() resource.VPC {
	vpc, _ := find(n.VPCs, func(v resource.VPC) bool { return v.VPCID == n.Instance.Value.VPCID })
	return vpc
}

// resolvers returns the ID of the VPC's DHCP options and the DNS servers that they name.
func (n Network) resolvers() (string, []string) {
	id := n.vpc().DHCPOptionsID
	options, _ := find(n.DHCPOptions, func(o resource.DHCPOptions) bool { return o.DHCPOptionsID == id })
	var servers []string
	for _, setting := range options.Configurations {
		for _, value := range setting.Values {
			if setting.Key == "domain-name-servers" {
				servers = append(servers, strings.Fields(strings.ReplaceAll(value.Value, ",", " "))...)
			}
		}
	}
	return id, servers
}

func (n Network) isAmazonResolver(server string) bool {
	block, err := netip.ParsePrefix(n.vpc().CIDRBlock)
	return server == "AmazonProvidedDNS" || server == "169.254.169.253" || server == "fd00:ec2::253" ||
		err == nil && server == block.Addr().Next().Next().String()
}

// mayAnswer reports whether queries can get to a resolver of the owner's.
func (n Network) mayAnswer(server string) bool {
	address, err := netip.ParseAddr(server)
	if err != nil || !address.Is4() || address.IsLoopback() || address.IsLinkLocalUnicast() {
		return true
	}
	node, resolver := n.node(false), n.place(host{name: server}, server)
	table, known := n.routeTable(node)
	route, routed := n.longestMatch(table, resolver)
	switch {
	case !known || n.mayLeadTo(table, resolver):
		return true
	case routed && route.GatewayID == "local":
		return n.securityGroups(node, outbound, resolver, dns).Outcome != Blocked
	case isInternal(resolver.address):
		return false
	}
	hops, _ := n.publicly(node, dns)
	return worst(hops) != Blocked
}
