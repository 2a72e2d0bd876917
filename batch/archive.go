package batch

import (
	"context"
	"errors"
	"slices"

	"github.com/riffle-db/riffle/internal/engine"
	"github.com/riffle-db/riffle/internal/sqlengine"
)

// archive moves rows within one database, each batch in one transaction.
type archive struct{ *destination }

func (Archive) assignments() string { return "" }

func (a Archive) prepare(ctx context.Context, r *runner) (operation, error) {
	d, err := newDestination(ctx, r.walker, a)
	if err != nil {
		return nil, err
	}
	if d.remote {
		return &transfer{archive{d}, r}, nil
	}
	return &archive{d}, nil
}

func (a *archive) about() string { return "moved to " + a.Schema + "." + a.Table }

func (*archive) needsRecord() bool { return false }

func (a *archive) setUp(ctx context.Context) error {
	if a.create == "" {
		return nil
	}
	to := a.Session(ctx)
	if _, err := to.Exec(a.create); err != nil {
		if fields, _ := a.Dialect.Fields(to, a.Home); len(fields) == 0 { // or else another run got there first
			return err
		}
	}
	return a.check(a.source.Session(ctx), to)
}

func (*archive) finish(context.Context, *record) error { return nil }

func (a *archive) tables() []*sqlengine.Located {
	return []*sqlengine.Located{a.source.Located, a.Located}
}

// errUneven undoes a batch that is worth another try.
var errUneven = errors.New("the rows changed during the batch")

// errSwallowed undoes a batch of which a trigger, a rule or a policy has dropped a row.
func (a *archive) errSwallowed(put, deleted int64) error {
	return engine.Errorf(ErrRefused, "%s took %d rows where %s gave up %d, so the batch is undone; look at their triggers and rules", a.Table, put, a.source.Table, deleted)
}

// moves returns the statements that move the rows which meet a condition.
func (a *archive) moves(condition string) []string {
	bulk, columns := a.Dialect.Bulk(), a.sourceColumns()
	remove := deleteWhere(a.source.Located, condition)
	if bulk.DeletesInWith {
		return []string{"WITH riffle_gone AS (" + remove + " RETURNING " + columns + "), riffle_put AS (" + a.insert(bulk.Copy) + "SELECT * FROM riffle_gone RETURNING 1) " +
			"SELECT (SELECT count(*) FROM riffle_put), (SELECT count(*) FROM riffle_gone)"}
	}
	return []string{a.insert(bulk.Copy) + "SELECT " + columns + " FROM " + a.source.Written.String() + " WHERE " + condition + bulk.Lock, remove}
}

// move returns how many rows it put and how many it deleted.
func (a *archive) move(s sqlengine.Session, c *sqlengine.Composer, condition string) (put, deleted int64, err error) {
	moves := a.moves(condition)
	if len(moves) == 1 {
		err = c.Query(s, moves[0], sqlengine.EachRow([]any{&put, &deleted}, nil))
	} else if put, err = c.Exec(s, moves[0]); err == nil {
		deleted, err = c.Exec(s, moves[1])
	}
	return put, deleted, err
}

// keysAtOnce is few enough for every engine to look each one up.
func (a *archive) keysAtOnce() int { return min(500, a.Dialect.Bulk().Params) }

func (a *archive) apply(s sqlengine.Session, run sqlengine.Run, _ *record) (rows int64, err error) {
	switch {
	case run.First == nil:
		return 0, nil
	case a.source.Steady || a.Dialect.Bulk().DeletesInWith:
		rows, err = a.moveRun(s, run)
	default:
		rows, err = a.moveKeys(s, run)
	}
	if err != nil {
		return 0, err
	}
	return rows, a.recheck(s, s)
}

// moveRun states the condition twice. The rows that it copied are locked, so they
// still meet it, and equal counts show that no other row has come to.
func (a *archive) moveRun(s sqlengine.Session, run sqlengine.Run) (int64, error) {
	c := a.source.Compose(a.source.Args...)
	within, err := a.source.Within(c, run)
	if err != nil {
		return 0, err
	}
	put, deleted, err := a.move(s, c, within)
	switch {
	case err != nil || put == deleted:
		return deleted, err
	case put < deleted && a.Dialect.Bulk().Lock != "" && !a.Dialect.Bulk().DeletesInWith:
		return 0, errUneven
	}
	return 0, a.errSwallowed(put, deleted)
}

// moveKeys tests the condition only once, since it may give another answer each time.
func (a *archive) moveKeys(s sqlengine.Session, run sqlengine.Run) (int64, error) {
	var keys [][]byte
	err := a.source.Lock(s, run, nil, func(key []byte, _ []sqlengine.Value) error {
		keys = append(keys, slices.Clone(key))
		return nil
	})
	if err != nil {
		return 0, err
	}
	for some := range slices.Chunk(keys, a.keysAtOnce()) {
		c := a.source.Compose()
		among, err := a.source.Among(c, some, a.source.Located)
		if err != nil {
			return 0, err
		}
		if put, deleted, err := a.move(s, c, among); err != nil {
			return 0, err
		} else if put != deleted || put != int64(len(some)) {
			return 0, a.errSwallowed(put, deleted)
		}
	}
	return int64(len(keys)), nil
}

func (a *archive) statements(run sqlengine.Run) (statements []string, err error) {
	if a.create != "" {
		statements = append(statements, a.create)
	}
	c := a.source.Compose(a.source.Args...)
	condition, err := a.source.Within(c, run)
	if !a.source.Steady && !a.Dialect.Bulk().DeletesInWith {
		lock, _ := c.Finish(a.source.Locking(condition, nil))
		statements, condition = append(statements, lock), theKeys
	}
	for _, template := range a.moves(condition) {
		text, _ := c.Finish(template)
		statements = append(statements, text)
	}
	return statements, err
}

// theKeys stands in a preview for the condition that only a run can spell.
const theKeys = "/* the keys that were locked */"
