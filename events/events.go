// Package events holds sample AWS events and the scenarios that
// "joinwatch replay" runs.
package events

import "embed"

// Scenarios has one folder for each built-in scenario, under "scenarios". It is exported only because
// a file can be embedded only from its own folder; docs/scenarios.md describes the content, which may change.
//
//go:embed scenarios
var Scenarios embed.FS
