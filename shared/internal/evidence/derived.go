package evidence

// Derived is something that is costly to work out from evidence, and that several rules need.
type Derived[T any] struct{ compute func(*Evidence) T }

// Derive declares a Derived. Its function must be pure.
func Derive[T any](compute func(*Evidence) T) *Derived[T] { return &Derived[T]{compute} }

// Of returns the value for the evidence, computing it on first use. The evidence must not change
// afterwards, nor be shared between goroutines.
func (d *Derived[T]) Of(e *Evidence) T {
	if value, known := e.derived[d].(T); known {
		return value
	}
	value := d.compute(e)
	if e.derived == nil {
		e.derived = derivations{}
	}
	e.derived[d] = value
	return value
}
