package intake

import (
	"cmp"
	"context"
	"errors"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/shared/internal/cloud"
	"github.com/joinwatch/joinwatch/shared/internal/incident"
	"github.com/joinwatch/joinwatch/shared/internal/queue"
	"github.com/joinwatch/joinwatch/shared/internal/watch"
)

const (
	// lookBack covers instances that EC2 lists, or that get their tags, some time after their launch.
	lookBack = 30 * time.Minute
	// listingBudget leaves time to poke, however slow EC2 is.
	listingBudget = 40 * time.Second
)

// tick finds what no event announced, then pokes the clusters that need a pass. Ticks that waited in the queue count
// as one. It pokes even when the listing fails, so that open watches are still judged.
func (h *Handler) tick(ctx context.Context, ticks []event) error {
	// The schedule's own time gives each tick a minute of its own, which a time of delivery near :59 would not.
	at := slices.MaxFunc(ticks, func(a, b event) int { return a.at.Compare(b.at) }).at
	if now := h.deps.Now(); now.Sub(at).Abs() > 30*time.Second {
		at = now
	}
	known, err := h.knownClusters(ctx)
	if err != nil {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, listingBudget)
	defer cancel()
	err = errors.Join(h.discover(listing, known), h.list(listing, known))
	if err == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(known)), known.watches) {
		h.deps.Metrics.Count(deployment.CompletedPasses, 1)
	}
	return errors.Join(err, h.poke(ctx, known, at))
}

// list gives a watch to each instance launched since the last listing, and to every instance of a new cluster.
func (h *Handler) list(ctx context.Context, known clusters) error {
	now := h.deps.Now()
	last, err := h.deps.Store.LastListing(ctx)
	if err != nil {
		return err
	}
	instances, err := h.deps.Account.TaggedInstances(ctx)
	if err != nil {
		// Launches that send no event go unwatched meanwhile.
		h.deps.Metrics.Duration(deployment.OldestOverdueWatch, now.Sub(cmp.Or(last, known.firstFound(), now)))
		return err
	}
	var watches []watch.Watch
	listed := map[string]time.Time{}
	for _, instance := range instances {
		member, _ := cloud.InstanceMembership(instance)
		isNew := !known[member.Cluster].Listed || instance.LaunchTime.After(last.Add(-lookBack))
		if !known.watches(member.Cluster) || !isNew || !instance.Live() && !watch.DiedAtLaunch(instance) {
			continue
		}
		listed[instance.InstanceID] = instance.LaunchTime
		if launch, ok := h.listed[instance.InstanceID]; !ok || !launch.Equal(instance.LaunchTime) {
			watches = append(watches, instanceWatch(instance, member, now))
		}
	}
	created, err := h.deps.Store.AddWatches(ctx, watches)
	if err != nil {
		return err
	}
	if created > 0 {
		h.deps.Log.InfoContext(ctx, "watches opened by the listing", "count", created)
	}
	h.listed = listed

	var first []watch.Cluster
	for _, cluster := range known {
		if !cluster.Ignored && !cluster.Listed {
			cluster.Listed = true
			first = append(first, cluster)
		}
	}
	if err := h.deps.Store.SaveClusters(ctx, first); err != nil {
		return err
	}
	return h.deps.Store.SaveListing(ctx, now)
}

func (h *Handler) poke(ctx context.Context, known clusters, at time.Time) error {
	stored, err := h.deps.Store.Statuses(ctx)
	if err != nil {
		return err
	}
	statuses := make(map[string]watch.Status, len(stored))
	for _, status := range stored {
		statuses[status.Cluster] = status
	}
	for name, cluster := range known {
		if _, ok := statuses[name]; !ok && !cluster.Ignored {
			statuses[name] = watch.Status{Cluster: name}
		}
	}
	h.measureLateness(known, statuses)

	due, err := h.dueClusters(ctx, known, statuses, at)
	errs := []error{err}
	byVPC := map[string][]queue.Message{}
	for _, name := range due {
		vpc := ""
		if settings, _ := h.deps.Config.Cluster(name); settings.Network != nil {
			vpc = settings.Network.VPCID
		}
		byVPC[vpc] = append(byVPC[vpc], queue.PokeCheck(name, at))
	}
	for _, vpc := range slices.Sorted(maps.Keys(byVPC)) {
		errs = append(errs, h.deps.CheckQueue(vpc).Send(ctx, byVPC[vpc]))
	}
	return errors.Join(errs...)
}

// dueClusters lists the clusters that have open work or whose sweep has come. In doubt, a cluster is due.
func (h *Handler) dueClusters(ctx context.Context, known clusters, statuses map[string]watch.Status, at time.Time) ([]string, error) {
	names := slices.Sorted(maps.Keys(statuses))
	due := make([]bool, len(names))
	var group errgroup.Group
	group.SetLimit(parallelCalls)
	for i, name := range names {
		status := statuses[name]
		if due[i] = status.Busy || !known.watches(name) || sweepDue(status, at); due[i] || status.Resting {
			continue
		}
		group.Go(func() error {
			open, err := h.deps.Store.HasWatches(ctx, name)
			due[i] = open || err != nil
			return err
		})
	}
	err := group.Wait()
	var selected []string
	for i, name := range names {
		if due[i] {
			selected = append(selected, name)
		}
	}
	tests, testErr := h.deps.Store.ActiveIncidents(ctx, incident.TestCluster)
	if len(tests) > 0 {
		selected = append(selected, incident.TestCluster)
	}
	return selected, errors.Join(err, testErr)
}

// sweepDue gives each cluster its own minute of the five, and makes up for a sweep that was missed.
func sweepDue(status watch.Status, at time.Time) bool {
	const minutes = int64(watch.SweepInterval / time.Minute)
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(status.Cluster)) // a hash never fails
	return (at.Unix()/60+int64(hash.Sum32()))%minutes == 0 || at.Sub(status.LastPass) > watch.SweepInterval+30*time.Second
}

// measureLateness speaks for a check function that is stuck, since the passes of the others would hide its silence.
func (h *Handler) measureLateness(known clusters, statuses map[string]watch.Status) {
	var latest time.Duration
	for name, status := range statuses {
		last := status.LastPass
		if found := known[name].FoundAt; found.After(last) {
			last = found
		}
		latest = max(latest, h.deps.Now().Sub(last)-watch.SweepInterval-time.Minute)
	}
	if latest > 0 {
		h.deps.Metrics.Duration(deployment.OldestOverdueWatch, latest)
	}
}
