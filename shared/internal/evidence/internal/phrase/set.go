package phrase

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	gram      = 8  // bytes hashed at once
	stride    = 4  // a scan hashes every fourth position, so a phrase is entered under four grams
	shortGram = 4  // phrases too brief for that are entered under their first bytes
	slotBits  = 17 // sparse enough that a thousand phrases fill 3% of the slots
	shortBits = 14
)

// Set is a fixed set of phrases. It hashes a few bytes of each in place of building an
// Aho-Corasick automaton, which for a thousand phrases takes longer than reading a typical paste.
type Set struct {
	ids    map[string]int // by each phrase as it was given
	folded [][]byte
	long   index
	short  index
	tiny   []int
}

// index finds the phrases that may hold a gram.
type index struct {
	slots      []int32 // one more than the place of the slot's first candidate
	candidates []candidate
}

type candidate struct {
	id, offset int
	next       int32
}

func (x *index) add(slot uint64, id, offset int) {
	x.candidates = append(x.candidates, candidate{id: id, offset: offset, next: x.slots[slot]})
	x.slots[slot] = int32(len(x.candidates)) //nolint:gosec // A catalogue has far fewer than 2^31 phrases.
}

func longSlot(text []byte) uint64 {
	return binary.LittleEndian.Uint64(text) * 0x9e3779b97f4a7c15 >> (64 - slotBits)
}

func shortSlot(text []byte) uint64 {
	return uint64(binary.LittleEndian.Uint32(text) * 0x9e3779b1 >> (32 - shortBits))
}

// NewSet indexes phrases. Those that fold alike share an ID; those that fold to nothing have none.
func NewSet(phrases []string) *Set {
	s := &Set{ids: make(map[string]int, len(phrases))}
	s.long.slots = make([]int32, 1<<slotBits)
	s.short.slots = make([]int32, 1<<shortBits)
	byFolded := make(map[string]int, len(phrases))
	for _, phrase := range phrases {
		folded := Fold(phrase)
		if folded == "" {
			continue
		}
		id, known := byFolded[folded]
		if !known {
			id = s.add([]byte(folded))
			byFolded[folded] = id
		}
		s.ids[phrase] = id
	}
	return s
}

func (s *Set) add(folded []byte) int {
	id := len(s.folded)
	s.folded = append(s.folded, folded)
	switch spare := len(folded) - (gram + stride - 1); {
	case spare >= 0:
		// The middle of a message is more distinctive than its "failed to" or its "not found".
		for offset := spare / 2; offset < spare/2+stride; offset++ {
			s.long.add(longSlot(folded[offset:]), id, offset)
		}
	case len(folded) >= shortGram:
		s.short.add(shortSlot(folded), id, 0)
	default:
		s.tiny = append(s.tiny, id)
	}
	return id
}

// ID returns the number under which Find reports a phrase of the set.
func (s *Set) ID(phrase string) (int, bool) {
	id, ok := s.ids[phrase]
	return id, ok
}

// Match is one occurrence of a phrase.
type Match struct {
	ID    int
	Start int // in the folded text
}

// Find appends the occurrences in folded text to matches, in order of position.
func (s *Set) Find(matches []Match, folded []byte) []Match {
	first := len(matches)
	long := (*[1 << slotBits]int32)(s.long.slots)
	for at := 0; at+gram <= len(folded); at += stride {
		if head := long[longSlot(folded[at:at+gram])]; head != 0 {
			matches = s.verify(matches, s.long.candidates, head, folded, at)
		}
	}
	short := (*[1 << shortBits]int32)(s.short.slots)
	for at := 0; at+shortGram <= len(folded); at++ {
		if head := short[shortSlot(folded[at:at+shortGram])]; head != 0 {
			matches = s.verify(matches, s.short.candidates, head, folded, at)
		}
	}
	for _, id := range s.tiny {
		matches = s.findTiny(matches, id, folded)
	}
	slices.SortFunc(matches[first:], func(a, b Match) int { return a.Start - b.Start })
	return matches
}

func (s *Set) verify(matches []Match, candidates []candidate, next int32, folded []byte, at int) []Match {
	for next != 0 {
		c := &candidates[next-1]
		if start := at - c.offset; start >= 0 && bytes.HasPrefix(folded[start:], s.folded[c.id]) {
			matches = append(matches, Match{ID: c.id, Start: start})
		}
		next = c.next
	}
	return matches
}

func (s *Set) findTiny(matches []Match, id int, folded []byte) []Match {
	for at := 0; ; at++ {
		skip := bytes.Index(folded[at:], s.folded[id])
		if skip < 0 {
			return matches
		}
		at += skip
		matches = append(matches, Match{ID: id, Start: at})
	}
}
