package lazy

import "testing"

func TestRegexpCompilesOnce(t *testing.T) {
	digits := Regexp(`\d+`)
	first := digits()
	if got := first.FindString("pid 42"); got != "42" {
		t.Errorf("found %q, want 42", got)
	}
	if digits() != first {
		t.Error("the second call compiled the expression again")
	}
}

func TestRegexpWaitsForFirstUse(t *testing.T) {
	malformed := Regexp(`(`)
	defer func() {
		if recover() == nil {
			t.Error("a malformed expression did not panic when used")
		}
	}()
	malformed()
}
