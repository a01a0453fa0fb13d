package netpath

import (
	"path"
	"slices"
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// endpointPolicy decides only the plain cases; conditions and named principals leave it Unknown.
func (n Network) endpointPolicy(e resource.VPCEndpoint, s service) Hop {
	id, origin := e.VPCEndpointID, n.VPCEndpoints.Origin
	if e.PolicyDocument == "" {
		return newHop(Endpoint, Open, id, origin, "%s has the default policy", id)
	}
	policy, err := resource.ParsePolicy([]byte(e.PolicyDocument))
	if err != nil {
		return newHop(Endpoint, Unknown, id, origin, "the policy of %s does not parse", id)
	}
	allowed, denied := none, none
	for _, statement := range policy.Statement {
		if statement.Effect == "Allow" {
			allowed = max(allowed, n.applies(statement, s))
		} else {
			denied = max(denied, n.applies(statement, s))
		}
	}
	switch {
	case allowed == none || denied == all:
		return newHop(Endpoint, Blocked, id, origin, "the policy of %s does not allow %s", id, s.action)
	case allowed == some || denied == some:
		return newHop(Endpoint, Unknown, id, origin, "the policy of %s allows %s only for some requests", id, s.action)
	}
	return newHop(Endpoint, Open, id, origin, "the policy of %s allows %s", id, s.action)
}

func (n Network) applies(statement resource.Statement, s service) coverage {
	if !statement.Covers(s.action) {
		return none
	}
	resources := some
	switch {
	case slices.Contains(statement.Resource, "*"):
		resources = all
	case s == services[S3] && len(statement.Resource) > 0 && n.region != "":
		resources = none
		for _, arn := range statement.Resource {
			resources = max(resources, n.holdsLayers(arn))
		}
	}
	if len(statement.Condition) > 0 || !slices.Contains(statement.Principal.AWS, "*") {
		return min(resources, some)
	}
	return resources
}

// holdsLayers says how many of the objects in ECR's bucket of layers an ARN stands for.
func (n Network) holdsLayers(arn string) coverage {
	name, key, hasKey := strings.Cut(arn, "/")
	bucket := name[strings.LastIndex(name, ":")+1:]
	matched, err := path.Match(bucket, "prod-"+n.region+"-starport-layer-bucket")
	switch {
	case !matched || err != nil:
		return none
	case key == "*" || !hasKey && strings.HasSuffix(bucket, "*"):
		return all
	}
	return some
}
