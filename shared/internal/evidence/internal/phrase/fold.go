// Package phrase finds many phrases at once in text that quoting, wrapping and pasting have changed.
//
// It hashes a few bytes of each phrase, and does not use an Aho-Corasick library: the set is built
// at every start, and building an automaton for a thousand phrases takes longer than reading a
// typical paste. FuzzFind holds it to a plain search.
package phrase

import (
	"slices"
	"strings"
)

// folding maps a byte to its folded form, or to zero when it is dropped.
var folding = func() (table [256]byte) {
	for b := byte('!'); b <= '~'; b++ {
		switch {
		case 'A' <= b && b <= 'Z':
			table[b] = b + 'a' - 'A'
		case strings.IndexByte("\"'`\\", b) < 0:
			table[b] = b
		}
	}
	return table
}()

// AppendFolded appends text in lower case, less white space, quotes, backslashes and whatever is
// not printable ASCII.
func AppendFolded[Text string | []byte](folded []byte, text Text) []byte {
	end := len(folded)
	folded = slices.Grow(folded, len(text))[:end+len(text)]
	for i := range len(text) {
		b := folding[text[i]]
		folded[end] = b
		end += (int(b) + 0xff) >> 8 // one unless b is zero: a branch here would mispredict at every word
	}
	return folded[:end]
}

// Fold is AppendFolded for a string.
func Fold(text string) string {
	return string(AppendFolded(make([]byte, 0, 128), text))
}
