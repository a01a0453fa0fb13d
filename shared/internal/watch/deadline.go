package watch

import (
	"strings"
	"time"
	"unicode"

	"github.com/joinwatch/joinwatch/shared/config"
)

// addonDeadline outlasts the rollout of an add-on and the draining of a node, during which EKS calls it degraded.
const addonDeadline = 10 * time.Minute

// Deadline returns when a watch that has not closed becomes an incident, whether or not its cause is known.
func (w *Watch) Deadline(cfg *config.Config) time.Time {
	if w.Kind == Addon {
		return w.Since.Add(addonDeadline)
	}
	usual := cfg.Deadlines.Default
	if slowToBoot(w.Launch.Type) {
		usual = max(usual, cfg.Deadlines.Accelerated)
	}
	if w.Launch.Windows {
		usual = max(usual, cfg.Deadlines.Windows)
	}
	start := w.Since
	if w.ReleasedAt.After(start) {
		start = w.ReleasedAt
	}
	return start.Add(cfg.Deadline(w.Cluster, w.Group, usual))
}

// slowToBoot recognises metal sizes, and accelerated series by the letters before their generation.
func slowToBoot(instanceType string) bool {
	family, size, _ := strings.Cut(instanceType, ".")
	if strings.HasPrefix(size, "metal") {
		return true
	}
	if generation := strings.IndexFunc(family, unicode.IsDigit); generation > 0 {
		switch family[:generation] {
		case "p", "g", "gr", "inf", "trn", "dl", "f", "vt":
			return true
		}
	}
	return false
}
