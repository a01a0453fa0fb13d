package phrase_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/joinwatch/joinwatch/shared/internal/evidence/internal/phrase"
)

func TestFold(t *testing.T) {
	if got, want := phrase.Fold("Node \\\"a-1\\\"\tnot\u00a0“Found”…\x00"), "nodea-1notfound"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzFind holds the set to a plain search, for phrases of every length at every alignment.
func FuzzFind(f *testing.F) {
	const text = "dial tcp 10.0.0.1:443: i/o timeout; dial tcp: i/o timeout"
	for length := range 20 {
		for start := range 5 {
			f.Add(text[start:], text[start:start+length]+"|"+text[len(text)-length:]+"|Dial  TCP|absent from the text")
		}
	}
	f.Fuzz(func(t *testing.T, text, list string) {
		phrases, folded := strings.Split(list, "|"), phrase.Fold(text)
		set := phrase.NewSet(phrases)
		matches := set.Find(nil, []byte(folded))
		if !slices.IsSortedFunc(matches, func(a, b phrase.Match) int { return a.Start - b.Start }) {
			t.Errorf("%v is out of order", matches)
		}
		for _, p := range phrases {
			id, known := set.ID(p)
			var got, want []int
			for _, match := range matches {
				if known && match.ID == id {
					got = append(got, match.Start)
				}
			}
			for at := range len(folded) {
				if needle := phrase.Fold(p); needle != "" && strings.HasPrefix(folded[at:], needle) {
					want = append(want, at)
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%q in %q: got %v, want %v", p, folded, got, want)
			}
		}
	})
}
