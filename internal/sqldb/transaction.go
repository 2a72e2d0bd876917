package sqldb

import (
	"context"
	"database/sql"
	"sync"

	"github.com/riffle-db/riffle/internal/sqlengine"
)

type beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

// Snapshot implements [sqlengine.Conn].
func (c *Conn) Snapshot(ctx context.Context, fn func(sqlengine.Conn) error) error {
	on, ok := c.on.(beginner)
	if !ok {
		return fn(c)
	}
	tx, err := on.BeginTx(ctx, &sql.TxOptions{Isolation: c.config.Isolation, ReadOnly: true})
	if err != nil {
		return err
	}
	snapshot := c.with(tx)
	if c.IsPool() {
		snapshot.unshared = new(unsharedList)
		defer c.share(ctx, snapshot.unshared)
	}
	defer tx.Rollback() //nolint:errcheck // it has only read
	return fn(snapshot)
}

// Transact implements [sqlengine.Conn].
func (c *Conn) Transact(ctx context.Context, fn func(sqlengine.Conn) error) error {
	on, ok := c.on.(beginner)
	if !ok {
		return sqlengine.ErrInTransaction
	}
	tx, err := on.BeginTx(ctx, &sql.TxOptions{Isolation: c.config.WriteIsolation})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // after a commit there is nothing to undo, and before it an error to report
	if err := fn(c.with(tx)); err != nil {
		return err
	}
	return tx.Commit()
}

// unsharedList holds the texts of statements by their keys.
type unsharedList struct {
	sync.Mutex
	texts map[string]string
}

func (l *unsharedList) add(key string, spell func(string) string) {
	if l == nil {
		return
	}
	l.Lock()
	defer l.Unlock()
	if l.texts == nil {
		l.texts = map[string]string{}
	}
	if len(l.texts) < keptStatements {
		l.texts[key] = spell(key)
	}
}

// share prepares on the pool what a snapshot had to prepare for itself, now that
// its connection is free. Statements that run only in snapshots are then kept too.
func (c *Conn) share(ctx context.Context, list *unsharedList) {
	for key, text := range list.texts {
		if stmt, err := c.pool.PrepareContext(ctx, text); err == nil { // the next snapshot can do without
			c.shared.add(key, stmt).release()
		}
	}
}
