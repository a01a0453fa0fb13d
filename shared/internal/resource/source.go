package resource

import (
	"bytes"
	"encoding/json"
	"time"
)

// Presence says what came of looking for a source.
type Presence string

// What came of looking. Only Present and Absent can prove that something is missing.
const (
	NotRead    Presence = ""           // nobody looked
	Partial    Presence = "partial"    // pasted, or read in part: true as far as it goes, and fields or items may be left out
	Present    Presence = "present"    // read whole by a collector
	Absent     Presence = "absent"     // looked, and it is not there
	Unreadable Presence = "unreadable" // looked, and could not tell
)

// Origin says where a source came from, or why it could not be read.
type Origin struct {
	Presence Presence
	File     string // the file that holds it, for quotations
	ReadAt   time.Time
	Reason   string // why it is unreadable
	Remedy   string // how to make it readable
}

// Source is one thing that was looked for, and what was found.
type Source[T any] struct {
	Origin
	Value T
}

// Found is a source that was read whole.
func Found[T any](value T) Source[T] {
	return Source[T]{Origin: Origin{Presence: Present}, Value: value}
}

// Missing is a source that was looked for and is not there.
func Missing[T any]() Source[T] {
	return Source[T]{Origin: Origin{Presence: Absent}}
}

// Failed is a source that could not be read.
func Failed[T any](reason, remedy string) Source[T] {
	return Source[T]{Origin: Origin{Presence: Unreadable, Reason: reason, Remedy: remedy}}
}

// Get returns the value when there is one, whole or not.
func (s Source[T]) Get() (T, bool) {
	return s.Value, s.Presence == Present || s.Presence == Partial
}

// Whole returns the value when it is known to be complete, so that what it lacks is truly
// missing. An absent source is complete, with the zero value.
func (s Source[T]) Whole() (T, bool) {
	return s.Value, s.Presence == Present || s.Presence == Absent
}

// UnmarshalJSON reads the short form that fixtures use: the value itself, the string "absent",
// or the string "unreadable".
func (s *Source[T]) UnmarshalJSON(data []byte) error {
	switch string(bytes.TrimSpace(data)) {
	case "null":
		*s = Source[T]{}
	case `"absent"`:
		*s = Missing[T]()
	case `"unreadable"`:
		*s = Failed[T]("could not be read", "")
	default:
		*s = Source[T]{Origin: Origin{Presence: Present}}
		return json.Unmarshal(data, &s.Value)
	}
	return nil
}
