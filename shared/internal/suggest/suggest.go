// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Hint returns `; did you mean "x"?` to append to an error, or nothing when no candidate is near
// enough for the name to be a slip.
func Hint(name string, candidates []string) string {
	name = strings.ToLower(name)
	hint, nearest := "", max(2, len(name)/3)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); distance < nearest {
			hint, nearest = fmt.Sprintf("; did you mean %q?", candidate), distance
		}
	}
	return hint
}
