package mysql

import (
	"context"
	"crypto/rand"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/riffle-db/riffle/internal/sqldb"
	"github.com/riffle-db/riffle/internal/sqlengine"
)

const (
	// A statement that last ran within quickRun is next run under quickLimit.
	quickRun   = 100 * time.Millisecond
	quickLimit = 600 * time.Millisecond

	// killWait is how long a caller waits for its statement to be killed, and
	// killPatience how long the attempt goes on.
	killWait     = 500 * time.Millisecond
	killPatience = time.Minute
	// arrival is how long a statement that has been sent may take to show up.
	arrival = 200 * time.Millisecond
)

// runner sees to it that a statement ends soon after its context does. The driver
// only closes its socket, which the server does not notice, and database/sql does
// not say which connection a prepared statement ran on. So:
//
//   - a statement known to be quick stays prepared, under a server-side limit of
//     less than a second, and needs no killing;
//   - any other, and a quick one that met its limit, is run under a unique tag by
//     which it can be found in the process list and killed.
type runner struct {
	mu sync.Mutex
	// abandoned holds the tags still to be killed, and when each was given up.
	abandoned map[string]time.Time
}

func (r *runner) run(ctx context.Context, c *sqldb.Conn, stmt *sqlengine.Statement, args []any, read func(sqlengine.Rows) error) error {
	if stmt.Quick.Load() {
		start := time.Now()
		err := c.Prepared(ctx, stmt.Text, withQuickLimit, args, read)
		if time.Since(start) > quickLimit/2 || ctx.Err() != nil {
			stmt.Quick.Store(false)
		}
		number, _ := errorCode(err)
		if number != errMySQLTimeout && number != errMariaDBTimeout && (err != nil || !mayBeCutShort(start, quickLimit)) {
			return err
		}
	}
	return r.runTagged(ctx, c, stmt, args, read)
}

// mayBeCutShort reports that a statement lasted as long as its limit. The server
// reports no error if that interrupts a function such as SLEEP in the last row.
func mayBeCutShort(start time.Time, limit time.Duration) bool {
	return limit > 0 && time.Since(start) >= limit.Truncate(time.Millisecond)
}

func withQuickLimit(text string) string { return withLimit(text, quickLimit) }

// withLimit fills in a statement's time limit. Zero is none.
func withLimit(text string, limit time.Duration) string {
	return strings.Replace(text, timeLimit, strconv.FormatInt(limit.Milliseconds(), 10), 1)
}

func (r *runner) runTagged(ctx context.Context, c *sqldb.Conn, stmt *sqlengine.Statement, args []any, read func(sqlengine.Rows) error) error {
	tag := "/* riffle " + rand.Text() + " */"
	isPage, abandoned := strings.Contains(stmt.Text, timeLimit), false
	err := c.Pin(ctx, func(c *sqldb.Conn) error {
		// When retries hold every connection, they have to do the killing themselves.
		r.killAbandoned(ctx, c)

		// The server's own limit holds even if this process dies.
		var limit time.Duration
		if deadline, ok := ctx.Deadline(); ok {
			limit = min(max(time.Until(deadline), 0), 30*24*time.Hour) + 50*time.Millisecond
		}
		start := time.Now()
		sent := ctx.Err() == nil
		run := c.Once
		if len(args) == 0 && !isPage {
			run = c.Direct // its values need not be binary
		}
		err := run(ctx, tag+withLimit(stmt.Text, limit), args, read)
		if err == nil && isPage && mayBeCutShort(start, limit) {
			err = context.DeadlineExceeded
		}
		if abandoned = sent && err != nil && ctx.Err() != nil; abandoned {
			r.abandon(tag)
		}
		stmt.Quick.Store(err == nil && stmt.Reused && isPage && time.Since(start) < quickRun)
		return err
	})
	if abandoned {
		c.ReleaseIfBroken(context.WithoutCancel(ctx))
		r.awaitKill(context.WithoutCancel(ctx), c.Pool(), tag)
	}
	return err
}

func (r *runner) abandon(tag string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.abandoned == nil {
		r.abandoned = map[string]time.Time{}
	}
	r.abandoned[tag] = time.Now()
}

// awaitKill waits a little for the kill, so that a program that exits on its
// return leaves nothing running.
func (r *runner) awaitKill(ctx context.Context, pool *sqldb.Conn, tag string) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer r.forget(tag)
		ctx, cancel := context.WithTimeout(ctx, killPatience)
		defer cancel()
		for pause := 10 * time.Millisecond; ctx.Err() == nil; pause *= 2 {
			r.killAbandoned(ctx, pool)
			if _, pending := r.pending()[tag]; !pending {
				return
			}
			time.Sleep(pause)
		}
	}()
	select {
	case <-done:
	case <-time.After(killWait):
	}
}

func (r *runner) pending() map[string]time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.abandoned)
}

func (r *runner) forget(tag string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.abandoned, tag)
}

// killAbandoned kills the abandoned statements that it finds. A user may always
// see and kill its own. What it fails to kill stays pending.
func (r *runner) killAbandoned(ctx context.Context, c *sqldb.Conn) {
	for tag, since := range r.pending() {
		overdue := time.Since(since) > arrival
		var id uint64
		err := c.Direct(ctx, "SELECT ID FROM information_schema.PROCESSLIST WHERE INFO LIKE '"+tag+"%'", nil, func(rows sqlengine.Rows) error {
			if !rows.Next() {
				return nil
			}
			return rows.Scan([]any{&id})
		})
		if err == nil && id != 0 {
			_, err = c.Exec(ctx, "KILL QUERY "+strconv.FormatUint(id, 10))
		}
		if err == nil && (id != 0 || overdue) {
			r.forget(tag)
		}
	}
}
