package main

import (
	"fmt"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/replay/scenario"
)

// month is the one by which AWS bills.
const month = 730 * time.Hour

// fleet is a healthy account with many clusters.
type fleet struct {
	clusters, nodesEach int
	// launches is the number in a month. Each is of one instance, and the clusters take turns.
	launches int
}

// newNodeLasts outlasts every watch on a node, so that the size of a cluster stays near nodesEach.
const newNodeLasts = 10 * time.Minute

func (f fleet) scenario(runFor time.Duration) (*scenario.Scenario, error) {
	story, err := scenario.Open("healthy")
	if err != nil {
		return nil, err
	}
	account := &story.Account
	cluster, group := account.Clusters["prod"], account.Groups["general"]
	account.Clusters, account.Groups, story.Launches = map[string]scenario.Cluster{}, map[string]scenario.Group{}, map[string]scenario.Launch{}
	story.RunFor.Duration = runFor
	for i := range f.clusters {
		name := fmt.Sprint("cluster-", i)
		cluster.Endpoint, group.Cluster = "https://"+name+".gr7.us-east-1.eks.amazonaws.com", name
		account.Clusters[name], account.Groups[name] = cluster, group
		launch := scenario.Launch{Group: name, Boot: "linux", Count: f.nodesEach}
		launch.At.Duration = -24 * time.Hour
		story.Launches["old-"+name] = launch
		if f.launches > 0 {
			gap := month / time.Duration(f.launches)
			launch.Count, launch.Lasts.Duration = 1, newNodeLasts
			launch.At.Duration, launch.Every.Duration = gap*time.Duration(i), gap*time.Duration(f.clusters)
			story.Launches["new-"+name] = launch
		}
	}
	return story, nil
}
