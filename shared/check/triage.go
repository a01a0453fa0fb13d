package check

import (
	"context"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/kube"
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
	for _, s := range p.subjects {
		if s.Kind != watch.Addon {
			p.triageInstance(s)
		}
	}
	p.consultGroups(ctx)
	p.triageFailedLaunches()
	p.readAddons(ctx)
	p.triageAddons()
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
	case listed && !instance.Live() && s.Hold == watch.LifecycleHook && s.filed == nil:
		// It never entered service: the hook abandoned it, unless the group turns out to have no need of it.
		s.Kind, s.Hold, s.ReleasedAt = watch.FailedLaunch, "", p.start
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
		s.reached, s.unknown = rules.Launch, s.unknown || p.view.instancesErr != nil
		expired := p.age(s) > failedLaunchLifetime && !p.start.Before(s.Deadline(p.Config).Add(watch.SweepInterval))
		if expired || newestRunning[s.Group].After(s.Since) {
			s.fate = departed
		}
	}
}

// newestRunning returns, for each group, when it last launched an instance into service.
func (p *pass) newestRunning() map[string]time.Time {
	watched := p.byInstance()
	newest := map[string]time.Time{}
	for id, instance := range p.view.instances {
		group, s := groupOf(instance, watched[id]), watched[id]
		held := s != nil && (s.Hold != "" || s.entering || s.unknown)
		if instance.State.Name == "running" && !held && instance.LaunchTime.After(newest[group]) {
			newest[group] = instance.LaunchTime
		}
	}
	return newest
}
