package rules

var launchRules []*Rule

var bootRules []*Rule

var windowsRules []*Rule

var addonRules []*Rule
