package riffle

import (
	"context"

	"github.com/riffle-db/riffle/internal/engine"
)

// TotalMode says how hard to work for a [Total]. The zero value asks for none.
type TotalMode string

const (
	// Exact counts every row, in the same snapshot as the page.
	Exact TotalMode = "exact"
	// Capped is Exact up to [Limits.TotalCap].
	Capped TotalMode = "capped"
	// Estimated asks the planner. Where that has no figure, it is Capped.
	Estimated TotalMode = "estimate"
)

// TotalKind says how far a [Total] can be trusted.
type TotalKind string

const (
	// KindExact is the true number.
	KindExact TotalKind = "exact"
	// KindAtLeast is a cap that the true number exceeds.
	KindAtLeast TotalKind = "at_least"
	// KindEstimate is the planner's guess, which can be far off either way.
	KindEstimate TotalKind = "estimate"
)

// Total is the number of rows in the whole result, wherever the page lies in it.
type Total struct {
	Value int64     `json:"value"`
	Kind  TotalKind `json:"kind"`
}

// pageWithTotal reads both in one snapshot and under one timeout.
func (q *Query[T]) pageWithTotal(ctx context.Context, req Request, args []any) (*Page[T], error) {
	seek, err := req.seek(&q.pager.limits)
	if err != nil {
		return nil, err
	}
	bound, err := q.latest.Load().Bind(args)
	if err != nil {
		return nil, err
	}
	var page *Page[T]
	read := func(limited context.Context, q *Query[T]) (err error) {
		if page, err = q.page(limited, &req, args); err != nil {
			return err
		}
		fromAnEnd, skipped := req.After == "" && req.Before == "" && seek.Start == nil, max(seek.Skip, (page.Number-1)*seek.Limit)
		if isEmpty := len(page.Rows) == 0; fromAnEnd && !page.leadsOn() && (!isEmpty || skipped == 0) {
			page.Total = &Total{int64(skipped + len(page.Rows)), KindExact}
			return nil
		}
		return q.withPlan(limited, nil, func(_ *planSlot, plan *typedPlan[T]) (err error) {
			page.Total, err = q.pager.count(limited, plan, req.Total, bound)
			return err
		})
	}
	if err := q.together(ctx, read); err != nil {
		return nil, err
	}
	return page, nil
}

func (p *Pager) count(ctx context.Context, plan engine.Plan, mode TotalMode, args []any) (*Total, error) {
	if mode == Estimated {
		if rows, ok, err := plan.Estimate(ctx, p.db, args); ok || err != nil {
			return &Total{rows, KindEstimate}, err
		}
	}
	limit := engine.NoLimit
	if mode != Exact {
		limit = p.limits.TotalCap + 1
	}
	rows, err := plan.Count(ctx, p.db, limit, args)
	if rows == int64(limit) {
		return &Total{rows - 1, KindAtLeast}, err
	}
	return &Total{rows, KindExact}, err
}
