package config

import (
	"slices"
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

// Cluster returns the settings of the named cluster, if it has any.
func (c *Config) Cluster(name string) (Cluster, bool) {
	for _, cluster := range c.Clusters {
		if cluster.Name == name {
			return cluster, true
		}
	}
	return Cluster{}, false
}
