package riffle

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/riffle-db/riffle/internal/cursor"
	"github.com/riffle-db/riffle/internal/engine"
)

// Strategy says how a page was found. All but [Landmarks] give exact pages.
type Strategy string

const (
	// Keyset is a seek from a cursor, a key value or one end of the result.
	Keyset = Strategy(engine.Keyset)
	// Offset reads the skipped rows and throws them away.
	Offset = Strategy(engine.Offset)
	// DeferredJoin passes over the skipped rows' keys alone, and then reads the
	// page's rows.
	DeferredJoin = Strategy(engine.DeferredJoin)
	// PageIndex finds the page's first key by its rank, and seeks to it. See
	// package pageindex.
	PageIndex = Strategy(engine.PageIndex)
	// Landmarks counts from a key whose position was sampled at [Page.AsOf]. See
	// [Request.LandmarkAge].
	Landmarks Strategy = "landmarks"
)

// Page is a run of rows in the query's order, whichever way it was reached.
type Page[T any] struct {
	// Rows is never nil.
	Rows []T
	// HasNext and HasPrev report whether rows follow and precede the page.
	// Between two cursors, the flag in the direction of travel turns false at
	// the end of the range.
	HasNext, HasPrev bool
	// Next is for [Request.After] and Prev for [Request.Before]. Each is empty
	// when its flag is false.
	Next, Prev string
	// Number counts from 1. It is 0 unless the request asked for a numbered page.
	Number int
	// Total is nil unless the request asked for it.
	Total    *Total
	Strategy Strategy
	// AsOf is zero unless Strategy is [Landmarks]. The rows are then current, but
	// their position is off by any that have come or gone before them since AsOf.
	AsOf time.Time

	keys     keyList
	backward bool
	cursors  *cursor.Codec
	binding  cursor.Binding
	order    []byte
}

// Cursor returns the cursor of the row that was at Rows[i] when the page was
// returned. It serves as both [Request.After] and [Request.Before].
func (p *Page[T]) Cursor(i int) (string, error) {
	count := p.keys.len()
	if i < 0 || i >= count {
		return "", engine.Errorf(ErrRequest, "no row %d in a page of %d rows", i, count)
	}
	if p.backward {
		i = count - 1 - i
	}
	return p.seal(p.keys.at(i), cursor.At)
}

func (p *Page[T]) seal(key []byte, side cursor.Side) (string, error) {
	return p.cursors.Seal(cursor.Position{Binding: p.binding, Order: p.order, Side: side, Key: key}, time.Now())
}

// Page returns one page. It changes nothing, so it is safe to retry.
func (q *Query[T]) Page(ctx context.Context, req Request, args ...any) (*Page[T], error) {
	if req.LandmarkAge != 0 {
		return q.pageByLandmarks(ctx, req, args)
	}
	return q.answer(ctx, req, args, nil)
}

// answer reads a page and its total. marks, if not nil, shortens a jump from one
// end of the result.
func (q *Query[T]) answer(ctx context.Context, req Request, args []any, marks *sample) (*Page[T], error) {
	if req.Total != "" {
		return q.pageWithTotal(ctx, req, args, marks)
	}
	return q.pageFrom(ctx, &req, args, marks)
}

func (q *Query[T]) page(ctx context.Context, req *Request, args []any) (*Page[T], error) {
	return q.pageFrom(ctx, req, args, nil)
}

func (q *Query[T]) pageFrom(ctx context.Context, req *Request, args []any, marks *sample) (*Page[T], error) {
	if req.holds() {
		return q.pageHolding(ctx, *req, args)
	}
	seek, err := req.seek(&q.pager.limits)
	if err != nil {
		return nil, err
	}
	page, args, err := q.newPage(req, args)
	if err != nil {
		return nil, err
	}
	after, err := page.open(req.After, cursor.JustBefore)
	if err != nil {
		return nil, err
	}
	before, err := page.open(req.Before, cursor.JustAfter)
	if err != nil {
		return nil, err
	}
	if seek.From, seek.Until = after, before; seek.Backward {
		seek.From, seek.Until = before, after
	}
	jumps := seek.Skip > 0 || seek.Start != nil
	if marks != nil {
		seek, page.order = marks.shorten(seek), marks.order
	}
	if err := q.fetch(ctx, page, seek, args); err != nil {
		return nil, err
	}
	if marks != nil && seek.From.Set {
		page.Strategy, page.AsOf = Landmarks, marks.asOf
	}
	if len(page.Rows) == 0 && jumps {
		if seek.From, err = q.findEnd(ctx, page, args); err != nil {
			return nil, err
		}
	}
	if page.backward {
		slices.Reverse(page.Rows)
	}
	if err := page.link(seek.From); err != nil {
		return nil, err
	}
	return page, nil
}

// newPage returns an empty page that can open the request's cursors, and the
// arguments as the plan takes them.
func (q *Query[T]) newPage(req *Request, args []any) (page *Page[T], bound []any, err error) {
	plan := q.latest.Load()
	if bound, err = plan.Bind(args); err != nil {
		return nil, nil, err
	}
	page = &Page[T]{Number: req.Number, cursors: q.pager.cursors}
	page.binding, err = cursor.Bind(plan.Identity(), req.Scope, bound)
	return page, bound, err
}

// findEnd returns the edge just past the final row, for a page that a jump took
// beyond it, and sets the page's flags.
func (q *Query[T]) findEnd(ctx context.Context, page *Page[T], args []any) (engine.Edge, error) {
	end := &Page[T]{order: page.order}
	if err := q.fetch(ctx, end, engine.Seek{Backward: !page.backward, Limit: 1}, args); err != nil || len(end.Rows) == 0 {
		return engine.Edge{}, err
	}
	page.HasNext, page.HasPrev = page.backward, !page.backward
	return engine.Edge{Set: true, Key: end.keys.at(0)}, nil
}

// open reads a request's cursor and adopts its order. The edge includes the
// cursor's row if the cursor lies on the given side of it.
func (p *Page[T]) open(token string, including cursor.Side) (engine.Edge, error) {
	if token == "" {
		return engine.Edge{}, nil
	}
	position, err := p.cursors.Open(token, p.binding, time.Now())
	if err != nil {
		return engine.Edge{}, err
	}
	if p.order != nil && !bytes.Equal(p.order, position.Order) {
		return engine.Edge{}, engine.Errorf(ErrCursor, "the two cursors come from walks with different orders")
	}
	p.order = position.Order
	return engine.Edge{Set: true, Key: position.Key, Inclusive: position.Side == including}, nil
}

// link sets Next and Prev.
func (p *Page[T]) link(from engine.Edge) (err error) {
	if len(p.Rows) == 0 {
		// With no row to stand on, the cursor marks the gap where the seek began.
		side := cursor.JustAfter
		if from.Inclusive != p.backward {
			side = cursor.JustBefore
		}
		if p.HasNext {
			p.Next, err = p.seal(from.Key, side)
		} else if p.HasPrev {
			p.Prev, err = p.seal(from.Key, side)
		}
		return err
	}
	if p.HasNext {
		p.Next, err = p.Cursor(len(p.Rows) - 1)
	}
	if p.HasPrev && err == nil {
		p.Prev, err = p.Cursor(0)
	}
	return err
}
