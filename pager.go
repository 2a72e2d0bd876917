package riffle

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/riffle-db/riffle/internal/cursor"
	"github.com/riffle-db/riffle/internal/engine"
)

// Database is a pool, connection or transaction of one engine. The engine
// packages make them: postgres.FromDB, mysql.FromDB, sqlite.FromDB and
// pgxriffle.From.
type Database interface {
	engine.Database
}

// Pool is a [Database] over a [database/sql.DB]. Pass what its methods return to
// [Query.On], [Pager.On] or [New].
type Pool interface {
	Database
	// Tx returns the Database for a transaction of this pool.
	Tx(tx *sql.Tx) Database
	// Conn returns the Database for a connection of this pool.
	Conn(conn *sql.Conn) Database
}

// Pager holds what the queries on one database share: cursor keys, limits and
// a bounded cache of plans. It is safe for concurrent use if its [Database] is.
type Pager struct {
	db      Database
	limits  Limits
	cursors *cursor.Codec
	plans   *planCache
}

// Limits bound the work that one request can cause. A zero field takes its
// default. Input past a limit fails with [ErrLimit]; nothing is clamped.
type Limits struct {
	// PageSize is the size of a page whose request gives none. Default 20.
	PageSize int
	// MaxPageSize is the largest size that a request may give. Default 1,000.
	MaxPageSize int
	// Timeout is the time allowed for one page. Default 30 seconds.
	Timeout time.Duration
	// CursorAge is how long a cursor is accepted. Default 24 hours.
	CursorAge time.Duration
	// CursorLength is the longest cursor, in bytes. Default 16 KiB.
	CursorLength int
	// StatementLength is the longest statement, in bytes. Default 1 MiB.
	StatementLength int
	// Nesting is the deepest nesting of brackets in a statement. Default 200.
	Nesting int
	// Plans is how many statements the plan cache remembers. Default 512.
	Plans int
}

// Option configures a [Pager].
type Option func(*settings)

type settings struct {
	keys   [][]byte
	limits Limits
}

// WithKey sets the secret that encrypts and authenticates cursors: 32 bytes or
// more, the same in every process that serves them. Cursors made with an older
// secret are accepted too, which lets you rotate keys.
func WithKey(secret []byte, older ...[]byte) Option {
	return func(s *settings) { s.keys = slices.Concat([][]byte{secret}, older) }
}

// WithLimits replaces the default limits.
func WithLimits(limits Limits) Option {
	return func(s *settings) { s.limits = limits }
}

// New returns a Pager for db. It needs [WithKey], and does not touch the database.
func New(db Database, options ...Option) (*Pager, error) {
	var s settings
	for _, option := range options {
		option(&s)
	}
	if db == nil {
		return nil, engine.Errorf(ErrConfig, "the database is nil")
	}
	if len(s.keys) == 0 {
		return nil, engine.Errorf(ErrConfig, "no cursor key; pass riffle.WithKey a secret of %d bytes or more", cursor.MinSecret)
	}
	limits, err := s.limits.withDefaults()
	if err != nil {
		return nil, err
	}
	cursors, err := cursor.NewCodec(s.keys, limits.CursorAge, limits.CursorLength)
	if err != nil {
		return nil, err
	}
	plans, err := newPlanCache(limits.Plans)
	if err != nil {
		return nil, err
	}
	return &Pager{db: db, limits: limits, cursors: cursors, plans: plans}, nil
}

// On returns a Pager that runs on db, usually a transaction, and shares this
// one's keys, limits and plans. db must lead to the same database.
func (p *Pager) On(db Database) *Pager {
	other := *p
	other.db = db
	return &other
}

// largestPageSize keeps arithmetic on sizes clear of overflow.
const largestPageSize = 1 << 30

func (l Limits) withDefaults() (Limits, error) {
	if min(l.PageSize, l.MaxPageSize, l.CursorLength, l.StatementLength, l.Nesting, l.Plans) < 0 || min(l.Timeout, l.CursorAge) < 0 {
		return l, engine.Errorf(ErrConfig, "a limit is negative in %+v", l)
	}
	l.MaxPageSize = min(cmp.Or(l.MaxPageSize, 1000), largestPageSize)
	l.PageSize = cmp.Or(l.PageSize, min(20, l.MaxPageSize))
	l.Timeout = cmp.Or(l.Timeout, 30*time.Second)
	l.CursorAge = cmp.Or(l.CursorAge, 24*time.Hour)
	l.CursorLength = cmp.Or(l.CursorLength, 16<<10)
	l.StatementLength = cmp.Or(l.StatementLength, 1<<20)
	l.Nesting = cmp.Or(l.Nesting, 200)
	l.Plans = cmp.Or(l.Plans, 512)
	if l.PageSize > l.MaxPageSize {
		return l, engine.Errorf(ErrConfig, "PageSize %d is above MaxPageSize %d", l.PageSize, l.MaxPageSize)
	}
	return l, nil
}

// explainFailure tells the caller's cancellation from the page's own time limit.
// Drivers report either as whatever error broke their read.
func (p *Pager) explainFailure(caller, limited context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ended(caller) != nil:
		if errors.Is(err, ended(caller)) {
			return err
		}
		return engine.Errorf(ended(caller), "%w", err)
	case ended(limited) != nil:
		return engine.Errorf(ErrTimeout, "the limit is %v: %w", p.limits.Timeout, context.DeadlineExceeded)
	}
	return err
}

// ended is ctx.Err, but does not wait for the deadline's timer to fire.
func ended(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}
