package rules

var launchRules []*Rule

var bootRules []*Rule

var windowsRules []*Rule

var addonRules []*Rule

var cniRules, serviceRules, readyRules []*Rule
