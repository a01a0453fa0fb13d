package rules

import (
	"slices"
	"sync"
)

// Catalogue lists every cause, by stage. Callers share the list and must not change it.
func Catalogue() []*Rule { return catalogue() }

// Within a stage, the order of these lists and of the rules in each settles ties: the exact reason
// comes before what wraps it.
var catalogue = sync.OnceValue(func() []*Rule {
	all := slices.Concat(
		launchResourceRules, launchLimitRules, launchFallbackRules,
		machineRules, nodeadmRules, bootstrapShRules, kubeletStartRules, lookupRules, bottlerocketRules, userScriptRules,
		vpcRules, connectionRules, nodeTrafficRules,
		credentialRules, mappingRules,
		registerRules,
		hostRuntimeRules, imageRules,
		cniIdentityRules, cniCallRules, eniConfigRules, cniStartupRules, podSubnetRules, interfaceRules, cniHealthRules, cniPresenceRules,
		windowsRules, windowsNetworkRules,
		kubeProxyRules, serviceRules,
		conditionRules, taintRules, incompleteNodeRules,
		addonApplyRules, addonIdentityRules, coreDNSRules, addonServiceRules, addonSchedulingRules, addonPodRules,
	)
	slices.SortStableFunc(all, func(a, b *Rule) int { return a.Stage.rung() - b.Stage.rung() })
	return slices.Clip(all)
})

// NodeBlameFor says how far failing nodes can account for a cause. An unknown ID gives NodesBlameless.
func NodeBlameFor(id ID) NodeBlame {
	for _, rule := range Catalogue() {
		if rule.ID == id {
			return rule.NodeBlame
		}
	}
	return NodesBlameless
}

// Phrases lists what the log scan must look for: a line that holds none of them cannot change a diagnosis.
// Callers share the list and must not change it.
func Phrases() []string { return scanPhrases() }

var scanPhrases = sync.OnceValue(func() []string {
	var phrases []string
	for _, rule := range slices.Concat(Catalogue(), Symptoms()) {
		phrases = append(phrases, rule.ClearedBy...)
		for _, sign := range slices.Concat(rule.Signs, rule.Reads) {
			phrases = append(phrases, slices.Concat(sign.Any, sign.Given, sign.ClearedBy)...)
		}
	}
	for _, marker := range markers {
		phrases = append(phrases, marker.sign.Any...)
	}
	slices.Sort(phrases)
	return slices.Clip(slices.Compact(phrases))
})

const troubleshootingGuide = "https://docs.aws.amazon.com/eks/latest/userguide/troubleshooting.html"
