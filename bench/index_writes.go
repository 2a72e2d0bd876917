package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riffle-db/riffle/pageindex"
)

// The twin tables are alike but for the page index. Each has only the ordinary
// index that it needs, since more would hide its cost.
const (
	bareTwin     = "twin_bare"
	indexedTwin  = "twin_indexed"
	mostTwinRows = 100_000
)

const manyWriters = 8

// roundSize is enough writes for each round to pay for its share of SQLite's checkpoints.
func (s *indexSuite) roundSize() int { return min(1500, s.twinRows()/5) }

var writeGoal = atLeast(0.85)

// write is a kind of statement that changes one row.
type write struct {
	name string
	// text takes the table's name, and has its marks in order.
	text string
	// args gives the arguments of the i'th statement, from 0, for a table that was filled with some rows.
	args func(i, rows int) []any
}

// writes ends by deleting the rows that it inserted.
var writes = []write{
	{"insert", "INSERT INTO %s (" + columns + ") VALUES ({0}, {1}, {2}, {3}, {4}, {5}, {6})", func(i, rows int) []any {
		o := generate(rows+1+i, rows)
		return []any{o.ID, o.CustomerID, o.Status, o.TotalCents, o.Note, o.CreatedAt, shippedColumn.value(o)}
	}},
	{"key update", "UPDATE %s SET created_at = {0} WHERE id = {1}", func(i, rows int) []any {
		// No row was loaded with such a time or gets one twice running, so every statement changes its key.
		return []any{opening.Add(time.Duration(scatter(i, rows+1)*10+7) * time.Second), scatter(i%rows, rows)}
	}},
	{"other update", "UPDATE %s SET total_cents = total_cents + 1 WHERE id = {0}", func(i, rows int) []any {
		return []any{scatter(i%rows, rows)}
	}},
	{"delete", "DELETE FROM %s WHERE id = {0}", func(i, rows int) []any { return []any{rows + 1 + i} }},
}

func (s *indexSuite) twinRows() int { return min(s.small.data.rows, mostTwinRows) }

// withTwins gives use new twin tables, and afterwards checks the page index.
func (s *indexSuite) withTwins(ctx context.Context, use func(*pageindex.Index) error) error {
	c := s.small
	for _, table := range []string{bareTwin, indexedTwin} {
		if err := c.fill(ctx, table, s.twinRows(), byStatus); err != nil {
			return err
		}
	}
	index, err := c.buildPageIndex(ctx, indexedTwin, byStatus)
	if err != nil {
		return err
	}
	if err := use(index); err != nil {
		return err
	}
	return errors.Join(index.Check(ctx), c.dropTable(ctx, bareTwin), c.dropTable(ctx, indexedTwin))
}

func (s *indexSuite) measureWrites(ctx context.Context) error {
	for _, durability := range s.small.durabilities {
		c, err := connect(ctx, s.small.target, s.small.dsn+durability)
		if err != nil {
			return err
		}
		err = s.measureWritesOn(ctx, c)
		if c.close(); err != nil {
			return err
		}
	}
	return nil
}

func (s *indexSuite) measureWritesOn(ctx context.Context, c *connection) error {
	var durability string
	if err := c.value(ctx, c.durabilityQuery, &durability); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "\nPrepared single-row autocommit writes a second, in %d rounds of %d on twin tables of %d rows, with %s. Folding is not included.\n",
		s.rounds, s.roundSize(), s.twinRows(), durability)
	c.db.SetMaxIdleConns(manyWriters)
	if c.server == nil {
		// Waiting in the busy handler would be most of the time on both tables.
		c.db.SetMaxOpenConns(1)
		fmt.Fprintln(s.out, "SQLite admits one writer at a time, so they queue for one connection.")
	}
	printHeader(s.out, "Writers", "Statement", "Bare table", "With a page index", writeGoal.title("÷ bare"))
	for _, writers := range []int{1, manyWriters} {
		err := s.withTwins(ctx, func(index *pageindex.Index) error {
			for _, w := range writes {
				bare, indexed := s.writer(c, w, bareTwin, writers), s.writer(c, w, indexedTwin, writers)
				if err := s.race(ctx, 1, bare, indexed); err != nil {
					return err
				}
				printRow(s.out, fmt.Sprint(writers), w.name, rateCell(s.roundSize(), bare), rateCell(s.roundSize(), indexed), writeGoal.cell(bare, indexed))
				if err := fold(ctx, index); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// writer shares out the next round of statements at each call.
func (s *indexSuite) writer(c *connection, w write, table string, writers int) *result {
	query, _ := c.placeholders(fmt.Sprintf(w.text, table))
	prepare := sync.OnceValues(func() (*sql.Stmt, error) { return c.db.Prepare(query) })
	var done int
	return entrant(table, func(ctx context.Context) error {
		stmt, err := prepare()
		if err != nil {
			return err
		}
		var group sync.WaitGroup
		var taken atomic.Int64
		failures := make([]error, writers)
		for writer := range writers {
			group.Go(func() {
				for i := taken.Add(1); i <= int64(s.roundSize()) && failures[writer] == nil; i = taken.Add(1) {
					failures[writer] = changeOneRow(ctx, stmt, w.args(done+int(i)-1, s.twinRows()))
				}
			})
		}
		group.Wait()
		done += s.roundSize()
		return errors.Join(failures...)
	})
}

func changeOneRow(ctx context.Context, stmt *sql.Stmt, args []any) error {
	outcome, err := stmt.ExecContext(ctx, args...)
	if err != nil {
		return err
	}
	rows, err := outcome.RowsAffected()
	if err == nil && rows != 1 {
		return fmt.Errorf("a statement with the arguments %v affected %d rows", args, rows)
	}
	return err
}

func (s *indexSuite) measureBulkLoad(ctx context.Context) error {
	c, rows := s.small, s.twinRows()
	return s.withTwins(ctx, func(index *pageindex.Index) error {
		var bare, indexed, folds []time.Duration
		for i := 1; i <= s.samples; i++ {
			load := func(table string) error { return c.compute(ctx, table, i*rows+1, (i+1)*rows) }
			err := errors.Join(
				clock(&bare, func() error { return load(bareTwin) }),
				clock(&indexed, func() error { return load(indexedTwin) }),
				clock(&folds, func() error { return fold(ctx, index) }))
			if err != nil {
				return err
			}
		}
		fmt.Fprintln(s.out, "\nA bulk load into the twin tables: one `INSERT ... SELECT`.")
		printHeader(s.out, "Rows", "Bare table", "With a page index", "Speed ÷ bare", "Folding them")
		printRow(s.out, fmt.Sprint(rows), timeCell(sampled(bare)), timeCell(sampled(indexed)), ratioCell(sampled(bare), sampled(indexed)), timeCell(sampled(folds)))
		return nil
	})
}

func rateCell(count int, r *result) string { return threeDigits(float64(count) / r.time.Seconds()) }
