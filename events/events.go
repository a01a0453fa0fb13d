// Package events holds sample AWS events and the scenarios that
// "joinwatch replay" runs.
package events

import "embed"

// Scenarios has one folder for each built-in scenario, under "scenarios".
//
//go:embed scenarios
var Scenarios embed.FS
