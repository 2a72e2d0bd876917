package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/riffle-db/riffle"
)

// measureJumps times numbered pages beside a prepared OFFSET, which also judges
// their rows.
func measureJumps(ctx context.Context, c *connection, opts options, w io.Writer) error {
	fmt.Fprintf(w, "\n### %s\n", c.title)
	printHeader(w, "Order", "Rows skipped", "Strategy", "Riffle, ms", "OFFSET, ms", "OFFSET ÷ Riffle")
	for _, s := range sortings {
		query, err := prepareRiffle(ctx, c, s, riffle.Limits{MaxPageSize: opts.size, MaxSkip: opts.rows})
		if err != nil {
			return err
		}
		for _, skip := range []int{200, 1000, 5000, 50_000, opts.rows / 2} {
			if skip > opts.rows/2 {
				continue
			}
			number := skip/opts.size + 1
			offset, err := offsetContender(ctx, c, scenario{sorting: s, size: opts.size, spots: []spot{{offset: (number - 1) * opts.size}}})
			if err != nil {
				return err
			}
			var own, theirs []time.Duration
			var got *riffle.Page[order]
			for began := time.Now(); len(own) < 3 || len(own) < 5*opts.rounds && time.Since(began) < opts.budget; {
				start := time.Now()
				if got, err = query.Page(ctx, riffle.Request{Size: opts.size, Number: number}); err != nil {
					return err
				}
				between := time.Now()
				want, err := offset.fetch(ctx, 0)
				if err != nil {
					return err
				}
				own, theirs = append(own, between.Sub(start)), append(theirs, time.Since(between))
				if !slices.EqualFunc(got.Rows, want.rows, order.equal) {
					return fmt.Errorf("%s, page %d: %w", s.name, number, errWrongRows)
				}
			}
			jump, plain := &result{time: median(own)}, &result{time: median(theirs)}
			printRow(w, s.name, fmt.Sprint(skip), string(got.Strategy), timeCell(jump), timeCell(plain), ratioCell(plain, jump))
		}
	}
	return nil
}
