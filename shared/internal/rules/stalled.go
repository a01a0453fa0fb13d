package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
)

// How long an instance has before a missing Node counts as behaviour that agrees with a fault in
// its configuration. Windows and bare metal take minutes to get as far as the kubelet.
const (
	timeToRegister       = 90 * time.Second
	timeToRegisterSlowly = 5 * time.Minute
)

// preventsJoin is the finding for a setting that stops every join at the stage. It is confirmed
// once the instance has had its time and has no Node, which needs no log from the instance.
func preventsJoin(e *evidence.Evidence, stage Stage, detail string, facts Facts, proof ...Quotation) []Finding {
	if !Boot.Before(stage) && registeredThisBoot(e) {
		return nil
	}
	started := cmp.Or(e.Subject.StartedAt, e.Instance.Value.LaunchTime)
	waited, allowed := e.Subject.CollectedAt.Sub(started), timeToRegister
	if e.Instance.Value.Windows() || e.InstanceType.Value.BareMetal {
		allowed = timeToRegisterSlowly
	}
	if e.Subject.Kind != resource.SubjectInstance || e.Node.Presence != resource.Absent || takenAway(e.Instance.Value) ||
		started.IsZero() || waited < allowed || logsShowPassed(e, stage) {
		return configured(detail, facts, proof...)
	}
	absence := fmt.Sprintf("no Node for %s, %s after it started", e.Instance.Value.InstanceID, waited.Round(time.Second))
	return observed(detail, facts, append(slices.Clip(proof), cite(e.Node.Origin, absence))...)
}

// registeredThisBoot reports whether the instance has made a Node, even one that has fallen silent since. Its AMI and
// user data cannot have changed in the meantime.
func registeredThisBoot(e *evidence.Evidence) bool {
	launched := e.Instance.Value.LaunchTime
	return e.Node.Presence == resource.Present && !launched.IsZero() && e.Node.Value.Metadata.CreationTimestamp.After(launched)
}

// takenAway reports whether something else ended the instance, which deletes any Node that it had.
func takenAway(instance resource.Instance) bool {
	return instance.State.Name != "" && !instance.Live() && instance.StateReason.Code != "Client.InstanceInitiatedShutdown"
}

func logsShowPassed(e *evidence.Evidence, stage Stage) bool {
	return slices.ContainsFunc(Markers(e), func(m Marker) bool { return !m.Hint && !m.Passed.Before(stage) })
}
