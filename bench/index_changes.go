package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	usualBacklog = 1000
	// idsPerStatement is few enough that every engine seeks to each.
	idsPerStatement = 2500
)

// scatter visits the ids of a table out of order, each once in any run of that many i.
func scatter(i, rows int) int {
	const prime = 2_654_435_761
	return 1 + int(int64(i)*prime%int64(rows))
}

// change gives each page index of orders a backlog, which must be a multiple of
// four: new rows at the end, and deletes and key updates all over. The table
// "changed" lists the rows that it spoils, so that even a later run can restore them.
func (c *connection) change(ctx context.Context, backlog int) error {
	each, rows := backlog/4, c.data.rows
	ids := make([]string, 2*each)
	for i := range ids {
		ids[i] = strconv.Itoa(scatter(i, rows))
	}
	// No row was loaded with a time that ends in 7 seconds, so every key changes.
	moved := c.timeAt(fmt.Sprintf("id * 7919 %% %d * 10 + 7", rows))
	statements := slices.Concat(
		forIDs("INSERT INTO changed SELECT id FROM orders", ids),
		forIDs("DELETE FROM orders", ids[:each]),
		forIDs("UPDATE orders SET created_at = "+moved+", shipped_at = "+moved, ids[each:]))
	if err := c.execute(ctx, statements...); err != nil {
		return err
	}
	if err := c.compute(ctx, "orders", rows+1, rows+each); err != nil {
		return err
	}
	for _, index := range c.pageIndexes {
		status, err := index.Status(ctx)
		if err != nil {
			return err
		}
		if status.Backlog != int64(backlog) {
			return fmt.Errorf("%s has a backlog of %d, not %d", status.Name, status.Backlog, backlog)
		}
	}
	return nil
}

// restore makes orders as it was loaded.
func (c *connection) restore(ctx context.Context) error {
	if err := c.execute(ctx, "CREATE TABLE IF NOT EXISTS changed (id "+c.idType+" PRIMARY KEY)"); err != nil {
		return err
	}
	var ids []string
	err := c.each(ctx, "SELECT id FROM changed", func(row resultRows) error {
		var id int
		err := row.Scan(&id)
		ids = append(ids, strconv.Itoa(id))
		return err
	})
	if err != nil || ids == nil {
		return err
	}
	statements := append(forIDs("DELETE FROM orders", ids),
		fmt.Sprint("DELETE FROM orders WHERE id > ", c.data.rows),
		c.insertComputed("orders", "SELECT id FROM changed"), "DELETE FROM changed")
	if err := c.execute(ctx, statements...); err != nil {
		return err
	}
	return c.settle(ctx)
}

// settle folds the page indexes of orders, and clears away the dead rows.
func (c *connection) settle(ctx context.Context) error {
	for _, index := range c.pageIndexes {
		if err := fold(ctx, index); err != nil {
			return err
		}
	}
	if c.vacuum == "" {
		return nil
	}
	return c.execute(ctx, c.vacuum)
}

func forIDs(statement string, ids []string) (statements []string) {
	for some := range slices.Chunk(ids, idsPerStatement) {
		statements = append(statements, statement+" WHERE id IN ("+strings.Join(some, ",")+")")
	}
	return statements
}

func (s *indexSuite) measureFolds(ctx context.Context) error {
	c, titles := s.large, []string{"Changes"}
	for _, by := range sortings {
		titles = append(titles, by.name)
	}
	fmt.Fprintln(s.out, "\nFolding one index's backlog.")
	printHeader(s.out, titles...)
	for _, backlog := range []int{usualBacklog, min(100*usualBacklog, s.rows/4*4)} {
		times := make([][]time.Duration, len(sortings))
		for range s.samples {
			if err := c.change(ctx, backlog); err != nil {
				return err
			}
			for i, index := range c.pageIndexes {
				if err := clock(&times[i], func() error { return fold(ctx, index) }); err != nil {
					return err
				}
			}
			if err := c.restore(ctx); err != nil {
				return err
			}
		}
		cells := []string{fmt.Sprint(backlog)}
		for _, samples := range times {
			cells = append(cells, timeCell(sampled(samples)))
		}
		printRow(s.out, cells...)
	}
	return nil
}
