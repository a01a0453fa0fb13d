package fake

import (
	"context"
	"sync"
	"time"
)

// Clock is a virtual clock. It moves only when told to, and never backwards.
type Clock struct {
	mu  sync.Mutex
	now time.Time
}

// NewClock returns a clock that stands at start.
func NewClock(start time.Time) *Clock { return &Clock{now: start} }

// Now returns the virtual time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// AdvanceTo moves the clock to t, unless it has passed t already.
func (c *Clock) AdvanceTo(t time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.After(c.now) {
		c.now = t
	}
}

// Sleep lets d of virtual time pass at once.
func (c *Clock) Sleep(ctx context.Context, d time.Duration) error {
	c.AdvanceTo(c.Now().Add(d))
	return ctx.Err()
}
