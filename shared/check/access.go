package check

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/joinwatch/joinwatch/internal/deployment"
	"github.com/joinwatch/joinwatch/shared/internal/collect"
	"github.com/joinwatch/joinwatch/shared/internal/incident"
	"github.com/joinwatch/joinwatch/shared/internal/kube"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
	"github.com/joinwatch/joinwatch/shared/internal/rules"
	"github.com/joinwatch/joinwatch/shared/internal/watch"
)

const (
	// blindLimit is how many passes in a row must fail to read the Nodes before that is announced.
	blindLimit = 3
	// accessInterval is how often access is measured for doctor; gapInterval, while Kubernetes refuses a read.
	accessInterval = time.Hour
	gapInterval    = watch.SweepInterval - time.Minute
)

// noteBlindness opens the notice that the cluster cannot be seen, and resolves it when it can.
func (p *pass) noteBlindness(ctx context.Context) error {
	status := &p.status
	notice := p.openIncident(func(t *tracked) bool { return t.Kind == incident.Blind })
	if !p.view.blind() {
		status.BlindPasses, status.BlindSince, status.Problem, status.Remedy, status.Commands = 0, time.Time{}, "", "", nil
		if notice != nil {
			notice.Close(incident.Resolved, incident.Ended, p.Now())
		}
		return nil
	}
	why, fix := p.explainBlindness()
	p.Log.WarnContext(ctx, "cannot see the cluster", "reason", why)
	status.Problem, status.Remedy, status.Commands = why, fix.Summary, fix.Commands
	if p.view.creating {
		return nil
	}
	if status.BlindPasses++; status.BlindPasses == 1 {
		status.BlindSince = p.start
	}
	if status.BlindPasses < blindLimit || notice != nil {
		return nil
	}
	id, err := p.Store.NextIncidentID(ctx)
	if err != nil {
		return err
	}
	opened := incident.NewBlind(id, p.where(resource.Subject{}), why, fix, status.BlindSince, p.Now())
	p.incidents = append(p.incidents, &tracked{Incident: opened})
	return nil
}

func (p *pass) explainBlindness() (why string, fix rules.Fix) {
	why, remedy := collect.Explain(p.view.nodesErr)
	fix.Summary = sentence(remedy)
	class := kube.Classify(p.view.nodesErr)
	if class == kube.Unauthorized && p.CheckRole != "" {
		if mode := p.view.cluster.AccessConfig.AuthenticationMode; strings.HasPrefix(mode, "API") {
			fix.Summary = "Give joinwatch's role an access entry, and apply its read-only RBAC."
			fix.Commands = []string{deployment.AccessEntryCommand(p.cluster, p.Collector.Account.Region, p.CheckRole)}
		} else {
			fix.Summary = "Add the row below to mapRoles in aws-auth, and apply joinwatch's read-only RBAC."
			row := "cat <<'EOF'\n" + deployment.AWSAuthRow(p.CheckRole) + "EOF"
			fix.Commands = []string{row, "kubectl edit configmap aws-auth -n kube-system"}
		}
	}
	if class == kube.Unauthorized || class == kube.Forbidden {
		fix.Commands = append(fix.Commands, deployment.ApplyManifestCommand)
	}
	if fix.Summary == "" {
		fix.Summary = "Run joinwatch doctor to see what the check function can reach."
	}
	return sentence(why), fix
}

func sentence(text string) string {
	if text == "" {
		return ""
	}
	// What begins with an IAM action keeps its case.
	if word, _, _ := strings.Cut(text, " "); !strings.Contains(word, ":") {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return strings.TrimSuffix(text, ".") + "."
}

// measureAccess finds out what the function can reach, now and then, and never at the cost of a diagnosis.
func (p *pass) measureAccess(ctx context.Context) {
	access := &p.status.Access
	if p.view.blind() {
		class := kube.Classify(p.view.nodesErr)
		access.Reachable = class == kube.Unauthorized || class == kube.Forbidden
		access.MeasuredAt = time.Time{}
		return
	}
	access.Reachable = true
	age := p.start.Sub(access.MeasuredAt)
	diagnosing := slices.ContainsFunc(p.subjects, func(s *subject) bool { return s.sample != nil && !s.looksReady() })
	if diagnosing || age < gapInterval || age < accessInterval && len(access.Refused) == 0 {
		return
	}
	measured := p.reader.Access(ctx)
	if !measured.Reachable {
		return
	}
	*access = watch.Access{MeasuredAt: p.start, Reachable: true, Refused: measured.Refused}
	if err := p.measureSSM(ctx, access); err != nil {
		access.SSMProblem, _ = collect.Explain(err)
	}
}

func (p *pass) measureSSM(ctx context.Context, access *watch.Access) error {
	if p.Collector.Document == "" {
		access.SSMProblem = "SSM is turned off"
		return nil
	}
	instances, err := p.reader.Instances(ctx)
	if err != nil {
		return err
	}
	coverage, err := p.reader.SSMCoverage(ctx, instances)
	access.Instances, access.SSMOnline = coverage.Eligible, coverage.Online
	return err
}
