package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/riffle-db/riffle/pageindex"
)

// indexSuite measures the page index on one target.
type indexSuite struct {
	*session
	// small has a tenth of the rows of large.
	large, small *connection
	// cases are the places in [listingsFor] of the listings to measure.
	cases []int
}

// indexPart is a table in the report.
type indexPart struct {
	name    string
	measure func(*indexSuite, context.Context) error
	// pages marks the parts that read pages. The driver matters to no other.
	pages bool
	// built marks the parts that need the page indexes of orders.
	built bool
}

var indexParts = []indexPart{
	{"build", (*indexSuite).measureBuilds, false, false},
	{"jumps", (*indexSuite).measureJumps, true, true},
	{"totals", (*indexSuite).measureTotals, true, true},
	{"backlog", (*indexSuite).measureBacklogs, true, true},
	{"fold", (*indexSuite).measureFolds, false, true},
	{"writes", (*indexSuite).measureWrites, false, false},
	{"bulk", (*indexSuite).measureBulkLoad, false, false},
}

func indexPartNames() string {
	var names []string
	for _, part := range indexParts {
		names = append(names, part.name)
	}
	return strings.Join(names, ",")
}

// chooseIndexParts keeps the order of [indexParts], so that a build comes first.
func chooseIndexParts(list string) ([]indexPart, error) {
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.ContainsFunc(indexParts, func(part indexPart) bool { return part.name == name }) {
			return nil, fmt.Errorf("no part is named %q", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(indexParts), func(part indexPart) bool { return !slices.Contains(names, part.name) }), nil
}

func planPageIndex(ctx context.Context, s *session) (steps []step, err error) {
	for _, t := range s.targets {
		suite := &indexSuite{session: s}
		for i, l := range listingsFor(s.rows) {
			if s.filter.MatchString(t.name + "/" + l.name) {
				suite.cases = append(suite.cases, i)
			}
		}
		parts := slices.DeleteFunc(slices.Clone(s.parts), func(part indexPart) bool { return t.native && !part.pages })
		if len(suite.cases) == 0 || len(parts) == 0 {
			continue
		}
		if suite.large, err = s.open(ctx, t, dataset{rows: s.rows, computed: true}); err != nil {
			return nil, err
		}
		if suite.small, err = s.open(ctx, t, dataset{rows: s.rows / 10, computed: true}); err != nil {
			return nil, err
		}
		for _, c := range suite.both() {
			if err := c.restore(ctx); err != nil {
				return nil, fmt.Errorf("%s: %w", t.name, err)
			}
		}
		if s.parts[0].built {
			if err := suite.buildMissing(ctx); err != nil {
				return nil, fmt.Errorf("%s: %w", t.name, err)
			}
		}
		steps = append(steps, step{t.name, func() error { return suite.measure(ctx, parts) }})
	}
	if steps != nil {
		printIndexPreamble(s)
	}
	return steps, nil
}

func printIndexPreamble(s *session) {
	printSetting(s.out, s.options)
	fmt.Fprintf(s.out, "Times are milliseconds: the median of %d rounds of %d pages, or with (n) of n slow samples.\n", s.rounds, spotsPerScenario)
	fmt.Fprintf(s.out, "Unless a table says otherwise, each index has a backlog of %d changes: a quarter inserts, a quarter deletes,\n", usualBacklog)
	fmt.Fprint(s.out, "and half from key updates, each of which counts as two. Nothing folds in the background.\n\n")
	for _, l := range listingsFor(s.rows) {
		fmt.Fprintf(s.out, "- %s: `%s`\n", l.name, keyMark.ReplaceAllString(strings.TrimSpace(l.clauses()), "?"))
	}
}

func (s *indexSuite) both() []*connection { return []*connection{s.large, s.small} }

func (s *indexSuite) measure(ctx context.Context, parts []indexPart) error {
	var version string
	if err := s.large.value(ctx, s.large.versionQuery, &version); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "\n### %s (%s)\n", s.large.title, version)
	for _, part := range parts {
		log.Printf("%s: %s", s.large.name, part.name)
		if part.built {
			if err := s.buildMissing(ctx); err != nil {
				return err
			}
		}
		if err := part.measure(s, ctx); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	return nil
}

// buildMissing gives both tables a page index for each sorting, unless they have them.
func (s *indexSuite) buildMissing(ctx context.Context) error {
	for _, c := range s.both() {
		if c.pageIndexes != nil {
			continue
		}
		for _, by := range sortings {
			index, err := c.findPageIndex(ctx, by)
			if err == nil && index == nil {
				log.Printf("%s: building the page index for %s on %d rows", c.name, by.name, c.data.rows)
				index, err = c.buildPageIndex(ctx, "orders", by)
			}
			if err != nil {
				return err
			}
			c.pageIndexes = append(c.pageIndexes, index)
		}
		if err := c.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

// findPageIndex returns the ready index of orders for a sorting, or nil.
func (c *connection) findPageIndex(ctx context.Context, by sorting) (*pageindex.Index, error) {
	indexes, err := pageindex.List(ctx, c.forRiffle(), "orders")
	for _, index := range indexes {
		status, err := index.Status(ctx)
		if err != nil {
			return nil, err
		}
		if status.State == pageindex.Ready && strings.HasPrefix(status.Order, by.keys[0].name) {
			return index, nil
		}
	}
	return nil, err
}

func (c *connection) buildPageIndex(ctx context.Context, table string, by sorting) (*pageindex.Index, error) {
	return pageindex.Build(ctx, c.forRiffle(), pageindex.Spec{Table: table, Order: by.String()})
}

func fold(ctx context.Context, index *pageindex.Index) error {
	_, err := index.Fold(ctx)
	return err
}

func (c *connection) dropPageIndexes(ctx context.Context, table string) error {
	indexes, err := pageindex.List(ctx, c.forRiffle(), table)
	for _, index := range indexes {
		if err := index.Drop(ctx); err != nil {
			return err
		}
	}
	return err
}
