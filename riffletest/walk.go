package riffletest

import (
	"context"
	"fmt"
	"slices"

	"github.com/riffle-db/riffle"
)

// walker checks the main invariant. It sends each request to the next of its
// queries, which are all the same statement.
type walker struct {
	ctx      context.Context
	queries  []*textQuery
	args     []any
	requests int
}

func (f *fixture) walker(q *textQuery, args ...any) *walker {
	return &walker{ctx: f.Context(), queries: []*textQuery{q}, args: args}
}

func (w *walker) page(req riffle.Request) (*riffle.Page[string], error) {
	w.requests++
	page, err := w.queries[w.requests%len(w.queries)].Page(w.ctx, req, w.args...)
	if err != nil {
		return nil, err
	}
	return page, checkLinks(page)
}

// conform checks that every walk, at each size and in both directions, gives the
// unpaged result, and that all of them settle its ties in the same way.
func (w *walker) conform(want expected, sizes ...int) error {
	for _, size := range append(sizes, max(len(want.rows), 1)) {
		for _, backward := range []bool{false, true} {
			pages, err := w.follow(riffle.Request{Size: size, Last: backward}, want)
			if err != nil {
				return fmt.Errorf("size %d, backward %t: %w", size, backward, err)
			}
			want = exactly(slices.Concat(toward(pages, backward)...))
		}
	}
	if err := w.conformRanges(want); err != nil {
		return err
	}
	return w.conformJumps(want.rows, len(want.rows)/3+1)
}

// conformRanges checks walks between the cursors of two rows.
func (w *walker) conformRanges(want expected) error {
	count := len(want.rows)
	if count < 2 {
		return nil
	}
	all, err := w.page(riffle.Request{Size: count})
	if err != nil {
		return err
	}
	for _, ends := range [][2]int{{0, count - 1}, {count / 3, 2 * count / 3}} {
		req := riffle.Request{Size: max(count/2, 1)}
		if req.After, err = all.Cursor(ends[0]); err != nil {
			return err
		}
		if req.Before, err = all.Cursor(ends[1]); err != nil {
			return err
		}
		for _, req.Last = range []bool{false, true} {
			if _, err := w.follow(req, want.slice(ends[0]+1, ends[1])); err != nil {
				return fmt.Errorf("between rows %d and %d, backward %t: %w", ends[0], ends[1], req.Last, err)
			}
		}
	}
	return nil
}

// follow walks on from req and checks each page as it comes, so a walk that ends
// in one of Riffle's errors was right until then. The row of any cursor in req
// must exist. It returns the rows of each page.
func (w *walker) follow(req riffle.Request, want expected) ([][]string, error) {
	backward := req.Last || req.Before != "" && req.After == ""
	want = want.toward(backward)
	var pages [][]string
	for done := 0; ; {
		page, err := w.page(req)
		if err != nil {
			return pages, fmt.Errorf("after %d rows: %w", done, err)
		}
		from, next, ahead, behind := &req.After, page.Next, page.HasNext, page.HasPrev
		if backward {
			from, next, ahead, behind = &req.Before, page.Prev, page.HasPrev, page.HasNext
		}
		rows, end := toward(page.Rows, backward), min(done+req.Size, len(want.rows))
		right := len(rows) == end-done && page.Strategy == riffle.Keyset
		for i := 0; right && i < len(rows); i++ {
			right = want.admit(done+i, rows[i])
		}
		if !right {
			return pages, fmt.Errorf("after %d rows, in the direction of travel: got %.60q, want %.60q", done, rows, want.rows[done:end])
		}
		if ahead != (end < len(want.rows)) || behind != (*from != "") {
			return pages, fmt.Errorf("rows %d to %d of %d: HasPrev is %t and HasNext is %t", done+1, end, len(want.rows), page.HasPrev, page.HasNext)
		}
		if pages = append(pages, page.Rows); !ahead {
			return pages, nil
		}
		done, *from = end, next
	}
}

// checkLinks checks what holds for every page.
func checkLinks(page *riffle.Page[string]) error {
	switch {
	case page.HasNext != (page.Next != "") || page.HasPrev != (page.Prev != ""):
		return fmt.Errorf("the flags and the cursors disagree in %+v", page)
	case page.Rows == nil || page.Strategy == "":
		return fmt.Errorf("got the rows %#v by the strategy %q", page.Rows, page.Strategy)
	}
	return nil
}
