package riffle

import (
	"context"
	"slices"
	"time"

	"github.com/riffle-db/riffle/internal/engine"
)

// fetch fills page with the rows, keys and flags of one seek, leaving the rows
// in the direction of travel. If page.order is set, the seek keeps to that order.
func (q *Query[T]) fetch(ctx context.Context, page *Page[T], seek engine.Seek, args []any) error {
	start := time.Now()
	limited, cancel := context.WithDeadline(ctx, start.Add(q.pager.limits.Timeout))
	defer cancel()

	sink := &pageSink[T]{page: page, expected: min(seek.Limit, 1024)}
	err := q.withPlan(limited, page.order, func(slot *planSlot, plan *typedPlan[T]) error {
		sink.Truncate(0)
		sink.scan, sink.row.columns = plan.scan, plan.columns
		flags, err := plan.Fetch(limited, q.pager.db, seek, args, sink)
		if now := time.Now(); now.Sub(start) > slowPage && now.Sub(plan.made) > planRest {
			slot.retire(plan.datedPlan)
		}
		if err != nil {
			return err
		}
		page.order, page.backward = plan.Order(), seek.Backward
		page.HasNext, page.HasPrev = flags.Ahead, flags.Behind
		if seek.Backward {
			page.HasNext, page.HasPrev = flags.Behind, flags.Ahead
		}
		return nil
	})
	return q.pager.explainFailure(ctx, limited, err)
}

// pageSink collects the rows and keys of a page.
type pageSink[T any] struct {
	page     *Page[T]
	expected int
	scan     scanFunc[T]
	row      currentRow
}

func (s *pageSink[T]) Add(row engine.Row, key []byte) error {
	page := s.page
	if len(page.Rows) == 0 {
		page.Rows = slices.Grow(page.Rows, s.expected)
		page.keys.reserve(s.expected, min(len(key)+4, 128))
	}
	page.keys.add(key)
	var zero T
	page.Rows = append(page.Rows, zero)
	s.row.Row = row
	if err := s.scan(&s.row, &page.Rows[len(page.Rows)-1]); err != nil {
		return engine.Errorf(ErrScan, "%w", err)
	}
	return nil
}

func (s *pageSink[T]) Truncate(n int) {
	if s.page.Rows == nil {
		s.page.Rows = []T{}
	}
	s.page.Rows = s.page.Rows[:n]
	s.page.keys.truncate(n)
}

// keyList packs the keys of a page, so that they cost no allocation per row.
type keyList struct {
	bytes []byte
	ends  []int
}

func (l *keyList) len() int { return len(l.ends) }

func (l *keyList) truncate(n int) { l.bytes, l.ends = l.bytes[:l.start(n)], l.ends[:n] }

func (l *keyList) reserve(keys, bytesEach int) {
	l.bytes, l.ends = slices.Grow(l.bytes, keys*bytesEach), slices.Grow(l.ends, keys)
}

func (l *keyList) add(key []byte) {
	l.bytes = append(l.bytes, key...)
	l.ends = append(l.ends, len(l.bytes))
}

func (l *keyList) at(i int) []byte { return l.bytes[l.start(i):l.ends[i]] }

func (l *keyList) start(i int) int {
	if i == 0 {
		return 0
	}
	return l.ends[i-1]
}
