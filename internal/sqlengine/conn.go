// Package sqlengine is the one path from a SELECT to a page on SQL engines:
//
//	text -> clauses -> scope (names resolved) -> order (keys, made unique) -> draft -> rows
//
// What differs between engines is behind [Dialect], and what differs between
// drivers is behind [Conn].
package sqlengine

import (
	"context"
	"crypto/rand"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"sync/atomic"

	"github.com/riffle-db/riffle/internal/engine"
)

// Conn runs statements through one driver.
type Conn interface {
	// Query calls read with the result, and closes it. It may call read again
	// if it has to run the statement again.
	Query(ctx context.Context, stmt *Statement, args []any, read func(Rows) error) error

	// Snapshot calls fn with a Conn whose reads all see one state.
	Snapshot(ctx context.Context, fn func(Conn) error) error
}

// Statement is SQL that is ready to run.
type Statement struct {
	Text string
	// Reused marks a statement that is worth keeping prepared.
	Reused bool
	// Quick is the Conn's own note that the last run was short.
	Quick atomic.Bool
}

// Rows is an open result.
type Rows interface {
	// Names and Types are valid until the result is closed.
	Names() ([]string, error)
	Types() ([]ColumnType, error)
	Next() bool
	// Peek reads some columns of the current row without using the row up.
	// The values are valid until Next.
	Peek(columns []int, into []Value) error
	// Scan reads the leading columns of the current row.
	Scan(dest []any) error
}

// ColumnType is what a driver tells of a result column.
type ColumnType struct {
	// Name is in upper case.
	Name string
	// Nullable is false if the driver does not know.
	Nullable bool
	// Scale is the number of decimal places.
	Scale int
}

// Database is an [engine.Database] that speaks SQL.
type Database struct {
	engine Engine
	conn   Conn
}

// NewDatabase joins an engine to a driver.
func NewDatabase(e Engine, conn Conn) *Database { return &Database{e, conn} }

// Snapshot implements [engine.Database].
func (db *Database) Snapshot(ctx context.Context, fn func(engine.Database) error) error {
	began := false
	err := db.conn.Snapshot(ctx, func(conn Conn) error {
		began = true
		return fn(&Database{db.engine, conn})
	})
	if !began && errors.Is(db.classify(ctx, err), engine.ErrUnavailable) {
		return engine.Errorf(engine.ErrUnavailable, "%w", err)
	}
	return err
}

// self lets a plan find the Database inside the types that embed one.
func (db *Database) self() *Database { return db }

// classify returns the kind of a driver's error, or nil.
func (db *Database) classify(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return nil
	}
	_, network := errors.AsType[*net.OpError](err)
	_, lookup := errors.AsType[*net.DNSError](err)
	if network || lookup || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return engine.ErrUnavailable
	}
	return db.engine.Classify(err)
}

// Session runs the statements that planning needs.
type Session struct {
	ctx context.Context
	db  *Database
}

// Query runs a statement once.
func (s Session) Query(text string, args []any, read func(Rows) error) error {
	err := s.db.conn.Query(s.ctx, &Statement{Text: text}, args, read)
	if kind := s.db.classify(s.ctx, err); kind != nil && !errors.Is(err, kind) {
		return engine.Errorf(kind, "%w", err)
	}
	return err
}

// Each runs a statement and, for each row, scans into dest and calls visit, if
// that is not nil.
func (s Session) Each(text string, args, dest []any, visit func()) error {
	return s.Query(text, args, func(rows Rows) error {
		for rows.Next() {
			if err := rows.Scan(dest); err != nil {
				return err
			}
			if visit != nil {
				visit()
			}
		}
		return nil
	})
}

// Unrepeated returns a comment that no other statement has. A driver that has
// cached a text would answer for the schema of that time.
func Unrepeated() string { return " /* " + rand.Text() + " */" }

// Describe returns the columns of a statement that yields no rows.
func (s Session) Describe(text string, args []any) (names []string, types []ColumnType, err error) {
	err = s.Query(text+Unrepeated(), args, func(rows Rows) error {
		if names, err = rows.Names(); err == nil {
			types, err = rows.Types()
			names, types = slices.Clone(names), slices.Clone(types)
		}
		return err
	})
	return names, types, err
}

// First returns the leading n values of a statement's first row, as a page's
// keys would arrive. It shows what the driver does to them.
func (s Session) First(text string, n int) ([]Value, error) {
	values, columns := make([]Value, n), make([]int, n)
	for i := range columns {
		columns[i] = i
	}
	return values, s.Query(text, nil, func(rows Rows) error {
		if !rows.Next() {
			return nil
		}
		err := rows.Peek(columns, values)
		for i := range values {
			values[i].Text, values[i].Bytes = values[i].String(), nil
		}
		return err
	})
}
