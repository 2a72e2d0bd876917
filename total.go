package riffle

import (
	"context"
	"errors"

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
	limited := q.pager.watchdog.limit(ctx)
	defer q.pager.watchdog.release(limited)

	var page *Page[T]
	read := func(q *Query[T]) (err error) {
		if page, err = q.page(limited, &req, args); err != nil {
			return err
		}
		fromAnEnd := req.After == "" && req.Before == "" && seek.Start == nil
		if isEmpty := len(page.Rows) == 0; fromAnEnd && !page.leadsOn() && (!isEmpty || seek.Skip == 0) {
			page.Total = &Total{int64(seek.Skip + len(page.Rows)), KindExact}
			return nil
		}
		return q.withPlan(limited, nil, func(_ *planSlot, plan *typedPlan[T]) (err error) {
			page.Total, err = q.pager.count(limited, plan, req.Total, bound)
			return err
		})
	}
	if req.Total == Estimated {
		err = read(q)
	} else if err = q.Snapshot(limited, read); errors.Is(err, ErrSchemaChanged) && q.Snapshot(limited, read) == nil {
		err = nil // a stale statement had aborted the first snapshot
	}
	if err != nil {
		return nil, q.pager.explainFailure(ctx, limited, err)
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
