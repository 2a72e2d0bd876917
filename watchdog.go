package riffle

import (
	"context"
	"sync"
	"time"
)

// watchdog gives contexts one and the same timeout, with one timer for them all.
// A timer for each would wake the scheduler, at a tenth of the cost of a page.
type watchdog struct {
	timeout time.Duration

	mu sync.Mutex
	// watched is the head of a ring of the running contexts, oldest first.
	watched timedContext
	armed   bool
}

// timedContext is cancelled at its deadline. Its Err is then context.Canceled.
type timedContext struct {
	context.Context
	cancel         context.CancelFunc
	deadline       time.Time
	previous, next *timedContext
}

func (c *timedContext) Deadline() (time.Time, bool) { return c.deadline, true }

func newWatchdog(timeout time.Duration) *watchdog {
	w := &watchdog{timeout: timeout}
	w.watched.previous, w.watched.next = &w.watched, &w.watched
	return w
}

// limit returns parent with the timeout. Hand the result to release.
func (w *watchdog) limit(parent context.Context) *timedContext {
	c := &timedContext{Context: parent}
	if deadline, ok := parent.Deadline(); ok && time.Until(deadline) <= w.timeout {
		c.deadline = deadline
		return c
	}
	c.Context, c.cancel = context.WithCancel(parent)
	w.mu.Lock()
	defer w.mu.Unlock()
	c.deadline = time.Now().Add(w.timeout)
	c.previous, c.next = w.watched.previous, &w.watched
	c.previous.next, c.next.previous = c, c
	if !w.armed {
		w.armed = true
		time.AfterFunc(w.timeout, w.expire)
	}
	return c
}

func (w *watchdog) release(c *timedContext) {
	if c.cancel != nil {
		w.mu.Lock()
		c.unlink()
		w.mu.Unlock()
		c.cancel()
	}
}

func (c *timedContext) unlink() {
	c.previous.next, c.next.previous = c.next, c.previous
	c.previous, c.next = c, c
}

// expire cancels the overdue contexts, and comes back for the oldest that is left.
func (w *watchdog) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for oldest := w.watched.next; oldest != &w.watched; oldest = w.watched.next {
		if left := time.Until(oldest.deadline); left > 0 {
			time.AfterFunc(left, w.expire)
			return
		}
		oldest.unlink()
		oldest.cancel()
	}
	w.armed = false
}

// ended is ctx.Err, except that a deadline counts from the moment that it passes.
func ended(ctx context.Context) error {
	err := ctx.Err()
	if deadline, ok := ctx.Deadline(); ok && err == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return err
}
