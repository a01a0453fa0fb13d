package config

import (
	"path"
	"slices"
	"strings"
	"time"
)

// For returns the configuration as one deployment sees it: with that target's account name, and
// without the clusters that are tied to other targets.
func (c *Config) For(account, region string) *Config {
	local := *c
	local.Clusters = slices.DeleteFunc(slices.Clone(c.Clusters), func(cluster Cluster) bool {
		return cluster.Account != "" && cluster.Account != account || cluster.Region != "" && cluster.Region != region
	})
	for _, target := range c.Deployment.Targets {
		if target.Account == account && target.Region == region && target.AccountName != "" {
			local.AccountName = target.AccountName
		}
	}
	return &local
}

// Watches reports whether a cluster with this name and these tags is watched. A cluster that is
// not EKS is watched because it is listed, whatever Watch.Names and Watch.Tags say.
func (c *Config) Watches(name string, tags map[string]string) bool {
	if matchesAny(c.Watch.Exclude, name) {
		return false
	}
	if cluster, ok := c.Cluster(name); ok && cluster.Endpoint != "" {
		return true
	}
	for key, pattern := range c.Watch.Tags {
		if value, ok := tags[key]; !ok || !matches(pattern, value) {
			return false
		}
	}
	return admits(c.Watch.Names, name)
}

// Cluster returns the settings of the named cluster, if it has any.
func (c *Config) Cluster(name string) (Cluster, bool) {
	for _, cluster := range c.Clusters {
		if cluster.Name == name {
			return cluster, true
		}
	}
	return Cluster{}, false
}

// Destination returns the named destination.
func (c *Config) Destination(name string) (Destination, bool) {
	for _, destination := range c.Destinations {
		if destination.Name == name {
			return destination, true
		}
	}
	return Destination{}, false
}

// Deadline returns the deadline of a node whose kind calls for usual, one of c.Deadlines. A
// group's deadline is exact. A cluster's replaces the default, and never shortens the time that
// Windows and accelerated nodes need.
func (c *Config) Deadline(cluster, group string, usual time.Duration) time.Duration {
	settings, _ := c.Cluster(cluster)
	for _, candidate := range settings.Groups {
		if matches(candidate.Name, group) {
			return candidate.Deadline
		}
	}
	switch {
	case settings.Deadline == 0:
		return max(usual, c.Deadlines.Default)
	case usual == c.Deadlines.Default:
		return settings.Deadline
	default:
		return max(usual, settings.Deadline)
	}
}

// Route returns the sorted names of the destinations that an incident goes to. With no routes that
// is all of them; an incident that matches no route goes to TopicDestination.
func (c *Config) Route(cluster string, groups []string, cause, severity string) []string {
	var names []string
	matched := false
	for _, route := range c.Routes {
		if route.Match.holds(cluster, groups, cause, severity) {
			matched = true
			names = append(names, route.To...)
			if !route.Continue {
				break
			}
		}
	}
	switch {
	case len(c.Routes) == 0:
		names = c.destinationNames()
	case !matched:
		names = []string{TopicDestination}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (m Match) holds(cluster string, groups []string, cause, severity string) bool {
	inGroup := len(m.Groups) == 0 || slices.ContainsFunc(groups, func(group string) bool { return matchesAny(m.Groups, group) })
	return inGroup && admits(m.Clusters, cluster) && admits(m.Causes, cause) && admits(m.Severities, severity)
}

func (c *Config) destinationNames() []string {
	names := make([]string, len(c.Destinations))
	for i, destination := range c.Destinations {
		names[i] = destination.Name
	}
	return names
}

// admits treats an empty list as no restriction.
func admits(patterns []string, name string) bool {
	return len(patterns) == 0 || matchesAny(patterns, name)
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, name) })
}

func matches(pattern, name string) bool {
	// A star in path.Match stops at a slash, which tag values may hold.
	matched, err := path.Match(slashless.Replace(pattern), slashless.Replace(name))
	return err == nil && matched
}

var slashless = strings.NewReplacer("/", "\x00")
