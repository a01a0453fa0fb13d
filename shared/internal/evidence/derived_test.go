package evidence

import "testing"

func TestDerivedIsComputedOnceForEachEvidence(t *testing.T) {
	calls := 0
	count := Derive(func(e *Evidence) int { calls++; return len(e.Records) })
	empty, one := &Evidence{}, &Evidence{Records: make([]Record, 1)}
	for range 2 {
		if count.Of(empty) != 0 || count.Of(one) != 1 {
			t.Fatal("the value belongs to other evidence")
		}
	}
	if calls != 2 {
		t.Errorf("computed %d times, want 2", calls)
	}
}
