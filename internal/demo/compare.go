package demo

import (
	"context"
	"fmt"
	"slices"

	"github.com/riffle-db/riffle"
)

// strideRows is the size of the pages that lead from one depth to the next.
const strideRows = 10_000

// Compare times cursor pages at growing depths in a database that [Build] made,
// and reports each in turn. It fails if OFFSET and Riffle give different rows.
// progress is told how far the walk to the next page's cursor has come.
func Compare(ctx context.Context, path string, key []byte, progress func(done, total int), report func(Timing) error) error {
	return withContest(ctx, path, key, riffle.Limits{MaxPageSize: strideRows}, func(c *contest) error {
		skipper, err := riffle.PrepareFunc(ctx, c.pager, Statement, func(riffle.Row) (struct{}, error) { return struct{}{}, nil })
		if err != nil {
			return err
		}
		w := walk{skipper: skipper}
		for _, page := range depths(c.lastPage()) {
			if err := w.advance(ctx, (page-1)*PageSize, progress); err != nil {
				return err
			}
			if err := c.measure(ctx, page, riffle.Request{After: w.cursor}, report); err != nil {
				return err
			}
		}
		return nil
	})
}

// depths lists the pages to time: the powers of ten, the middle and the last.
func depths(last int) []int {
	pages := []int{(last + 1) / 2, last}
	for page := 1; page < last; page *= 10 {
		pages = append(pages, page)
	}
	slices.Sort(pages)
	return slices.Compact(pages)
}

// walk is a position in the result.
type walk struct {
	// skipper is the timed query, so its cursors fit that, but it scans nothing.
	skipper    *riffle.Query[struct{}]
	rowsBefore int
	cursor     string
}

// advance follows cursors, as any client would, until rowsBefore rows are behind.
func (w *walk) advance(ctx context.Context, rowsBefore int, progress func(done, total int)) error {
	for start := w.rowsBefore; w.rowsBefore < rowsBefore; {
		progress(w.rowsBefore-start, rowsBefore-start)
		page, err := w.skipper.Page(ctx, riffle.Request{Size: min(strideRows, rowsBefore-w.rowsBefore), After: w.cursor})
		if err != nil {
			return err
		}
		w.rowsBefore, w.cursor = w.rowsBefore+len(page.Rows), page.Next
		if !page.HasNext {
			return fmt.Errorf("the walk ended early, after %d rows", w.rowsBefore)
		}
	}
	return nil
}
