package demo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/internal/connect"
	"github.com/riffle-db/riffle/sqlite"
)

const (
	// Statement is the query whose pages are timed.
	Statement = "SELECT * FROM orders ORDER BY created_at DESC, id DESC"
	// PageSize is the number of rows in a timed page.
	PageSize = 20
	// Runs is the fewest times that a page is timed.
	Runs = 7

	// sampleTime gives a quick page more runs, so that one stall cannot set its median.
	sampleTime = 40 * time.Millisecond
	// strideRows is the size of the pages that lead from one depth to the next.
	strideRows = 10_000
)

// Timing is the median time for one page, found each way.
type Timing struct {
	Page, RowsBefore int
	Offset, Riffle   time.Duration
}

type order struct {
	ID               int64
	Customer, Status string
	Total            float64
	CreatedAt        string
}

func scanOrder(row interface{ Scan(...any) error }) (o order, err error) {
	err = row.Scan(&o.ID, &o.Customer, &o.Status, &o.Total, &o.CreatedAt)
	return o, err
}

// Compare times pages at growing depths in a database that [Build] made, and
// reports each in turn. It fails if OFFSET and Riffle give different rows.
// progress is told how far the walk to the next page's cursor has come.
func Compare(ctx context.Context, path string, key []byte, progress func(done, total int), report func(Timing) error) (err error) {
	db, err := connect.OpenSQLiteFile(path, url.Values{"mode": {"ro"}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	var rows int
	if err := db.QueryRowContext(ctx, "SELECT count(*) FROM orders").Scan(&rows); err != nil {
		return err
	}
	c, err := newContest(ctx, db, key)
	if err != nil {
		return err
	}
	for _, page := range depths(rows) {
		if err := c.advance(ctx, (page-1)*PageSize, progress); err != nil {
			return err
		}
		timing, err := c.measure(ctx, page)
		if err != nil {
			return err
		}
		if err := report(timing); err != nil {
			return err
		}
	}
	return nil
}

// depths lists the pages to time: the powers of ten, the middle and the last.
func depths(rows int) []int {
	last := (rows + PageSize - 1) / PageSize
	pages := []int{(last + 1) / 2, last}
	for page := 1; page < last; page *= 10 {
		pages = append(pages, page)
	}
	slices.Sort(pages)
	return slices.Compact(pages)
}

// contest holds both ways to read a page, and a position in the result.
type contest struct {
	offset *sql.Stmt // closed with its database
	orders *riffle.Query[order]
	// skipper is the same query, so its cursors fit orders, but it scans nothing.
	skipper *riffle.Query[struct{}]

	rowsBefore int
	cursor     string
}

func newContest(ctx context.Context, db *sql.DB, key []byte) (*contest, error) {
	pager, err := riffle.New(sqlite.FromDB(db), riffle.WithKey(key), riffle.WithLimits(riffle.Limits{MaxPageSize: strideRows}))
	if err != nil {
		return nil, err
	}
	c := &contest{}
	if c.orders, err = riffle.PrepareFunc(ctx, pager, Statement, func(row riffle.Row) (order, error) { return scanOrder(row) }); err != nil {
		return nil, err
	}
	if c.skipper, err = riffle.PrepareFunc(ctx, pager, Statement, func(riffle.Row) (struct{}, error) { return struct{}{}, nil }); err != nil {
		return nil, err
	}
	c.offset, err = db.PrepareContext(ctx, fmt.Sprintf("%s LIMIT %d OFFSET ?", Statement, PageSize))
	return c, err
}

// advance follows cursors, as any client would, until rowsBefore rows are behind.
func (c *contest) advance(ctx context.Context, rowsBefore int, progress func(done, total int)) error {
	for start := c.rowsBefore; c.rowsBefore < rowsBefore; {
		progress(c.rowsBefore-start, rowsBefore-start)
		page, err := c.skipper.Page(ctx, riffle.Request{Size: min(strideRows, rowsBefore-c.rowsBefore), After: c.cursor})
		if err != nil {
			return err
		}
		c.rowsBefore, c.cursor = c.rowsBefore+len(page.Rows), page.Next
		if !page.HasNext {
			return fmt.Errorf("the walk ended early, after %d rows", c.rowsBefore)
		}
	}
	return nil
}

func (c *contest) measure(ctx context.Context, page int) (Timing, error) {
	want, offsetTime, err := medianTime(ctx, c.readByOffset)
	if err != nil {
		return Timing{}, err
	}
	got, riffleTime, err := medianTime(ctx, c.readByCursor)
	if err != nil {
		return Timing{}, err
	}
	if !slices.Equal(got, want) {
		return Timing{}, fmt.Errorf("OFFSET and Riffle gave different rows for page %d", page)
	}
	return Timing{Page: page, RowsBefore: c.rowsBefore, Offset: offsetTime, Riffle: riffleTime}, nil
}

func (c *contest) readByCursor(ctx context.Context) ([]order, error) {
	page, err := c.orders.Page(ctx, riffle.Request{Size: PageSize, After: c.cursor})
	if err != nil {
		return nil, err
	}
	return page.Rows, nil
}

func (c *contest) readByOffset(ctx context.Context) ([]order, error) {
	rows, err := c.offset.QueryContext(ctx, c.rowsBefore)
	if err != nil {
		return nil, err
	}
	orders := make([]order, 0, PageSize)
	for err == nil && rows.Next() {
		var o order
		o, err = scanOrder(rows)
		orders = append(orders, o)
	}
	return orders, errors.Join(err, rows.Err(), rows.Close())
}

func medianTime(ctx context.Context, read func(context.Context) ([]order, error)) (orders []order, median time.Duration, err error) {
	var times []time.Duration
	for first := time.Now(); len(times) < Runs || time.Since(first) < sampleTime; {
		start := time.Now()
		if orders, err = read(ctx); err != nil {
			return nil, 0, err
		}
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	return orders, times[len(times)/2], nil
}
