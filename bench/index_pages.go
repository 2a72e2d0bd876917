package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/riffle-db/riffle"
)

var (
	nearFirstPageGoal = atMost(10)
	growthGoal        = atMost(2)
	offsetGoal        = atLeast(1000)
	sqliteOffsetGoal  = atLeast(200)
	deferredJoinGoal  = atLeast(200)
	totalGoal         = atLeast(100)
)

var errWrongTotal = errors.New("wrong total")

// jumper asks Riffle for the numbered pages of a listing, which must not change meanwhile.
type jumper struct {
	*indexSuite
	listing
	conn  *connection
	query *riffle.Query[order]
	total int64
}

func (s *indexSuite) newJumper(ctx context.Context, c *connection, place int) (*jumper, error) {
	j := &jumper{indexSuite: s, listing: listingsFor(c.data.rows)[place], conn: c}
	var err error
	// With this limit, a jump that cannot use the page index fails and says why.
	if j.query, err = prepareRiffle(ctx, c, j.listing, riffle.Limits{MaxPageSize: s.size, MaxSkip: 1}, riffle.WithoutFolding()); err != nil {
		return nil, err
	}
	first, err := j.page(ctx, 1, riffle.Exact)
	if err != nil {
		return nil, err
	}
	j.total = first.Total.Value
	return j, nil
}

func (j *jumper) pages() int { return (int(j.total) + j.size - 1) / j.size }

func (j *jumper) page(ctx context.Context, number int, total riffle.TotalMode) (*riffle.Page[order], error) {
	return j.query.Page(ctx, riffle.Request{Size: j.size, Number: number, Total: total}, j.args...)
}

func (j *jumper) firstPage(total riffle.TotalMode) *result {
	return j.entrant("first", total, func() int { return 1 })
}

func (j *jumper) randomPage(total riffle.TotalMode) *result {
	return j.entrant("jump", total, func() int { return 1 + rand.IntN(j.pages()) })
}

func (j *jumper) entrant(name string, total riffle.TotalMode, number func() int) *result {
	if total != "" {
		name += "+total"
	}
	return entrant(name, func(ctx context.Context) error {
		got, err := j.page(ctx, number(), total)
		if err == nil && total != "" && got.Total.Value != j.total {
			return errWrongTotal
		}
		return err
	})
}

// rival times a slow way to skip, at evenly spread depths, and has it judge
// Riffle's rows. It returns nil under -floor-only.
func (j *jumper) rival(ctx context.Context, prepare func(context.Context, *connection, listing, int) (skipFunc, error)) (*result, error) {
	if j.floorOnly {
		return nil, nil
	}
	skip, err := prepare(ctx, j.conn, j.listing, j.size)
	if err != nil {
		return nil, err
	}
	var number int
	var want page
	return j.sample(func(i int) (err error) {
		number = 1 + j.pages()*(2*i+1)/(2*j.samples)
		want, err = skip(ctx, (number-1)*j.size)
		return err
	}, func() error {
		got, err := j.page(ctx, number, "")
		if err == nil && (len(got.Rows) == 0 || !slices.EqualFunc(got.Rows, want.rows, order.equal)) {
			return fmt.Errorf("%s, page %d: %w", j.name, number, errWrongRows)
		}
		return err
	})
}

// count times COUNT(*), and has it judge Riffle's total. It returns nil under -floor-only.
func (j *jumper) count(ctx context.Context) (*result, error) {
	if j.floorOnly {
		return nil, nil
	}
	query, _ := j.conn.placeholders("SELECT COUNT(*) FROM orders" + j.where)
	var want int64
	return j.sample(func(int) error { return j.conn.value(ctx, query, &want, j.args...) }, func() error {
		if j.total != want {
			return fmt.Errorf("%s: %w: %d, not %d", j.name, errWrongTotal, j.total, want)
		}
		return nil
	})
}

// warm reads the table and its indexes into the caches, which the other tables share.
func (s *indexSuite) warm(ctx context.Context, c *connection) error {
	if s.floorOnly {
		return nil
	}
	for _, by := range sortings {
		skip, err := prepareDeferredJoin(ctx, c, whole(by), s.size)
		if err != nil {
			return err
		}
		if _, err := skip(ctx, c.data.rows); err != nil {
			return err
		}
	}
	return c.value(ctx, "SELECT MAX(total_cents) FROM orders", new(int64))
}

// eachCase visits every chosen listing while the tables have a backlog. visit
// gets a jumper for each table.
func (s *indexSuite) eachCase(ctx context.Context, tables []*connection, backlog int, visit func([]*jumper) error) error {
	for _, c := range tables {
		if err := c.change(ctx, backlog); err != nil {
			return err
		}
	}
	for _, place := range s.cases {
		var jumpers []*jumper
		for _, c := range tables {
			j, err := s.newJumper(ctx, c, place)
			if err != nil {
				return err
			}
			jumpers = append(jumpers, j)
		}
		if err := visit(jumpers); err != nil {
			return err
		}
	}
	for _, c := range tables {
		if err := c.restore(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *indexSuite) measureJumps(ctx context.Context) error {
	if err := errors.Join(s.warm(ctx, s.large), s.warm(ctx, s.small)); err != nil {
		return err
	}
	overOffset, overDeferred := offsetGoal, deferredJoinGoal
	if s.large.server == nil {
		overOffset, overDeferred = sqliteOffsetGoal, bound{}
	}
	fmt.Fprintln(s.out, "\nA jump to a random page. The goals are for the larger table.")
	printHeader(s.out, "Query", "Rows in the table", "Page 1", "Jump", nearFirstPageGoal.title("÷ page 1"), growthGoal.title("÷ smaller table"),
		"OFFSET", overOffset.title("÷ jump"), "Deferred join", overDeferred.title("÷ jump"))
	return s.eachCase(ctx, s.both(), usualBacklog, func(jumpers []*jumper) error {
		var firsts, jumps []*result
		for _, j := range jumpers {
			firsts, jumps = append(firsts, j.firstPage("")), append(jumps, j.randomPage(""))
		}
		if err := s.race(ctx, spotsPerScenario, slices.Concat(firsts, jumps)...); err != nil {
			return err
		}
		for i, j := range jumpers {
			offset, err := j.rival(ctx, prepareOffset)
			if err != nil {
				return err
			}
			deferred, err := j.rival(ctx, prepareDeferredJoin)
			if err != nil {
				return err
			}
			isLarge, growth := j.conn == s.large, absent
			if isLarge {
				growth = growthGoal.cell(jumps[0], jumps[1])
			}
			printRow(s.out, j.name, fmt.Sprint(j.conn.data.rows), timeCell(firsts[i]), timeCell(jumps[i]),
				nearFirstPageGoal.onlyIf(isLarge).cell(jumps[i], firsts[i]), growth,
				timeCell(offset), overOffset.onlyIf(isLarge).cell(offset, jumps[i]),
				timeCell(deferred), overDeferred.onlyIf(isLarge).cell(deferred, jumps[i]))
		}
		return nil
	})
}

func (s *indexSuite) measureTotals(ctx context.Context) error {
	fmt.Fprintln(s.out, "\nAn exact total, which comes with a page.")
	printHeader(s.out, "Query", "Total", "COUNT(*)", "Page 1 + total", totalGoal.title("COUNT ÷ that"), "Jump + total", totalGoal.title("COUNT ÷ that"))
	return s.eachCase(ctx, []*connection{s.large}, usualBacklog, func(jumpers []*jumper) error {
		j := jumpers[0]
		count, err := j.count(ctx)
		if err != nil {
			return err
		}
		first, jump := j.firstPage(riffle.Exact), j.randomPage(riffle.Exact)
		if err := s.race(ctx, spotsPerScenario, first, jump); err != nil {
			return err
		}
		printRow(s.out, j.name, fmt.Sprint(j.total), timeCell(count), timeCell(first), totalGoal.cell(count, first), timeCell(jump), totalGoal.cell(count, jump))
		return nil
	})
}

func (s *indexSuite) measureBacklogs(ctx context.Context) error {
	fmt.Fprintln(s.out, "\nThe cost of a backlog.")
	printHeader(s.out, "Backlog", "Query", "Page 1", "Jump", "÷ page 1", "Page 1 + total")
	for _, backlog := range []int{0, usualBacklog, 10 * usualBacklog} {
		err := s.eachCase(ctx, []*connection{s.large}, backlog, func(jumpers []*jumper) error {
			j := jumpers[0]
			first, jump, total := j.firstPage(""), j.randomPage(""), j.firstPage(riffle.Exact)
			if err := s.race(ctx, spotsPerScenario, first, jump, total); err != nil {
				return err
			}
			printRow(s.out, fmt.Sprint(backlog), j.name, timeCell(first), timeCell(jump), ratioCell(jump, first), timeCell(total))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
