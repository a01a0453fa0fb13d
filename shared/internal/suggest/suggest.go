// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns the candidate nearest to name, if any is near enough to be a slip.
func Closest(name string, candidates []string) (string, bool) {
	name = strings.ToLower(name)
	best, bestDistance := "", max(2, len(name)/3)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best, best != ""
}

// Hint returns `; did you mean "x"?` to append to an error, or nothing.
func Hint(name string, candidates []string) string {
	if closest, ok := Closest(name, candidates); ok {
		return fmt.Sprintf("; did you mean %q?", closest)
	}
	return ""
}
