// Package demo builds a SQLite file of orders and times its pages with OFFSET and
// with Riffle.
package demo

import (
	"context"
	"errors"
	"net/url"
	"os"

	"github.com/riffle-db/riffle/internal/connect"
	"github.com/riffle-db/riffle/pageindex"
	"github.com/riffle-db/riffle/sqlite"
)

// MaxRows keeps the file under about 10 GB.
const MaxRows = 100_000_000

const batchRows = 20_000

// The index comes first: rows arrive in its order, so filling it costs less than
// a sort afterwards, and shows in the progress.
const schema = `
	CREATE TABLE orders (
		id         INTEGER PRIMARY KEY,
		customer   TEXT NOT NULL,
		status     TEXT NOT NULL,
		total      DECIMAL(8,2) NOT NULL,
		created_at TEXT NOT NULL
	);
	CREATE INDEX orders_by_time ON orders (created_at, id)`

// insertBatch adds the orders with ids from ?1 to ?2. Every three share a time,
// so created_at alone does not put them in order.
const insertBatch = `
	WITH RECURSIVE ids(id) AS (SELECT ?1 UNION ALL SELECT id + 1 FROM ids WHERE id < ?2)
	INSERT INTO orders
	SELECT id,
		'customer-' || (id * 7919 % 50021),
		CASE id * 31 % 7 WHEN 0 THEN 'new' WHEN 1 THEN 'refunded' WHEN 2 THEN 'shipped' ELSE 'paid' END,
		(id * 104729 % 49999 + 100) / 100.0,
		datetime(2460310.5 + id / 3 / 1440.0)
	FROM ids`

// Build makes a database of orders at path, which must not exist. It leaves no
// file if it fails.
func Build(ctx context.Context, path string, rows int, progress func(done, total int)) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Close(), fill(ctx, path, rows, progress)); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func fill(ctx context.Context, path string, rows int, progress func(done, total int)) (err error) {
	// A file that is deleted on failure needs no journal.
	db, err := connect.OpenSQLiteFile(path, url.Values{"_pragma": {"journal_mode(OFF)", "synchronous(OFF)"}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}
	for done := 0; done < rows; done += batchRows {
		progress(done, rows)
		if _, err := db.ExecContext(ctx, insertBatch, done+1, min(done+batchRows, rows)); err != nil {
			return err
		}
	}
	return nil
}

// BuildIndex adds the page index of [Statement] to a database that [Build] made.
// progress is told how many rows have been counted.
func BuildIndex(ctx context.Context, path string, progress func(rows int64)) error {
	db, err := connect.OpenSQLiteFile(path, url.Values{"mode": {"rw"}})
	if err != nil {
		return err
	}
	spec := pageindex.Spec{Table: "orders", Order: orderBy, Progress: func(rows, _ int64) { progress(rows) }}
	_, err = pageindex.Build(ctx, sqlite.FromDB(db), spec)
	return errors.Join(err, db.Close())
}
