package riffletest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/riffle-db/riffle"
)

// Probe is a query with a unique order, and what a ready page index does for it.
type Probe struct {
	Query string
	Args  []any
	// Oracle is as in [Case].
	Oracle string
	Use    Use
}

// Use says whether a page index serves a query. Its pages are right either way.
type Use int

const (
	// Always is for a query that fits the index.
	Always Use = iota
	// Never is for one that the index cannot serve exactly.
	Never
	// Maybe leaves it to the engine.
	Maybe
)

// Watch holds prepared queries, to compare their jumps and totals with the engine's
// own result.
type Watch struct {
	f       *IndexFixture
	on      Handle
	queries []watched
}

type watched struct {
	Probe
	// forced can jump only by a page index, and free can do without one.
	forced, free *textQuery
}

// Watch prepares queries. They fold nothing.
func (f *IndexFixture) Watch(h Handle, probes ...Probe) *Watch {
	f.Helper()
	w := &Watch{f: f, on: h}
	for _, p := range probes {
		w.queries = append(w.queries, watched{p, f.forced(h, p.Query), f.prepareOn(h, p.Query, riffle.WithoutFolding())})
	}
	return w
}

// InOrder is the default probe of an [IndexCase].
var InOrder = Probe{Query: "SELECT id FROM {t} ORDER BY v, id"}

// forced prepares a query that fails with ErrLimit where no page index serves a jump.
func (f *fixture) forced(h Handle, template string) *textQuery {
	f.Helper()
	return f.prepareOn(h, template, riffle.WithoutFolding(), riffle.WithLimits(riffle.Limits{MaxSkip: 1}))
}

// On returns the same queries on another handle.
func (w *Watch) On(h Handle) *Watch {
	other := &Watch{f: w.f, on: h}
	for _, q := range w.queries {
		other.queries = append(other.queries, watched{q.Probe, q.forced.On(h.Database), q.free.On(h.Database)})
	}
	return other
}

// WantServed wants right pages, and the index used as each probe says.
func (w *Watch) WantServed(when string) {
	w.f.Helper()
	w.want(when, Always)
}

// WantUnserved wants right pages without the index.
func (w *Watch) WantUnserved(when string) {
	w.f.Helper()
	w.want(when, Never)
}

// WantRight wants right pages, with or without the index.
func (w *Watch) WantRight(when string) {
	w.f.Helper()
	w.want(when, Maybe)
}

// WantRightOr is WantRight, unless the queries fail with one of these errors.
func (w *Watch) WantRightOr(when string, excuses ...error) {
	w.f.Helper()
	if err := (Case{MayFail: excuses}).excuse(w.check(Maybe)); err != nil {
		w.f.Errorf("%s: %v", when, err)
	}
}

func (w *Watch) want(when string, use Use) {
	w.f.Helper()
	if err := w.check(use); err != nil {
		w.f.Errorf("%s: %v", when, err)
	}
}

// check holds each query to use, or to its own if use is Always.
func (w *Watch) check(use Use) error {
	var faults []error
	for _, q := range w.queries {
		if use != Always {
			q.Use = use
		}
		want, err := w.f.oracle(w.on, Case{Query: q.Query, Args: q.Args, Oracle: q.Oracle})
		if err == nil {
			err = q.check(w.f.fixture, want.rows)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s %v: %w", w.f.sql(q.Query), q.Args, err))
		}
	}
	return errors.Join(faults...)
}

// check reads every numbered page, the total, and the page of the middle row.
func (q watched) check(f *fixture, rows []string) error {
	size := min(len(rows)/3+2, 1000)
	forced, free := f.walker(q.forced, q.Args...), f.walker(q.free, q.Args...)
	for number := 2; (number-2)*size < max(len(rows), 1); number++ {
		page, err := forced.page(riffle.Request{Size: size, Number: number})
		if errors.Is(err, riffle.ErrLimit) && q.Use != Always {
			break
		}
		if err == nil {
			err = checkNumbered(page, rows, size, number)
		}
		if err == nil && (page.Strategy != riffle.PageIndex || q.Use == Never) {
			err = fmt.Errorf("it came by %s", page.Strategy)
		}
		if err != nil {
			return fmt.Errorf("page %d: %w", number, err)
		}
	}
	// Totals and ranks come from an index at any depth.
	middle := len(rows) / 2
	page, err := free.page(riffle.Request{Size: 1, Number: middle + 1, Total: riffle.Exact})
	if err != nil {
		return err
	}
	if err := errors.Join(checkNumbered(page, rows, 1, middle+1), checkTotal(page, len(rows))); err != nil || len(rows) == 0 {
		return err
	}
	if page, err = free.page(riffle.Request{Size: size, Holding: f.cursor(page, 0)}); err == nil {
		err = checkNumbered(page, rows, size, middle/size+1)
	}
	if err != nil {
		return fmt.Errorf("holding row %d: %w", middle+1, err)
	}
	return nil
}

func checkNumbered(page *riffle.Page[string], rows []string, size, number int) error {
	from, to := min((number-1)*size, len(rows)), min(number*size, len(rows))
	if !slices.Equal(page.Rows, rows[from:to]) || page.Number != number || page.HasPrev != (from > 0) || page.HasNext != (to < len(rows)) {
		return fmt.Errorf("got page %d by %s, %.40q with HasPrev %t and HasNext %t; want page %d, rows %d to %d of %d: %.40q",
			page.Number, page.Strategy, page.Rows, page.HasPrev, page.HasNext, number, from+1, to, len(rows), rows[from:to])
	}
	return nil
}

func checkTotal(page *riffle.Page[string], rows int) error {
	if want := (riffle.Total{Value: int64(rows), Kind: riffle.KindExact}); page.Total == nil || *page.Total != want {
		return fmt.Errorf("got the total %+v of %d rows", page.Total, rows)
	}
	return nil
}
