// Package lazy defers the compiling of regular expressions. joinwatch declares hundreds and one run meets few of
// them, so compiling all at start-up would slow every command and every cold start.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles expression on its first call, and panics if it is malformed.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
