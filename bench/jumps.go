package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/riffle-db/riffle"
)

// mostWideRows keeps the wide table to about a gigabyte.
const mostWideRows = 1_000_000

var (
	anyPageGoal  = atMost(1.1)
	widePageGoal = atLeast(5)
)

// planJumps measures numbered pages without a page index, on narrow and on wide rows.
func planJumps(ctx context.Context, s *session) (steps []step, err error) {
	for _, t := range s.targets {
		for _, data := range []dataset{{rows: s.rows}, {rows: min(s.rows, mostWideRows), computed: true, wide: true}} {
			chosen := slices.DeleteFunc(slices.Clone(sortings), func(by sorting) bool {
				return !s.filter.MatchString(t.name + "/" + data.width() + "/" + by.name)
			})
			if len(chosen) == 0 {
				continue
			}
			c, err := s.open(ctx, t, data)
			if err != nil {
				return nil, err
			}
			steps = append(steps, step{t.name, func() error { return measureJumps(ctx, s, c, chosen) }})
		}
	}
	return steps, nil
}

// measureJumps times numbered pages beside a prepared OFFSET, which also judges
// their rows.
func measureJumps(ctx context.Context, s *session, c *connection, chosen []sorting) error {
	fmt.Fprintf(s.out, "\n### %s, %d %s rows\n", c.title, c.data.rows, c.data.width())
	leadTitle, hasLeadGoal := "OFFSET ÷ Riffle", c.data.wide && c.server != nil
	if hasLeadGoal {
		leadTitle = widePageGoal.title(leadTitle) + " at the deepest"
	}
	printHeader(s.out, "Order", "Rows skipped", "Strategy", "Riffle, ms", "OFFSET, ms", anyPageGoal.title("Riffle ÷ OFFSET"), leadTitle)
	deepest := c.data.rows / 2
	skips := slices.DeleteFunc([]int{s.size, 200, 1000, 5000, 10_000, 50_000}, func(skip int) bool { return skip >= deepest })
	for _, by := range chosen {
		log.Printf("%s/%s/%s", c.name, c.data.width(), by.name)
		query, err := prepareRiffle(ctx, c, whole(by), riffle.Limits{MaxPageSize: s.size, MaxSkip: c.data.rows, Timeout: time.Hour})
		if err != nil {
			return err
		}
		offset, err := prepareOffset(ctx, c, whole(by), s.size)
		if err != nil {
			return err
		}
		for _, skip := range append(skips, deepest) {
			number := skip/s.size + 1
			var own, theirs []time.Duration
			// Off the clock, since whichever goes first fills the caches for the other.
			got, err := query.Page(ctx, riffle.Request{Size: s.size, Number: number})
			if err != nil {
				return err
			}
			for began := time.Now(); len(own) < s.samples || len(own) < 5*s.rounds && time.Since(began) < s.budget; {
				start := time.Now()
				if got, err = query.Page(ctx, riffle.Request{Size: s.size, Number: number}); err != nil {
					return err
				}
				between := time.Now()
				want, err := offset(ctx, (number-1)*s.size)
				if err != nil {
					return err
				}
				own, theirs = append(own, between.Sub(start)), append(theirs, time.Since(between))
				if !slices.EqualFunc(got.Rows, want.rows, order.equal) {
					return fmt.Errorf("%s, page %d: %w", by.name, number, errWrongRows)
				}
			}
			jump, plain := &result{time: median(own)}, &result{time: median(theirs)}
			printRow(s.out, by.name, fmt.Sprint(skip), string(got.Strategy), timeCell(jump), timeCell(plain),
				anyPageGoal.cell(jump, plain), widePageGoal.onlyIf(hasLeadGoal && skip == deepest).cell(plain, jump))
		}
	}
	return nil
}
