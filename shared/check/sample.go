package check

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/bundle"
	"github.com/joinwatch/joinwatch/shared/internal/cloud"
	"github.com/joinwatch/joinwatch/shared/internal/collect"
	"github.com/joinwatch/joinwatch/shared/internal/diagnosis"
	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/incident"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
	"github.com/joinwatch/joinwatch/shared/internal/rules"
	"github.com/joinwatch/joinwatch/shared/internal/watch"
)

const (
	samplesPerSignature = 3
	samplesPerPass      = 10
	// ssmWait is how long a pass waits for node logs. The next harvests those that come later.
	ssmWait = 12 * time.Second
	// readyFor gives the faults that show only after Ready the time to show.
	readyFor = 30 * time.Second
	// longestRest bounds the time between two samples of what is already known to fail.
	longestRest = 10 * time.Minute
)

// sample is the evidence collected about one subject, and its diagnosis.
type sample struct {
	bundle *bundle.Bundle // nil when there was no time to collect any
	report diagnosis.Report
	// pending is set when the node's logs are still on their way.
	pending bool
	// repeated is set when an earlier pass found the same cause, and retaken when one sampled at the same stage.
	repeated, retaken bool
}

func (s *sample) cause() rules.ID { return incident.CauseOf(s.report) }

// proven reports whether the sample is enough to speak before the deadline.
func (s *sample) proven() bool {
	cause := s.report.Cause
	return cause != nil && cause.Confidence == rules.Confirmed && (!cause.Transient || s.repeated)
}

// sample collects and diagnoses a few subjects of each signature.
func (p *pass) sample(ctx context.Context) {
	chosen := p.choose()
	if len(chosen) == 0 {
		return
	}
	peers := p.peers()
	requests := make([]collect.Request, len(chosen))
	for i, s := range chosen {
		requests[i] = request(s, peers[s.Group])
	}
	for i, result := range p.reader.Bundles(ctx, requests, ssmWait) {
		s := chosen[i]
		s.sample = &sample{
			bundle:  result.Bundle,
			report:  diagnosis.Diagnose(evidence.FromBundle(result.Bundle, rules.Phrases())),
			pending: result.PendingCommandID != "",
			retaken: s.SampledStage == s.reached && p.start.Sub(s.SampledAt) < longestRest,
		}
		s.SampledAt, s.SampledStage, s.Command = p.start, s.reached, result.PendingCommandID
		p.noteSuspect(s)
		p.Log.DebugContext(ctx, "sampled", "watch", s.ID, "verdict", s.sample.report.Verdict, "cause", s.sample.cause())
	}
}

func (p *pass) noteSuspect(s *subject) {
	switch cause := s.sample.cause(); {
	case cause == s.Suspect:
		s.sample.repeated = p.start.Sub(s.SuspectSince) >= secondLook
	case cause != incident.Undetermined:
		s.Suspect, s.SuspectSince = cause, p.start
	case !s.sample.pending:
		s.Suspect, s.SuspectSince = "", time.Time{}
	}
}

func request(s *subject, peer *resource.Instance) collect.Request {
	r := collect.Request{
		Kind: resource.SubjectInstance, Instance: s.instance, Peer: peer, StartedAt: s.Since,
		Group: s.Group, AutoScalingGroup: s.AutoScalingGroup, Addon: s.Addon, Logs: true, CommandID: s.Command,
	}
	switch {
	case s.Kind == watch.Addon:
		r.Kind = resource.SubjectAddon
	case s.Kind == watch.FailedLaunch:
		r.Kind, r.Logs = resource.SubjectLaunch, false
	case s.looksReady():
		// Only its own logs show whether kube-proxy works on a Windows node: it has no pod.
		r.Logs = s.Launch.Windows || s.failedWhileReady()
	}
	return r
}

// failedWhileReady reports whether the subject's incident is about nodes that looked as ready as it does.
func (s *subject) failedWhileReady() bool {
	return s.looksReady() && s.filed != nil && slices.Contains(s.filed.Signatures, s.signature)
}

// ripe reports whether evidence about a subject would mean something yet.
func (p *pass) ripe(s *subject) bool {
	switch {
	case s.fate != undecided || s.Hold == watch.WarmPool:
		return false
	case s.looksReady():
		return p.start.Sub(s.readySince) >= readyFor && p.podsKnown(s)
	case p.view.creating:
		return false
	case s.Kind == watch.Addon:
		return unhealthy(s.addon) && (!lacksOnlyPods(s.addon) || p.age(s) >= rolloutGrace)
	case s.Kind == watch.FailedLaunch:
		return p.age(s) >= firstLook && (!s.unknown || p.overdue(s, 0))
	case p.view.blind() && !p.recent(s):
		return false
	default:
		// An instance that cannot be placed may be warming, or gone.
		return p.overdue(s, 0) || p.age(s) >= firstSample && !s.unknown && !s.Old()
	}
}

// cohorts groups the ripe subjects by signature, in a fixed order.
func (p *pass) cohorts() [][]*subject {
	bySignature := map[string][]*subject{}
	for _, s := range p.subjects {
		if p.ripe(s) {
			bySignature[s.signature] = append(bySignature[s.signature], s)
		}
	}
	var cohorts [][]*subject
	for _, signature := range slices.Sorted(maps.Keys(bySignature)) {
		cohorts = append(cohorts, bySignature[signature])
	}
	return cohorts
}

// choose deals out the samples of a pass: one to each signature, least recently sampled first, before any has two.
func (p *pass) choose() []*subject {
	type claim struct {
		subjects    []*subject
		lastSampled time.Time
		unfinished  bool
	}
	disputed := map[*tracked]bool{}
	for _, s := range p.undecided() {
		disputed[s.filed] = disputed[s.filed] || s.filed != nil && !s.Folded && s.hasLead()
	}
	var claims []claim
	for _, cohort := range p.cohorts() {
		var last time.Time
		for _, s := range cohort {
			if s.SampledStage == s.reached && s.SampledAt.After(last) {
				last = s.SampledAt
			}
		}
		slices.SortStableFunc(cohort, sampleFirst)
		if n := p.samplesWanted(cohort, last, disputed); n > 0 {
			claims = append(claims, claim{cohort[:min(n, len(cohort))], last, cohort[0].hasLead() && p.start.Sub(last) < 2*firstLook && cohort[0].filed == nil})
		}
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		return cmp.Or(trueFirst(a.unfinished, b.unfinished), a.lastSampled.Compare(b.lastSampled))
	})
	var chosen []*subject
	for round := range samplesPerSignature {
		for _, c := range claims {
			if round < len(c.subjects) && len(chosen) < samplesPerPass {
				chosen = append(chosen, c.subjects[round])
			}
		}
	}
	return chosen
}

// samplesWanted spaces out the samples of a signature whose failure is known, or can never be, as that grows old.
func (p *pass) samplesWanted(cohort []*subject, lastSampled time.Time, disputed map[*tracked]bool) int {
	rest := longestRest
	for _, s := range cohort {
		waiting := s.filed == nil && (s.Kind == watch.Addon || p.view.blind() || s.Hold != "")
		if s.Command != "" || disputed[s.filed] || s.filed == nil && !waiting || s.looksReady() && !s.failedWhileReady() {
			return samplesPerSignature
		}
		if waiting && (s.SampledAt.IsZero() && p.age(s) < 2*firstSample || s.hasLead() && s.SuspectSince.Equal(s.SampledAt)) {
			return samplesPerSignature
		}
		rest = min(rest, p.age(s)/5)
	}
	if p.start.Sub(lastSampled) >= rest {
		return 1
	}
	return 0
}

// hasLead reports whether the last sample of a subject left something to follow up.
func (s *subject) hasLead() bool {
	return s.Command != "" || s.Suspect != "" && (s.filed == nil || s.filed.Kind == incident.Failure && s.filed.Cause != s.Suspect)
}

func sampleFirst(a, b *subject) int {
	return cmp.Or(
		trueFirst(a.hasLead(), b.hasLead()),
		trueFirst(a.filed == nil, b.filed == nil),
		a.SampledAt.Compare(b.SampledAt),
		a.Since.Compare(b.Since),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// peers returns the newest instance of each group that is known to work, to compare the failing ones with.
func (p *pass) peers() map[string]*resource.Instance {
	inQuestion := map[string]bool{}
	for _, s := range p.undecided() {
		inQuestion[s.InstanceID] = true
	}
	peers := map[string]*resource.Instance{}
	for id, instance := range p.view.instances {
		if _, _, works := p.view.nodeOf(instance); !works || inQuestion[id] || !instance.Live() {
			continue
		}
		member, _ := cloud.InstanceMembership(instance)
		peer := peers[member.Group]
		if peer == nil || cmp.Or(instance.LaunchTime.Compare(peer.LaunchTime), cmp.Compare(id, peer.InstanceID)) > 0 {
			peers[member.Group] = &instance
		}
	}
	return peers
}
