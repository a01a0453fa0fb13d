package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/diagnosis"
	"github.com/joinwatch/joinwatch/shared/internal/rules"
)

const (
	// quietPeriod without a launch closes an incident as not verified.
	quietPeriod = time.Hour
	// digestLifetime bounds the watch on instances that may never have been meant as nodes.
	digestLifetime = 24 * time.Hour
	// sameWave is how close two launches are when neither says anything about a change made after the other.
	sameWave = time.Minute
	// notableGrowth is by how many the first wave must exceed the announced count to be announced again.
	notableGrowth = 10

	maxInstances  = 5
	maxSignatures = 50
	maxGroups     = 100
)

// Observation is what one pass found about an incident.
type Observation struct {
	// Members are failing now; Recovered were members until this pass, and work.
	Members, Recovered []Member
	// Groups describes the groups of the cluster, by name.
	Groups map[string]GroupState
	// FoldedAddons are degraded because of the members.
	FoldedAddons []string
	// Incomplete is set when instances, Nodes or add-ons could not be read, so nothing can be called over.
	Incomplete bool
}

// Member is a failing instance, launch or add-on.
type Member struct {
	InstanceID, Group, AutoScalingGroup, Signature string
	Addon                                          string
	// Essential marks an add-on whose failure takes the pod network or DNS with it.
	Essential bool
	Since     time.Time
}

// GroupState describes the instances of a group. Its times are launch times, and zero when there is no such instance.
type GroupState struct {
	Working         int
	NewestWorking   time.Time
	NewestLaunch    time.Time
	OldestUndecided time.Time // neither working nor part of an incident
}

// Add counts a running instance. One that looks as if it works proves nothing while its verdict is awaited.
func (g *GroupState) Add(launch time.Time, works, awaited bool) {
	if launch.After(g.NewestLaunch) {
		g.NewestLaunch = launch
	}
	if works {
		g.Working++
	}
	if works && !awaited && launch.After(g.NewestWorking) {
		g.NewestWorking = launch
	}
	if awaited && (g.OldestUndecided.IsZero() || launch.Before(g.OldestUndecided)) {
		g.OldestUndecided = launch
	}
}

// CauseOf returns the cause under which a report is filed.
func CauseOf(report diagnosis.Report) rules.ID {
	if report.Cause == nil {
		return Undetermined
	}
	return report.Cause.ID
}

// Stronger reports whether a proves more than b.
func Stronger(a, b diagnosis.Report) bool {
	return a.Cause != nil && (b.Cause == nil || a.Cause.Confidence.Outranks(b.Cause.Confidence))
}

// Explain gives the incident a diagnosis. [Incident.Advance] then announces a change of cause.
func (i *Incident) Explain(report diagnosis.Report, bundle string) {
	i.Report, i.Bundle = trim(report), bundle
}

// Advance brings an open incident up to date, and raises its revision if that is worth telling.
func (i *Incident) Advance(seen Observation, now time.Time) {
	before := *i
	i.count(seen)
	if cause := CauseOf(i.Report); i.Kind == Failure && cause != i.Cause {
		i.Cause, i.PreviousCause = cause, i.Cause
	} else if i.Kind == Digest {
		i.Cause = Undetermined
	}
	if i.Kind == Failure && i.critical(before.Groups, seen) {
		i.Severity = Critical
	}
	i.QuietSince = i.quietSince(seen, now)
	i.Settled = i.Settled || i.Revision > 0 && !i.awaitsVerdicts(seen)

	switch ending := i.ending(seen, now); {
	case i.Revision == 0:
		i.OpenedAt = now
		i.speak(Opened, now)
	case ending.Closed():
		i.Close(ending, Ended, now)
	case i.Cause != before.Cause:
		i.speak(CauseChanged, now)
	case i.Severity != before.Severity:
		i.speak(Escalated, now)
	case i.grew(before):
		i.speak(Grew, now)
	}
}

// grew reports tenfold growth, and the full size of a first wave that was announced while it was still arriving.
func (i *Incident) grew(before Incident) bool {
	if i.Report.Stage == rules.Launch {
		return false // retries, not impact
	}
	tenfold := i.Failing >= 10*max(i.SpokenCount, 1) && i.Failing > before.Peak
	return tenfold || i.Settled && !before.Settled && i.Failing >= i.SpokenCount+notableGrowth
}

// awaitsVerdicts reports whether an instance launched with the first wave has yet to be judged.
func (i *Incident) awaitsVerdicts(seen Observation) bool {
	return slices.ContainsFunc(i.Groups, func(group Group) bool {
		oldest := seen.Groups[group.Name].OldestUndecided
		return !oldest.IsZero() && oldest.Before(i.OpenedAt)
	})
}

func (i *Incident) count(seen Observation) {
	i.Groups = slices.Clone(i.Groups)
	for n := range i.Groups {
		i.Groups[n].Failing = 0
	}
	i.Failing = 0
	var instances, addons []string
	for _, member := range seen.Members {
		if i.Since.IsZero() || member.Since.Before(i.Since) {
			i.Since = member.Since
		}
		if member.Addon != "" {
			addons = append(addons, member.Addon)
			continue
		}
		i.Failing++
		i.countInGroup(member)
		if member.InstanceID != "" {
			instances = append(instances, member.InstanceID)
		}
		if member.Signature != "" && !slices.Contains(i.Signatures, member.Signature) {
			i.Signatures = append(i.Signatures[max(0, len(i.Signatures)-maxSignatures+1):], member.Signature)
		}
	}
	i.Peak = max(i.Peak, i.Failing)
	if len(instances) > 0 {
		i.Instances = samples(instances, i.Report.Subject.InstanceID)
	}
	i.Addons = union(i.Addons, addons)
	i.FoldedAddons = union(i.FoldedAddons, seen.FoldedAddons)
	slices.SortFunc(i.Groups, func(a, b Group) int { return cmp.Compare(a.Name, b.Name) })
	i.countWorking(seen)
}

func (i *Incident) countInGroup(member Member) {
	n := slices.IndexFunc(i.Groups, func(group Group) bool { return group.Name == member.Group })
	if n < 0 {
		if len(i.Groups) == maxGroups {
			return
		}
		n, i.Groups = len(i.Groups), append(i.Groups, Group{Name: member.Group, AutoScalingGroup: member.AutoScalingGroup})
	}
	group := &i.Groups[n]
	group.Failing++
	if member.Since.After(group.LastFailure) {
		group.LastFailure, group.Verified = member.Since, false
	}
}

func (i *Incident) countWorking(seen Observation) {
	i.Working = 0
	for n := range i.Groups {
		group := &i.Groups[n]
		if state := seen.Groups[group.Name]; !seen.Incomplete {
			group.Working = state.Working
			group.Verified = group.Verified || state.NewestWorking.After(group.LastFailure.Add(sameWave))
		}
		group.Verified = group.Verified || slices.ContainsFunc(seen.Recovered, func(member Member) bool {
			return member.Addon == "" && member.Group == group.Name
		})
		i.Working += group.Working
	}
}

// critical reports whether a group can add no node: none of its nodes works, or it has failed twice since the launch of
// the last that does. One bad node beside working ones may be bad luck.
func (i *Incident) critical(before []Group, seen Observation) bool {
	failures := map[string]int{}
	for _, member := range seen.Members {
		if member.Essential {
			return true
		}
		if member.Addon == "" && member.Since.After(seen.Groups[member.Group].NewestWorking.Add(sameWave)) {
			failures[member.Group]++
		}
	}
	if seen.Incomplete && i.Revision > 0 {
		return false
	}
	return slices.ContainsFunc(i.Groups, func(group Group) bool {
		state := seen.Groups[group.Name]
		replacedInVain := slices.ContainsFunc(before, func(old Group) bool {
			return old.Name == group.Name && old.LastFailure.After(state.NewestWorking) && group.LastFailure.After(old.LastFailure)
		})
		noneWorks := group.Failing > 0 && state.Working == 0 && !seen.Incomplete
		return noneWorks || failures[group.Name] > 1 || failures[group.Name] == 1 && replacedInVain
	})
}

func (i *Incident) quietSince(seen Observation, now time.Time) time.Time {
	if len(seen.Members) > 0 {
		return time.Time{}
	}
	since := cmp.Or(i.QuietSince, now)
	for _, group := range i.Groups {
		if launch := seen.Groups[group.Name].NewestLaunch; launch.After(since) {
			since = launch
		}
	}
	return since
}

// ending returns the state in which the incident should close, or Open.
func (i *Incident) ending(seen Observation, now time.Time) State {
	if i.Kind == Digest && now.Sub(i.OpenedAt) >= digestLifetime {
		return NotVerified
	}
	if len(seen.Members) > 0 || seen.Incomplete {
		return Open
	}
	verified := 0
	for _, group := range i.Groups {
		// An instance as old as the failures, and not yet judged, may be one of them.
		if oldest := seen.Groups[group.Name].OldestUndecided; !oldest.IsZero() && !oldest.After(group.LastFailure.Add(sameWave)) {
			return Open
		}
		if group.Verified {
			verified++
		}
	}
	switch {
	case verified == len(i.Groups):
		return Resolved
	case i.Kind == Digest || now.Sub(i.QuietSince) >= quietPeriod:
		return NotVerified
	default:
		return Open
	}
}

// samples returns a few instances, led by the one that was diagnosed if it is among them.
func samples(instances []string, diagnosed string) []string {
	slices.Sort(instances)
	if n, found := slices.BinarySearch(instances, diagnosed); found {
		instances = slices.Insert(slices.Delete(instances, n, n+1), 0, diagnosed)
	}
	return slices.Clone(instances[:min(len(instances), maxInstances)])
}

func union(a, b []string) []string {
	both := slices.Concat(a, b)
	slices.Sort(both)
	return slices.Compact(both)
}
