package riffle

import (
	"context"
	"errors"
	"time"
)

// abandonAfter is how long a batch that is no longer wanted may take to finish.
// Cancelling it costs the connection, and with that an in-memory database.
const abandonAfter = 250 * time.Millisecond

// readAhead is a batch that is being read on another goroutine, which owns the
// walker until done is closed.
type readAhead[T any] struct {
	walker *walker[T]
	cancel context.CancelFunc
	done   chan struct{}

	batch    *Batch[T]
	err      error
	panicked any
}

var errScanExited = errors.New("the scan function ended its goroutine")

func (w *walker[T]) readAhead(ctx context.Context) *readAhead[T] {
	ctx, cancel := context.WithCancel(ctx)
	r := &readAhead[T]{walker: w, cancel: cancel, done: make(chan struct{}), err: errScanExited}
	go func() {
		defer close(r.done)
		defer cancel()
		defer func() { r.panicked = recover() }()
		r.batch, r.err = w.next(ctx)
	}()
	return r
}

// await returns the batch. A panic of the scan function goes on from here.
func (r *readAhead[T]) await(ctx context.Context) (*Batch[T], error) {
	<-r.done
	switch {
	case r.panicked != nil:
		panic(r.panicked)
	case errors.Is(r.err, ErrTimeout):
		// The loop body may have had the pool's last connection, or a lock.
		return r.walker.next(ctx)
	case r.err == nil && ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return r.batch, r.err
}

// abandon returns once the goroutine, if there is one, has finished.
func (r *readAhead[T]) abandon() {
	if r != nil {
		defer time.AfterFunc(abandonAfter, r.cancel).Stop()
		<-r.done
	}
}
