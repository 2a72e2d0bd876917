package riffle

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/riffle-db/riffle/internal/cursor"
	"github.com/riffle-db/riffle/internal/engine"
)

// Request names a page. The zero Request is the first page.
//
// With both After and Before, the page holds the first rows that lie strictly
// between the two cursors, or with Last the final ones.
type Request struct {
	// Size is the most rows to return. Zero means [Limits.PageSize].
	Size int
	// After asks for the rows that follow this cursor.
	After string
	// Before asks for the rows that precede this cursor.
	Before string
	// Last asks for the final Size rows.
	Last bool
	// Scope binds cursors to a caller, such as a user id: they are accepted
	// only by a request with the same Scope.
	Scope string
}

// Strategy says how a page was found.
type Strategy string

// Keyset is a seek from a cursor or from one end of the result.
const Keyset Strategy = "keyset"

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
	Strategy   Strategy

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
	size, err := q.pager.limits.pageSize(req.Size)
	if err != nil {
		return nil, err
	}
	plan := q.latest.Load()
	if args, err = plan.Bind(args); err != nil {
		return nil, err
	}
	page := &Page[T]{Strategy: Keyset, cursors: q.pager.cursors}
	if page.binding, err = cursor.Bind(plan.Identity(), req.Scope, args); err != nil {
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
	seek := engine.Seek{From: after, Until: before, Limit: size, WantBehind: true}
	if req.Last || before.Set && !after.Set {
		seek.From, seek.Until, seek.Backward = before, after, true
	}
	if err := q.fetch(ctx, page, seek, args); err != nil {
		return nil, err
	}
	if page.backward {
		slices.Reverse(page.Rows)
	}
	if err := page.link(seek.From); err != nil {
		return nil, err
	}
	return page, nil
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
