// Package simulation holds only tests. From a seed they draw a story of
// launches and a run of bad luck (lost, late and repeated events, throttled
// calls, outages, crashes), play it through the real handlers, and check what
// was announced against what really happened.
//
//	go test ./shared/internal/replay/simulation -run TestSeeds -seeds 10000
//	go test ./shared/internal/replay/simulation -run TestSeeds -seed 1234 -v
package simulation
