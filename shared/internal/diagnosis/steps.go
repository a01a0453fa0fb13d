package diagnosis

import (
	"slices"
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/resource"
	"github.com/joinwatch/joinwatch/shared/internal/rules"
)

// searchSteps says what to look at when there are only symptoms, or not even those.
func searchSteps(e *evidence.Evidence, stage rules.Stage, symptoms []Finding, known rules.Facts) []string {
	var steps []string
	for _, wanted := range []rules.Stage{stage, ""} {
		for _, symptom := range symptoms {
			if symptom.Stage == wanted {
				steps = append(steps, symptom.Fix.Summary+" Run: "+strings.Join(symptom.Fix.Commands, "; "))
			}
		}
		if len(steps) > 0 {
			break
		}
	}
	switch {
	case e.Subject.Kind == resource.SubjectTemplate:
		steps = append(steps, "No fault was found, but too little was readable to say that a node would join.")
	case len(steps) == 0:
		steps = append(steps, whereToLook(stage))
	}
	for _, unread := range e.Unread {
		if step := "Make " + unread.Source + " readable: " + unread.Remedy; unread.Remedy != "" && !slices.ContainsFunc(steps, endsWith(unread.Remedy)) {
			steps = append(steps, step)
		}
	}
	if e.Subject.Kind == "" {
		steps = append(steps, checkStep(known))
	}
	return steps
}

func endsWith(suffix string) func(string) bool {
	return func(s string) bool { return strings.HasSuffix(s, suffix) }
}

func whereToLook(stage rules.Stage) string {
	switch stage {
	case rules.Launch:
		return "Read the group's scaling activities: aws autoscaling describe-scaling-activities --max-items 5"
	case rules.Boot:
		return "Read the console output, /var/log/cloud-init-output.log and the journal of nodeadm and the kubelet."
	case rules.Network, rules.Auth, rules.Register:
		return "Read the kubelet's log from its start: journalctl -u kubelet --no-pager"
	case rules.Runtime, rules.CNI:
		return "Read the events of the node's CNI pod, and /var/log/aws-routed-eni/ipamd.log on the node."
	case rules.Services, rules.Ready:
		return "Read the Node's conditions and taints, and the log of its kube-proxy pod."
	case rules.Addon:
		return "Read the add-on's health issues, and the events and logs of its pods."
	}
	return "Nothing here shows how far the node got. Add the console output, the kubelet's journal and ipamd.log, or the EKS log collector's archive."
}

// narrowingSteps lists, for a broad cause, the narrower ones that the configuration could show.
func narrowingSteps(e *evidence.Evidence, cause *candidate, known rules.Facts) []string {
	if e.Subject.Kind != "" && len(e.Unread) == 0 || slices.ContainsFunc(cause.Proof, func(q rules.Quotation) bool { return q.Line == 0 }) {
		return nil // it has been read, and showed none
	}
	var narrower []string
	for _, rule := range rules.Catalogue() {
		if rule.Inspect != nil && slices.Contains(rule.Refines, cause.rule.ID) {
			narrower = append(narrower, string(rule.ID))
		}
	}
	if len(narrower) < 2 {
		return nil
	}
	steps := []string{"The configuration may narrow this down to one of these (joinwatch explain ID): " + strings.Join(narrower, ", ") + "."}
	if e.Subject.Kind == "" {
		steps = append(steps, checkStep(cause.Facts.Or(known)))
	}
	return steps
}

func checkStep(f rules.Facts) string {
	return "Read the live configuration: " + rules.CheckCommand(f)
}
