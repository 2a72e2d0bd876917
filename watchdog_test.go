package riffle

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchdogEndsEachContextAtItsOwnDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatchdog(10 * time.Second)
		start := time.Now()
		wantEnd := func(ctx context.Context, after time.Duration) {
			t.Helper()
			<-ctx.Done()
			if deadline, _ := ctx.Deadline(); time.Since(start) != after || !deadline.Equal(time.Now()) {
				t.Errorf("ended after %v with a deadline at %v, want %v", time.Since(start), deadline.Sub(start), after)
			}
		}
		released := w.limit(t.Context())
		time.Sleep(time.Second)
		first := w.limit(t.Context())
		time.Sleep(time.Second)
		second := w.limit(t.Context())
		sooner, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		w.release(released)

		wantEnd(w.limit(sooner), 3*time.Second)
		wantEnd(first, 11*time.Second)
		w.release(first)
		wantEnd(second, 12*time.Second)
		time.Sleep(time.Minute)
		wantEnd(w.limit(t.Context()), 82*time.Second)
	})
}
