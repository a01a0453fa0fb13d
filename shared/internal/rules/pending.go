package rules

var launchRules []*Rule

var bootRules []*Rule

var windowsRules []*Rule

var addonRules []*Rule

var networkRules []*Rule

var authRules []*Rule

var registerRules []*Rule

var runtimeRules []*Rule

var cniRules, serviceRules, readyRules []*Rule
