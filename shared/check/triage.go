package check

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/cloud"
	"github.com/joinwatch/joinwatch/shared/internal/kube"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
	"github.com/joinwatch/joinwatch/shared/internal/rules"
	"github.com/joinwatch/joinwatch/shared/internal/watch"
)

const (
	// listingLag is how long EC2 may deny an instance that it has just launched.
	listingLag = 5 * time.Minute
	// failedLaunchLifetime is how long a failed launch counts as failing, unless the group launches something first.
	failedLaunchLifetime = 15 * time.Minute
)

// triage settles what needs no evidence: departures, holds, and how far each instance has got.
func (p *pass) triage(ctx context.Context) {
	p.triageAddons()
	for _, s := range p.subjects {
		if s.Kind != watch.Addon {
			p.triageInstance(s)
		}
	}
	p.triageFailedLaunches()
	p.consultGroups(ctx)
	for _, s := range p.subjects {
		s.signature = s.Signature(s.reached)
	}
}

func (p *pass) triageInstance(s *subject) {
	instance, listed := p.view.instances[s.InstanceID]
	instance.InstanceID = s.InstanceID
	s.instance = s.Launch.Restore(instance)
	s.unknown = !listed && s.Kind == watch.Instance
	if listed && s.Launch.Image == "" {
		s.Launch = watch.LaunchOf(instance)
	}
	if instance.LaunchTime.After(s.Since) {
		s.Since = instance.LaunchTime
	}
	switch {
	case s.Kind == watch.FailedLaunch:
	case listed && watch.DiedAtLaunch(instance) && s.filed == nil:
		s.Kind = watch.FailedLaunch
	case listed && !instance.Live(), !listed && p.view.instancesErr == nil && p.age(s) > listingLag:
		s.fate = departed
	default:
		p.triageNode(s)
	}
}

func (p *pass) triageNode(s *subject) {
	node, registered, works := p.view.nodeOf(s.instance)
	switch {
	case p.view.blind():
		s.reached = s.SampledStage
		if s.looksReady() {
			s.reached = ""
		}
	case !registered:
		s.reached = rules.Boot
	case !node.Metadata.DeletionTimestamp.IsZero():
		s.fate = departed
	case !node.Ready():
		s.reached = rules.CNI
	case !works:
		s.reached = rules.Services
	default:
		s.reached, s.readySince = rules.Ready, node.Condition("Ready").LastTransitionTime
		// A node that has served for long is not examined for faults of joining.
		if s.Old() && p.podsKnown(s) {
			s.fate = working
		}
	}
}

// podsKnown reports whether the network pods have had their say. If they cannot be read for long, Ready has to do.
func (p *pass) podsKnown(s *subject) bool {
	return p.view.podsErr == nil || s.filed == nil && p.start.Sub(s.SeenAt) > unknownGrace ||
		kube.Classify(p.view.podsErr) == kube.Forbidden
}

func (p *pass) triageFailedLaunches() {
	var newestRunning map[string]time.Time
	for _, s := range p.subjects {
		if s.Kind != watch.FailedLaunch {
			continue
		}
		if newestRunning == nil {
			newestRunning = p.newestRunning()
		}
		s.reached, s.unknown = rules.Launch, p.view.instancesErr != nil
		expired := p.age(s) > failedLaunchLifetime && !p.start.Before(s.Deadline(p.Config).Add(watch.SweepInterval))
		if expired || newestRunning[s.Group].After(s.Since) {
			s.fate = departed
		}
	}
}

func (p *pass) newestRunning() map[string]time.Time {
	newest := map[string]time.Time{}
	for _, instance := range p.view.instances {
		member, _ := cloud.InstanceMembership(instance)
		if instance.State.Name == "running" && instance.LaunchTime.After(newest[member.Group]) {
			newest[member.Group] = instance.LaunchTime
		}
	}
	return newest
}

// consultGroups asks Auto Scaling whether what does not work is meant to be in service at all.
func (p *pass) consultGroups(ctx context.Context) {
	byGroup := map[string][]*subject{}
	for _, s := range p.undecided() {
		if s.AutoScalingGroup != "" && (s.Hold != "" || !s.looksReady() && p.age(s) >= firstLook) {
			byGroup[s.AutoScalingGroup] = append(byGroup[s.AutoScalingGroup], s)
		}
	}
	groups, err := p.Collector.Account.Groups(ctx, slices.Collect(maps.Keys(byGroup)))
	if err != nil {
		p.cannotPlace(ctx, slices.Concat(slices.Collect(maps.Values(byGroup))...), err)
	}
	for _, group := range groups {
		subjects := byGroup[group.Name]
		states, err := p.lifecycleStates(ctx, group, subjects)
		if err != nil {
			p.cannotPlace(ctx, subjects, err)
			continue
		}
		for _, s := range subjects {
			if s.Kind == watch.Instance {
				p.applyLifecycle(s, states[s.InstanceID])
			} else if satisfied(group) {
				s.fate = departed
			}
		}
	}
}

func (p *pass) cannotPlace(ctx context.Context, subjects []*subject, err error) {
	p.Log.WarnContext(ctx, "Auto Scaling unreadable", "error", err)
	for _, s := range subjects {
		s.unknown = true
	}
}

func (p *pass) lifecycleStates(ctx context.Context, group resource.AutoScalingGroup, subjects []*subject) (map[string]string, error) {
	states := make(map[string]string, len(group.Instances))
	for _, instance := range group.Instances {
		states[instance.InstanceID] = instance.LifecycleState
	}
	unlisted := slices.ContainsFunc(subjects, func(s *subject) bool { return s.Kind == watch.Instance && states[s.InstanceID] == "" })
	if group.WarmPoolConfiguration == nil || !unlisted {
		return states, nil
	}
	pool, err := p.Collector.Account.WarmPool(ctx, group.Name)
	for _, instance := range pool {
		states[instance.InstanceID] = instance.LifecycleState
	}
	return states, err
}

func (p *pass) applyLifecycle(s *subject, state string) {
	var hold watch.Hold
	switch {
	case strings.Contains(state, "Terminat"), strings.Contains(state, "Standby"), strings.HasPrefix(state, "Detach"):
		s.fate = departed
		return
	case strings.HasPrefix(state, "Warmed:"):
		hold, s.filed = watch.WarmPool, nil
	case state == "Pending:Wait":
		hold = watch.LifecycleHook
	}
	switch {
	case s.Hold == watch.WarmPool && hold != watch.WarmPool:
		s.Since, s.SeenAt = p.start, p.start
	case s.Hold == watch.LifecycleHook && hold == "":
		s.ReleasedAt = p.start
	}
	s.Hold = hold
}

// satisfied reports whether a group has all the instances that it wants, so that a failed launch harms nobody.
func satisfied(group resource.AutoScalingGroup) bool {
	inService := 0
	for _, instance := range group.Instances {
		if instance.LifecycleState == "InService" {
			inService++
		}
	}
	return inService >= group.DesiredCapacity
}
