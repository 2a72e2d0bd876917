package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/riffle-db/riffle"
)

var cursorKey = []byte(rand.Text() + rand.Text())

func prepareRiffle(ctx context.Context, c *connection, l listing, limits riffle.Limits, more ...riffle.Option) (*riffle.Query[order], error) {
	pager, err := riffle.New(c.forRiffle(), append(more, riffle.WithKey(cursorKey), riffle.WithLimits(limits))...)
	if err != nil {
		return nil, err
	}
	statement, _ := c.placeholders(selectAll + l.clauses())
	return riffle.Prepare[order](ctx, pager, statement)
}

// riffleContenders returns one contender for each scenario, all of one sorting.
func riffleContenders(ctx context.Context, c *connection, scenarios []scenario) ([]contender, error) {
	cursors, err := walkForCursors(ctx, c, scenarios)
	if err != nil {
		return nil, err
	}
	query, err := prepareRiffle(ctx, c, whole(scenarios[0].sorting), riffle.Limits{MaxPageSize: scenarios[0].size})
	if err != nil {
		return nil, err
	}
	var contenders []contender
	for _, sc := range scenarios {
		requests := make([]riffle.Request, len(sc.spots))
		for i, at := range sc.spots {
			switch requests[i].Size = sc.size; {
			case !sc.hasCursor():
				requests[i].Last = sc.backward
			case sc.backward:
				requests[i].Before = cursors[at.fromIndex]
			default:
				requests[i].After = cursors[at.fromIndex]
			}
		}
		contenders = append(contenders, contender{roleRiffle, "riffle", func(ctx context.Context, spot int) (page, error) {
			got, err := query.Page(ctx, requests[spot])
			if err != nil {
				return page{}, err
			}
			return page{got.Rows, got.HasNext && got.Next != "", got.HasPrev && got.Prev != ""}, nil
		}})
	}
	return contenders, nil
}

// walkForCursors gets cursors, by the place of their row, as a client would: by
// walking there. It has its own connection, so that its huge pages do not sway
// the server's plans for the measured ones.
func walkForCursors(ctx context.Context, measured *connection, scenarios []scenario) (map[int]string, error) {
	const stride = 20_000
	cursors := map[int]string{}
	for _, sc := range scenarios {
		for _, at := range sc.spots {
			if sc.hasCursor() {
				cursors[at.fromIndex] = ""
			}
		}
	}
	c, err := connect(ctx, measured.target, measured.dsn)
	if err != nil {
		return nil, err
	}
	defer c.close()
	query, err := prepareRiffle(ctx, c, whole(scenarios[0].sorting), riffle.Limits{MaxPageSize: stride})
	if err != nil {
		return nil, err
	}

	current, start := &riffle.Page[order]{HasNext: true}, 0
	for _, index := range slices.Sorted(maps.Keys(cursors)) {
		for index >= start+len(current.Rows) {
			start += len(current.Rows)
			if !current.HasNext {
				return nil, fmt.Errorf("the walk ended after %d rows; try -reload", start)
			}
			if current, err = query.Page(ctx, riffle.Request{Size: stride, After: current.Next}); err != nil {
				return nil, err
			}
		}
		if cursors[index], err = current.Cursor(index - start); err != nil {
			return nil, err
		}
	}
	return cursors, nil
}
