package evidence

import (
	"regexp"
	"strings"

	"github.com/joinwatch/joinwatch/shared/internal/lazy"
)

var (
	journalStart = lazy.Regexp(`^[A-Z][a-z]{2} +\d{1,2} \d\d:\d\d:\d\d(?:\.\d+)? \S+ \(?[\w.@/-]+\)?(?:\[\d+\])?: `)
	klogStart    = lazy.Regexp(`^[IWEF]\d{4} \d\d:\d\d:\d\d\.\d+ +\d+ \S+\.go:\d+\]`)
	datedStart   = lazy.Regexp(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S* +(?:\[[\w-]+\]|std(?:out|err) [FP] |- \w+\.py\[)`)
	logfmtStart  = lazy.Regexp(`^time="[^"]+" level=`)
)

// splitRunTogether parts messages whose line breaks were lost, as when a web page shows a log as prose.
func splitRunTogether(text string) []string {
	var parts []string
	start, seenHeader := 0, false
	for at := 0; at < len(text); at++ {
		if text[at] != ':' && text[at] != '}' {
			continue
		}
		next, isWrapper := nextMessageAt(text, at)
		// A program's own header comes once after its wrapper's.
		if next > start && (isWrapper || seenHeader) {
			parts, start, seenHeader = append(parts, text[start:next]), next, false
		}
		seenHeader = seenHeader || next >= 0 && !isWrapper
	}
	return append(parts, text[start:])
}

// nextMessageAt returns where a header starts, given a closing brace before it or the first colon
// of its time, or -1.
func nextMessageAt(text string, at int) (start int, isWrapper bool) {
	if text[at] == '}' {
		if rest := strings.TrimLeft(text[at+1:min(len(text), at+16)], " "); hasAnyPrefix(rest, `{"level"`, `{"log"`, `{"ts"`) {
			return at + strings.IndexByte(text[at:], '{'), true
		}
		return -1, false
	}
	if at < 7 || at+5 >= len(text) || text[at+3] != ':' || !isDigit(text[at-1]) || !isDigit(text[at+1]) {
		return -1, false
	}
	startsAt := func(before string, header func() *regexp.Regexp) bool {
		start = at - len(before)
		if start < 0 || strings.HasSuffix(text[:start], `"`) || strings.HasSuffix(text[:start], `\n`) {
			return false // one message quotes another
		}
		if isDigit(text[start]) != isDigit(before[0]) || text[at-3] != before[len(before)-3] {
			return false
		}
		return header().MatchString(text[start:min(len(text), start+140)])
	}
	switch {
	case startsAt("E0102 15", klogStart), startsAt(`time="2006-01-02T15`, logfmtStart):
		return start, false
	case startsAt("Jan 02 15", journalStart), startsAt("Jan 2 15", journalStart):
		return start, true
	case startsAt("2006-01-02T15", datedStart):
		return start, !strings.HasSuffix(text[:start], ": ")
	}
	return -1, false
}
