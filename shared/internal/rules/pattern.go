package rules

import (
	"cmp"
	"regexp"

	"github.com/joinwatch/joinwatch/shared/internal/evidence"
	"github.com/joinwatch/joinwatch/shared/internal/lazy"
)

// lazyPattern is a regular expression that is compiled on first use, to keep start-up short.
type lazyPattern func() *regexp.Regexp

func pattern(expression string) lazyPattern { return lazy.Regexp(expression) }

// find returns the first group of the first match that is not empty, or else the whole match.
func (p lazyPattern) find(text string) string {
	match := p().FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	return cmp.Or(cmp.Or(match[1:]...), match[0])
}

func (p lazyPattern) matches(text string) bool { return p().MatchString(text) }

// inFolded matches a pattern that is written for evidence.Fold's text, which wrapping cannot change.
func (p lazyPattern) inFolded(r *evidence.Record) bool { return p.matches(evidence.Fold(r.Text)) }
