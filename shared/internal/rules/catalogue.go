package rules

import (
	"slices"
	"sync"
)

// Catalogue lists every cause, by stage. Within a stage, the order settles ties between findings.
func Catalogue() []*Rule {
	all := slices.Concat(launchRules, bootRules, networkRules, authRules, registerRules, runtimeRules,
		cniRules, windowsRules, serviceRules, readyRules, addonRules)
	slices.SortStableFunc(all, func(a, b *Rule) int { return a.Stage.rung() - b.Stage.rung() })
	return all
}

// Phrases lists what the log scan must look for: a line that holds none of them cannot change a diagnosis.
// Callers share the list and must not change it.
func Phrases() []string { return scanPhrases() }

var scanPhrases = sync.OnceValue(func() []string {
	var phrases []string
	for _, rule := range slices.Concat(Catalogue(), Symptoms()) {
		phrases = append(phrases, rule.ClearedBy...)
		for _, sign := range slices.Concat(rule.Signs, rule.Reads) {
			phrases = append(append(phrases, sign.Any...), sign.Given...)
		}
	}
	for _, marker := range markers {
		phrases = append(phrases, marker.sign.Any...)
	}
	slices.Sort(phrases)
	return slices.Clip(slices.Compact(phrases))
})

const troubleshootingGuide = "https://docs.aws.amazon.com/eks/latest/userguide/troubleshooting.html"
