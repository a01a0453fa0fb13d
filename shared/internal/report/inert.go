// Package report prints a diagnosis for people and machines. Logs, tags and names are untrusted,
// so all of them pass through this package's Line, which leaves nothing for a terminal to act on.
package report

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line makes untrusted text safe to show on one line. White space becomes a space, and control
// characters, direction overrides and invalid bytes become U+FFFD.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case isActive(r):
			return utf8.RuneError
		}
		return r
	}, text)
}

// Lines is Line for text that is meant to have several, such as a command with a manifest.
func Lines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Line(line)
	}
	return strings.Join(lines, "\n")
}

// Clip shortens text to at most limit characters, ending it with an ellipsis when it does.
func Clip(text string, limit int) string {
	count, cut := 0, 0
	for offset := range text {
		if count == limit-1 {
			cut = offset
		}
		if count++; count > limit {
			return text[:cut] + "…"
		}
	}
	return text
}

// ClipMiddle is Clip for an error message, which starts with who failed and ends with why.
func ClipMiddle(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	start := len(text)
	for range limit / 2 {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	return Clip(text, limit-limit/2) + text[start:]
}

func isActive(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == 0xFFFE || r == 0xFFFF
}
