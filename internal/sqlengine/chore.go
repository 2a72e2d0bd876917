package sqlengine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/riffle-db/riffle/internal/engine"
)

// foldChore implements [engine.Chore].
type foldChore struct {
	home Home
	name string
	// ix is kept from run to run, which never overlap.
	ix *pageIndex
}

func (c *foldChore) Name() string { return c.home.Schema + "." + c.name }

var errMayNotFold = errors.New("this process is not the one to fold")

func (c *foldChore) Run(ctx context.Context, db engine.Database) (bool, error) {
	own := db.(interface{ self() *Database }).self()
	f := new(folding)
	pool, err := own.conn.Background(ctx)
	if pool == nil && err == nil {
		return false, engine.ErrChoreOver
	} else if err == nil {
		s := Session{ctx, NewDatabase(own.engine, pool)}
		if err = c.fold(s, f); errors.Is(err, errRestamped) {
			c.ix = nil
			err = c.fold(s, f)
		}
	}
	if err == nil {
		return f.changed, nil
	}
	// Neither database/sql nor pgx exports the error of a closed pool.
	if c.ix = nil; strings.Contains(err.Error(), "database is closed") || strings.Contains(err.Error(), "closed pool") {
		return false, engine.ErrChoreOver
	}
	return false, err
}

func (c *foldChore) fold(s Session, f *folding) (err error) {
	if c.ix == nil {
		if c.ix, err = c.open(s); err != nil {
			return err
		}
	}
	f.pageIndex = c.ix
	if writable, err := f.dialect.Writable(s, &f.Layout); err != nil || !writable {
		return errors.Join(err, errMayNotFold)
	}
	if err := f.stamp.check(s); err != nil {
		return err
	}
	// A replica need not be read-only, and a write there would break its replication.
	if state, err := f.readHead(s); err != nil || f.dialect.Elsewhere(state.head.Seal, f.seal) {
		return errors.Join(err, errMayNotFold)
	}
	return f.run(s)
}

// open names the table with its schema, since any session of the pool may be asked.
func (c *foldChore) open(s Session) (*pageIndex, error) {
	dialect, err := s.db.engine.Dialect(s)
	if err != nil {
		return nil, err
	}
	l := Layout{Home: c.home, traits: dialect.Traits()}
	if l.Written, err = l.traits.Tokenize(l.Qualified(), 1); err != nil {
		return nil, err
	}
	names, err := indexNames(s, dialect, l.Home, false)
	if err == nil && !slices.Contains(names, c.name) {
		return nil, engine.ErrChoreOver
	} else if err != nil {
		return nil, err
	}
	return openIndex(s, dialect, l.Home, c.name)
}
