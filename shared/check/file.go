package check

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"reflect"
	"slices"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/shared/internal/cloud"
	"github.com/joinwatch/joinwatch/shared/internal/incident"
	"github.com/joinwatch/joinwatch/shared/internal/rules"
	"github.com/joinwatch/joinwatch/shared/internal/watch"
)

// tracked is an active incident, with what this pass does to it.
type tracked struct {
	incident.Incident
	stored incident.Incident
	// evidence is the sample that is to replace the incident's diagnosis.
	evidence *sample
	// heir is the incident to which members have moved.
	heir *tracked
}

// openIncident returns the oldest open incident that matches, or nil.
func (p *pass) openIncident(matches func(*tracked) bool) *tracked {
	for _, t := range p.incidents {
		if !t.State.Closed() && matches(t) {
			return t
		}
	}
	return nil
}

// files reports whether a verdict belongs in the incident. Nodes and add-ons that are both undetermined are two problems.
func (t *tracked) files(verdict *sample) bool {
	report := t.Report
	if t.evidence != nil {
		report = t.evidence.report
	}
	return t.Kind == incident.Failure && incident.CauseOf(report) == verdict.cause() &&
		(report.Cause != nil || (report.Stage == rules.Addon) == (verdict.report.Stage == rules.Addon))
}

// file puts each subject that has a verdict into the incident of its cause, and then advances every open incident.
func (p *pass) file(ctx context.Context) error {
	for _, s := range p.undecided() {
		if s.verdict == nil {
			continue
		}
		t, err := p.incidentFor(ctx, s)
		if err != nil {
			return err
		}
		if s.filed != nil && s.filed != t && !s.Folded {
			s.filed.heir = t
		}
		s.filed, s.Folded = t, false
		t.offer(s.verdict)
	}
	p.foldAddons()

	groups := p.groupStates()
	for _, t := range p.incidents {
		if !t.State.Closed() && t.Kind != incident.Blind {
			p.advance(ctx, t, groups)
		}
	}
	return p.noteBlindness(ctx)
}

func (p *pass) incidentFor(ctx context.Context, s *subject) (*tracked, error) {
	kind, matches := incident.Failure, func(t *tracked) bool { return t.files(s.verdict) }
	if s.Old() {
		kind, matches = incident.Digest, func(t *tracked) bool { return t.Kind == incident.Digest }
	}
	if t := p.openIncident(matches); t != nil {
		return t, nil
	}
	if t := p.upgradable(s); t != nil {
		t.evidence = s.verdict
		return t, nil
	}
	id, err := p.Store.NextIncidentID(ctx)
	if err != nil {
		return nil, err
	}
	t := &tracked{Incident: incident.New(id, kind, p.where(s.verdict.report.Subject)), evidence: s.verdict}
	p.incidents = append(p.incidents, t)
	return t, nil
}

// upgradable returns the incident that should take on a subject's new cause in place, if there is one: the subject's
// own when all its members follow, or the undetermined one of its group when no member has reason to stay.
func (p *pass) upgradable(s *subject) *tracked {
	t := s.filed
	if t == nil || s.Folded {
		t = p.incidentOfSignature(s)
	}
	if t == nil || s.Old() || t.evidence != nil && t.evidence.cause() != t.Cause || t != s.filed && t.Cause != incident.Undetermined {
		return nil
	}
	members := slices.DeleteFunc(p.undecided(), func(member *subject) bool { return member.filed != t || member.Folded })
	explained := map[string]bool{s.Group: true}
	for _, member := range members {
		if member.verdict != nil && member.verdict.cause() == s.verdict.cause() {
			explained[member.Group] = true
		}
	}
	for _, member := range members {
		follows := member.verdict != nil && member.verdict.cause() == s.verdict.cause()
		silent := t.Cause == incident.Undetermined && explained[member.Group] && (member.verdict == nil || member.verdict.report.Cause == nil)
		if !follows && !silent {
			return nil
		}
	}
	for _, member := range members {
		if member.verdict != nil && member.verdict.report.Cause == nil {
			member.verdict = nil
		}
	}
	return t
}

// offer keeps a sample for the incident if it says more than what the incident has.
func (t *tracked) offer(found *sample) {
	report, stored := t.Report, t.Report.Subject.Kind != ""
	if t.evidence != nil {
		report, stored = t.evidence.report, t.evidence.bundle != nil
	}
	if found.bundle != nil && (!stored || incident.Stronger(found.report, report) || !incident.Stronger(report, found.report) && len(found.report.Unread) < len(report.Unread)) {
		t.evidence = found
	}
}

func (p *pass) advance(ctx context.Context, t *tracked, groups map[string]incident.GroupState) {
	if t.evidence != nil {
		t.Explain(t.evidence.report, p.keepBundle(ctx, t))
	}
	seen := incident.Observation{Groups: groups}
	seen.Incomplete = len(t.Addons) > 0 && p.view.addonsErr != nil
	for _, s := range p.subjects {
		member := incident.Member{
			InstanceID: s.InstanceID, Group: s.Group, AutoScalingGroup: s.AutoScalingGroup, Signature: s.signature,
			Addon: s.Addon, Since: s.Since,
		}
		switch {
		case s.filed != t || s.fate == departed:
		case s.Folded:
			seen.FoldedAddons = append(seen.FoldedAddons, s.Addon)
		case s.fate == working:
			seen.Recovered = append(seen.Recovered, member)
		default:
			member.Essential = s.Kind == watch.Addon && essential(s, t.Report)
			if s.looksReady() && s.verdict == nil {
				member.Signature = "" // it may be recovering
			}
			seen.Members = append(seen.Members, member)
		}
	}
	aboutNodes := len(t.Groups) > 0 || slices.ContainsFunc(seen.Members, func(m incident.Member) bool { return m.Addon == "" })
	seen.Incomplete = seen.Incomplete || aboutNodes && (p.view.blind() || p.view.instancesErr != nil || p.view.instances == nil)

	if t.heir != nil && len(seen.Members) == 0 {
		t.MergedInto, t.Failing = t.heir.ID, 0
		t.Close(incident.Merged, incident.CauseChanged, p.Now())
		return
	}
	t.Advance(seen, p.Now())
	if t.Kind == incident.Digest && t.State.Closed() {
		for _, s := range p.undecided() {
			if s.filed == t {
				s.fate = departed
			}
		}
	}
}

// keepBundle returns the address of the stored evidence. An alert without one is better than none.
func (p *pass) keepBundle(ctx context.Context, t *tracked) string {
	b := t.evidence.bundle
	if b == nil {
		return ""
	}
	about := cmp.Or(b.Subject.InstanceID, b.Subject.Addon, string(b.Subject.Kind))
	name := path.Join(p.cluster, t.ID, p.start.UTC().Format("20060102T150405Z")+"-"+about+".tar.gz")
	var archive bytes.Buffer
	err := b.WriteArchive(&archive)
	address := ""
	if err == nil {
		saving, cancel := context.WithTimeout(ctx, writeReserve/2)
		defer cancel()
		address, err = p.Bucket.Put(saving, name, archive.Bytes())
	}
	if err != nil {
		p.Log.ErrorContext(ctx, "bundle not stored", "incident", t.ID, "error", err)
	}
	return address
}

func (p *pass) groupStates() map[string]incident.GroupState {
	watched := map[string]*subject{}
	for _, s := range p.subjects {
		watched[s.InstanceID] = s
	}
	states := map[string]incident.GroupState{}
	for id, instance := range p.view.instances {
		member, _ := cloud.InstanceMembership(instance)
		group, since := member.Group, instance.LaunchTime
		s := watched[id]
		if s != nil {
			group, since = s.Group, s.Since
		}
		if !instance.Live() || s != nil && (s.fate == departed || s.Hold == watch.WarmPool || s.Kind != watch.Instance) {
			continue
		}
		_, _, looksReady := p.view.nodeOf(instance)
		failing := s != nil && s.fate == undecided && s.filed != nil
		awaited := s != nil && s.fate == undecided || s == nil && !p.view.lastListing.IsZero() && since.After(p.view.lastListing)
		state := states[group]
		state.Add(since, looksReady && !failing, awaited && !failing)
		states[group] = state
	}
	return states
}

// saveIncidents writes the open incidents first, so that none is merged into one that a crash has lost.
func (p *pass) saveIncidents(ctx context.Context) error {
	for _, closed := range []bool{false, true} {
		for _, t := range p.incidents {
			if t.State.Closed() != closed || reflect.DeepEqual(t.Incident, t.stored) {
				continue
			}
			if err := p.Store.SaveIncident(ctx, t.Incident); err != nil {
				return err
			}
			if t.Revision == t.stored.Revision {
				continue
			}
			p.Log.InfoContext(ctx, "incident "+string(t.Reason), "incident", t.ID, "state", t.State, "cause", t.Cause,
				"severity", t.Severity, "failing", t.Failing, "bundle", t.Bundle)
			if t.Reason == incident.Opened && t.Kind == incident.Failure {
				p.Metrics.Duration(deployment.TimeToAlert, t.OpenedAt.Sub(t.Since))
			}
		}
	}
	return nil
}
