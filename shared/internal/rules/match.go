package rules

import (
	"cmp"
	"slices"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
)

// Check returns the rule's findings, leaving out those that the logs show to have cleared.
func (rule *Rule) Check(e *evidence.Evidence) []Finding {
	var findings []Finding
	for _, sign := range rule.Signs {
		records := sign.find(e)
		if len(records) == 0 || (Sign{Any: sign.ClearedBy}).follows(e, records[len(records)-1]) {
			continue
		}
		finding := seen(cmp.Or(sign.Confidence, Confirmed), records...)
		if rule.Describe != nil {
			rule.Describe(e, &finding)
		}
		findings = append(findings, finding)
	}
	if rule.Inspect != nil {
		findings = append(findings, rule.Inspect(e)...)
	}
	if len(findings) == 0 {
		return nil
	}
	recovery := Sign{Any: rule.ClearedBy}
	return slices.DeleteFunc(findings, func(f Finding) bool { return f.Last != nil && recovery.follows(e, f.Last) })
}

// find returns the records that match, oldest first.
func (s Sign) find(e *evidence.Evidence) []*evidence.Record {
	var found []*evidence.Record
	count := 0
	for i := range e.Records {
		if r := &e.Records[i]; s.matches(r) {
			found = append(found, r)
			count += 1 + r.Repeats
		}
	}
	if count == 0 || count < s.AtLeast || len(s.Given) > 0 && (Sign{Any: s.Given}).first(e) == nil {
		return nil
	}
	return found
}

// matches tests one record, and so ignores Given, AtLeast and ClearedBy.
func (s Sign) matches(r *evidence.Record) bool {
	if !slices.ContainsFunc(s.Any, r.Has) || slices.ContainsFunc(s.Unless, r.Has) ||
		slices.ContainsFunc(s.All, func(phrase string) bool { return !r.Has(phrase) }) {
		return false
	}
	if len(s.Programs) > 0 && r.Program != evidence.UnknownProgram && !slices.Contains(s.Programs, r.Program) {
		return false
	}
	if len(s.Faults)+len(s.Targets) > 0 {
		failure := r.Fault()
		if len(s.Faults) > 0 && !failure.Is(s.Faults...) || len(s.Targets) > 0 && !failure.At(s.Targets...) {
			return false
		}
	}
	return (s.Where == nil || s.Where(r)) && !relaysWorkload(r)
}

func (s Sign) first(e *evidence.Evidence) *evidence.Record {
	if found := s.find(e); len(found) > 0 {
		return found[0]
	}
	return nil
}

func (s Sign) last(e *evidence.Evidence) *evidence.Record {
	if found := s.find(e); len(found) > 0 {
		return found[len(found)-1]
	}
	return nil
}

// follows reports whether the sign is known to come after the record.
func (s Sign) follows(e *evidence.Evidence, r *evidence.Record) bool {
	return slices.ContainsFunc(s.find(e), r.Before)
}

// findingsOf returns what a rule with only these signs would find.
func findingsOf(e *evidence.Evidence, signs []Sign) []Finding {
	return (&Rule{Signs: signs}).Check(e)
}

func anySeen(e *evidence.Evidence, signs ...[]Sign) bool {
	return slices.ContainsFunc(slices.Concat(signs...), func(s Sign) bool { return s.first(e) != nil })
}

// lasting proves a cause from the kubelet's failed calls as Rule.Signs does, except that one which
// had already registered must fail repeatedly, and not for want of memory: single calls fail
// whenever the control plane is updated.
func lasting(signs []Sign) func(*evidence.Evidence) []Finding {
	const repeatedly = 3
	return func(e *evidence.Evidence) []Finding {
		findings := findingsOf(e, signs)
		if len(findings) > 0 && logsShowPassed(e, Register) {
			strict := slices.Clone(signs)
			for i := range strict {
				strict[i].AtLeast = repeatedly
			}
			findings = findingsOf(e, strict)
		}
		return slices.DeleteFunc(findings, func(f Finding) bool { return thrashing(e, f.Last) })
	}
}

// unlessLive reads messages that every new node causes for a moment. A person who shows one has seen
// it last; a collector has the present state, which is the better witness.
func unlessLive(e *evidence.Evidence, signs ...Sign) []Finding {
	if e.Subject.Kind != "" {
		return nil
	}
	return findingsOf(e, signs)
}

// readingOnly returns the rule, changed to see only the records that scope picks.
func readingOnly(scope func(*evidence.Evidence) []evidence.Record, rule Rule) *Rule {
	scoped := rule
	scoped.Signs, scoped.Describe, scoped.Reads = nil, nil, slices.Concat(rule.Signs, rule.Reads)
	scoped.Inspect = func(e *evidence.Evidence) []Finding {
		view := *e
		view.Records = scope(e)
		return rule.Check(&view)
	}
	return &scoped
}
