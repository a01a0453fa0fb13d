package netpath

import (
	"slices"
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// service is an AWS API, with a call that a node cannot do without.
type service struct {
	name   string // as it ends a VPC endpoint's service name
	action string
}

var services = map[Target]service{
	EC2:         {"ec2", "ec2:DescribeInstances"},
	EKS:         {"eks", "eks:DescribeCluster"},
	EKSAuth:     {"eks-auth", "eks-auth:AssumeRoleForPodIdentity"},
	STS:         {"sts", "sts:AssumeRoleWithWebIdentity"},
	ECRAPI:      {"ecr.api", "ecr:GetAuthorizationToken"},
	ECRRegistry: {"ecr.dkr", "ecr:BatchGetImage"},
	S3:          {"s3", "s3:GetObject"},
	SSM:         {"ssm", "ssm:UpdateInstanceInformation"},
}

// Service returns the last part of the name of the target's VPC endpoint service, such as "ecr.api".
func (t Target) Service() string { return services[t].name }

// toService returns the way to an AWS API, and the ID of the VPC endpoint that it involves.
func (n Network) toService(s service) (string, []Hop) {
	lookup, names := n.resolve()
	if lookup.Outcome == Blocked {
		return "", []Hop{lookup}
	}
	node := n.node(false)
	public, _ := n.publicly(node, https)
	if _, whole := n.VPCEndpoints.Whole(); !whole {
		return "", doubt(unread(Endpoint, "the VPC endpoints were"), public)
	}
	endpoints := n.endpointsOf(s.name)
	table, routed := n.routeTable(node)
	// Beside a gateway, S3's private DNS may be for all queries or, by default, for those from outside the VPC.
	named := slices.IndexFunc(endpoints, func(e resource.VPCEndpoint) bool { return e.PrivateDNSEnabled })
	for _, e := range endpoints {
		if !slices.Contains(e.RouteTableIDs, table.RouteTableID) {
			continue
		}
		hops := n.throughGateway(e, s)
		if named >= 0 && worst(hops) == Blocked && worst(n.throughInterface(endpoints[named], s)) != Blocked {
			id := endpoints[named].VPCEndpointID
			hops = doubt(newHop(Endpoint, Unknown, id, n.VPCEndpoints.Origin, "the name may resolve to %s", id), hops)
		}
		return e.VPCEndpointID, append([]Hop{lookup}, hops...)
	}
	if named >= 0 && routed {
		private := n.throughInterface(endpoints[named], s)
		if slices.ContainsFunc(endpoints, func(e resource.VPCEndpoint) bool { return e.Type == "Gateway" }) {
			private = best(private, public)
		}
		return endpoints[named].VPCEndpointID, byName(lookup, names, private, public)
	}
	if worst(public) != Blocked {
		return "", append([]Hop{lookup}, public...)
	}
	return n.withoutPublicWay(s, lookup, names, table, public)
}

// withoutPublicWay looks for what may serve a node that has no way to the service's public address.
func (n Network) withoutPublicWay(s service, lookup Hop, names privateNames, table resource.RouteTable, public []Hop) (string, []Hop) {
	endpoints, connected := n.endpointsOf(s.name), slices.ContainsFunc(table.Routes, isOpaque)
	// The FIPS services are named ec2-fips and ecr-fips.api.
	family, part, _ := strings.Cut(s.name, ".")
	switch fips := n.endpointsOf(strings.TrimSuffix(family+"-fips."+part, ".")); {
	case len(fips) > 0:
		id := fips[0].VPCEndpointID
		return id, doubt(newHop(Endpoint, Unknown, id, n.VPCEndpoints.Origin, "the node may use the FIPS endpoint %s", id), public)
	case len(endpoints) > 0 && public[0].Name == DefaultRoute && public[0].Outcome == Blocked:
		return endpoints[0].VPCEndpointID, []Hop{lookup, n.bypassed(endpoints[0], table, names)}
	case connected && public[0].Outcome != Blocked:
		reason := newHop(Endpoint, Unknown, table.RouteTableID, n.RouteTables.Origin, "the name may resolve to an endpoint in a connected network")
		return "", doubt(reason, public)
	}
	// A route to a deleted NAT gateway often outlives a move to endpoints.
	for i := range public {
		public[i].Presumed = public[i].Outcome == Blocked && (connected || len(endpoints) > 0)
	}
	return "", append([]Hop{lookup}, public...)
}

// endpointsOf returns the endpoints that the node's VPC has for a service of its own region.
func (n Network) endpointsOf(name string) []resource.VPCEndpoint {
	return slices.DeleteFunc(slices.Clone(n.VPCEndpoints.Value), func(e resource.VPCEndpoint) bool {
		return e.VPCID != n.Instance.Value.VPCID || !strings.HasSuffix(e.ServiceName, n.region+"."+name) || strings.HasPrefix(strings.ToLower(e.State), "delet")
	})
}

// bypassed describes an endpoint that exists but that the node's traffic does not use.
func (n Network) bypassed(e resource.VPCEndpoint, table resource.RouteTable, names privateNames) Hop {
	id, origin := e.VPCEndpointID, n.VPCEndpoints.Origin
	switch {
	case e.Type == "Gateway":
		return newHop(Endpoint, Blocked, id, origin, "%s is not associated with %s, which has no default route", id, table.RouteTableID)
	case names == perhapsVisible:
		return newHop(Endpoint, Unknown, id, origin, "%s has private DNS off, and the resolver's answer is not known", id)
	}
	// Endpoints that serve several VPCs have private DNS off, and a hosted zone in its place.
	hop := newHop(Endpoint, Blocked, id, origin, "%s has private DNS off, and %s has no default route", id, table.RouteTableID)
	hop.Presumed = true
	return hop
}

func (n Network) throughGateway(e resource.VPCEndpoint, s service) []Hop {
	node, to := n.node(false), internet(false) // a gateway endpoint keeps the service's public addresses
	to.name = e.VPCEndpointID
	return []Hop{n.securityGroups(node, outbound, to, https), n.subnetBorder(node, outbound, to, https), n.endpointPolicy(e, s)}
}

func (n Network) throughInterface(e resource.VPCEndpoint, s service) []Hop {
	id := e.VPCEndpointID
	switch state := strings.ToLower(e.State); {
	case strings.HasPrefix(state, "pending"):
		return []Hop{newHop(Endpoint, Unknown, id, n.VPCEndpoints.Origin, "%s is still being created", id)}
	case state != "available" && state != "partial":
		return []Hop{newHop(Endpoint, Blocked, id, n.VPCEndpoints.Origin, "%s is in state %s", id, e.State)}
	}
	var hosts []host
	for _, subnet := range e.SubnetIDs {
		eni, _ := find(n.EndpointInterfaces, func(eni resource.NetworkInterface) bool {
			return eni.SubnetID == subnet && slices.Contains(e.NetworkInterfaceIDs, eni.NetworkInterfaceID)
		})
		hosts = append(hosts, n.place(host{name: id, vpc: e.VPCID, subnet: subnet, groups: e.Groups}, eni.PrivateIPAddress))
	}
	hops := anyOf(hosts, func(to host) []Hop { return n.privately(n.node(false), to, https) })
	return append(hops, n.endpointPolicy(e, s))
}
