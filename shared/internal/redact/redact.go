// Package redact removes secrets from text before it is stored or sent.
//
// It keeps the name of a secret and the words around it, because rules read error messages such as
// "failed to get token: i/o timeout", and it keeps the number of lines, because proofs cite them.
// A secret that has neither a telling name nor a known form gets through.
package redact

import (
	"math/bits"
	"strings"
	"sync"

	"github.com/joinwatch/joinwatch/shared/internal/lazy"
)

// Mask stands where a secret was.
const Mask = "REDACTED"

var (
	secretWithin = lazy.Regexp(`^` + secretVariable + `$`)
	secretNamed  = lazy.Regexp(`(?i)(?:` + secretWords + `)$`)
)

// Text returns text with keys, tokens, passwords, private keys, proxy credentials and webhook addresses masked.
func Text(text string) string {
	// Most fields of a listing are identifiers and states, in which no pattern has a hint.
	if len(text) < fullKeyLine && hinted(text) == 0 && !strings.Contains(text, "-----") {
		return text
	}
	var out strings.Builder
	out.Grow(len(text))
	var key privateKey
	var next nextLine
	for line := range strings.Lines(text) {
		content := strings.TrimRight(line, "\r\n")
		out.WriteString(maskLine(next.mask(key.mask(content))))
		out.WriteString(line[len(content):])
	}
	return out.String()
}

// Value returns the value of a named setting, such as an environment variable or a tag, with secrets masked.
func Value(name, value string) string {
	if holdsSecret(name, value) {
		return Mask
	}
	return Text(value)
}

func holdsSecret(name, value string) bool {
	return hinted(name) != 0 &&
		(secretNamed().MatchString(name) && !harmless(name+"=", value) || secretWithin().MatchString(name) && !aboutASecret(name+"=", value))
}

func maskLine(line string) string {
	for candidates := hinted(line); candidates != 0; candidates &= candidates - 1 {
		line = patterns[bits.TrailingZeros64(candidates)].mask(line)
	}
	return line
}

type hint struct {
	text    string
	pattern int
}

// hintsByInitial files each hint under both cases of its first letter.
var hintsByInitial = sync.OnceValue(func() *[256][]hint {
	var index [256][]hint
	for i, p := range patterns {
		for _, text := range p.hints {
			index[text[0]] = append(index[text[0]], hint{text, i})
			index[strings.ToUpper(text)[0]] = index[text[0]]
		}
	}
	return &index
})

// hinted returns, in one pass, a bit for each pattern that has a hint in text.
func hinted(text string) (candidates uint64) {
	const lowerCase = 0x20
	index := hintsByInitial()
	for i := range len(text) {
		for _, h := range index[text[i]] {
			end := i + len(h.text)
			if end <= len(text) && text[i+1]|lowerCase == h.text[1]|lowerCase && strings.EqualFold(text[i:end], h.text) {
				candidates |= 1 << h.pattern
			}
		}
	}
	return candidates
}

func (p pattern) mask(line string) string {
	var out strings.Builder
	copied := 0
	for from := 0; from < len(line); {
		match := p.expression().FindStringSubmatchIndex(line[from:])
		if match == nil {
			break
		}
		last := len(match) - 2
		for match[last] < 0 {
			last -= 2
		}
		start, end := from+match[last], from+match[last+1]
		if p.spare != nil && p.spare(line[from+match[2]:start], line[start:end]) {
			// What was spared may hold the next secret: `no token: password=x`.
			from = start
			continue
		}
		out.WriteString(line[copied:start])
		out.WriteString(Mask)
		copied, from = end, end
	}
	return out.String() + line[copied:]
}
