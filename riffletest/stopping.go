package riffletest

import (
	"context"
	"errors"
	"time"

	"github.com/riffle-db/riffle"
)

const (
	shortTimeout = 250 * time.Millisecond
	timeToStop   = time.Second
	pollInterval = 10 * time.Millisecond

	// slowRows sets the work of the slow query: several seconds, so that even a
	// statement that nothing stops comes to an end.
	slowRows = 350
	// The slow query's argument is the id of its first slow row.
	slowAtOnce, slowAfterOneRow, neverSlow = 1, 2, 99
)

// slowQuery keeps the engine computing. A sleep would not do: MySQL notices a
// closed connection during one.
func (f *fixture) slowQuery() string {
	return `SELECT t.id FROM {t} t WHERE t.id <= 4 AND CASE WHEN t.id < $1 THEN 1 ELSE (
		SELECT count(*) FROM {t} a CROSS JOIN {t} b CROSS JOIN {t} c` +
		f.where("b.id", "(a.id + b.id + c.id) % 7 = t.id") + ") END > 0 ORDER BY t.id"
}

// stall is a situation in which a slow page has to be stopped.
type stall struct {
	name string
	// handle is a key of handleKinds, or empty for a pool with room to spare.
	handle    string
	quickRuns int
	firstSlow int
}

var stalls = []stall{
	{name: "pool", firstSlow: slowAtOnce},
	{name: "saturated pool", handle: "pool of one", firstSlow: slowAtOnce},
	{name: "transaction", handle: "transaction", firstSlow: slowAtOnce},
	{name: "quick until now", quickRuns: 10, firstSlow: slowAtOnce},
	{name: "connection, after the first row", handle: "connection", firstSlow: slowAfterOneRow},
}

func testStopping(f *fixture) {
	for _, s := range stalls {
		f.isolated("timeout, "+s.name, func(f *fixture) {
			q := s.prepare(f, shortTimeout)
			deadline := time.Now().Add(shortTimeout)
			_, err := q.Page(f.Context(), riffle.Request{}, s.firstSlow)
			f.wantError("the slow page", err, riffle.ErrTimeout)
			f.wantError("the slow page", err, context.DeadlineExceeded)
			s.wantStopped(f, q, deadline)
		})
		f.isolated("cancel, "+s.name, func(f *fixture) {
			q := s.prepare(f, time.Minute)
			ctx, cancel := context.WithCancel(f.Context())
			defer cancel()
			failure := make(chan error, 1)
			go func() {
				_, err := q.Page(ctx, riffle.Request{}, s.firstSlow)
				failure <- err
			}()
			if !f.awaitRunning(true, time.Now().Add(5*time.Second)) {
				f.Fatal("the slow statement was never seen running")
			}
			cancel()
			cancelled := time.Now()
			f.wantError("the slow page", <-failure, context.Canceled)
			s.wantStopped(f, q, cancelled)
		})
	}
}

func (s stall) prepare(f *fixture, timeout time.Duration) *textQuery {
	f.exec(numbered(slowRows))
	h := f.connect(4).Handle
	if s.handle != "" {
		h = handleKinds[s.handle](f)
	}
	pager := f.pager(f.pool.Handle, riffle.WithLimits(riffle.Limits{Timeout: timeout}))
	var q *textQuery
	f.must(patiently(func() (err error) {
		q, err = f.tryPrepare(pager, f.slowQuery())
		return err
	}))
	q = q.On(h.Database)
	for range s.quickRuns {
		f.wantQuickPage(q)
	}
	return q
}

func (s stall) wantStopped(f *fixture, q *textQuery, since time.Time) {
	if late := time.Since(since); late > timeToStop {
		f.Errorf("the call returned %v late", late)
	}
	if !f.awaitRunning(false, since.Add(timeToStop)) {
		f.Errorf("the statement was still running after %v", timeToStop)
	}
	// A driver may close the connection, so only a pool has to serve again.
	if s.handle == "" || s.handle == "pool of one" {
		f.wantQuickPage(q)
	}
}

func (f *fixture) wantQuickPage(q *textQuery) {
	f.must(patiently(func() error {
		page, err := q.Page(f.Context(), riffle.Request{}, neverSlow)
		if err == nil {
			f.wantPage(page, "[1,2,3,4]")
		}
		return err
	}))
}

// patiently retries quick work that a busy machine pushed past shortTimeout.
func patiently(work func() error) (err error) {
	for range 5 {
		if err = work(); !errors.Is(err, riffle.ErrTimeout) {
			break
		}
	}
	return err
}

// awaitRunning reports whether the engine reaches the state by the deadline.
func (f *fixture) awaitRunning(state bool, deadline time.Time) bool {
	for f.target.Running(f.T, f.pool.Handle, f.sql("{t}")) != state {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pollInterval)
	}
	return true
}
