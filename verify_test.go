package riffle_test

import (
	"context"
	"strings"
	"testing"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/internal/engine"
	"github.com/riffle-db/riffle/sqlite"
)

// tampered is a real database that counts its plans and may spoil their fetches.
type tampered struct {
	engine.Database
	plans *int
	spoil func(seek *engine.Seek, fetch func() engine.Flags) engine.Flags
}

func (db tampered) Plan(ctx context.Context, spec engine.Spec) (engine.Plan, error) {
	*db.plans++
	plan, err := db.Database.Plan(ctx, spec)
	return tamperedPlan{plan}, err
}

func (db tampered) Snapshot(_ context.Context, fn func(engine.Database) error) error { return fn(db) }

type tamperedPlan struct{ engine.Plan }

func (p tamperedPlan) Fetch(ctx context.Context, db engine.Database, seek engine.Seek, args []any, sink engine.Sink) (flags engine.Flags, err error) {
	fetch := func() engine.Flags {
		flags, err = p.Plan.Fetch(ctx, db.(tampered).Database, seek, args, sink)
		return flags
	}
	return db.(tampered).spoil(&seek, fetch), err
}

func (p tamperedPlan) Unpaged(ctx context.Context, db engine.Database, args []any, sink engine.Sink) error {
	return p.Plan.Unpaged(ctx, db.(tampered).Database, args, sink)
}

func TestVerifyReportsInjectedFaults(t *testing.T) {
	for want, spoil := range map[string]func(*engine.Seek, func() engine.Flags) engine.Flags{
		"forward walk: repeat: 1 rows too many; the walk first differs at row 5": func(seek *engine.Seek, fetch func() engine.Flags) engine.Flags {
			seek.From.Inclusive = seek.From.Set
			return fetch()
		},
		"backward walk: gap: 2 rows missing; the walk first differs at row 5": func(seek *engine.Seek, fetch func() engine.Flags) engine.Flags {
			flags := fetch()
			flags.Ahead = flags.Ahead && !seek.Backward
			return flags
		},
		"forward walk: disorder": func(seek *engine.Seek, fetch func() engine.Flags) engine.Flags {
			seek.Backward = seek.Backward || seek.Limit == engine.NoLimit
			return fetch()
		},
		"has_next or has_prev is wrong after 4 rows": func(_ *engine.Seek, fetch func() engine.Flags) engine.Flags {
			return engine.Flags{Ahead: fetch().Ahead}
		},
	} {
		db, _ := openShop()
		defer db.Close()
		pager := must(riffle.New(tampered{sqlite.FromDB(db), new(int), spoil}, riffle.WithKey(secret)))
		v := must(must(riffle.Prepare[int](t.Context(), pager, "SELECT id FROM orders")).Verify(t.Context(), 4, nil))
		if got := strings.Join(v.Faults, "\n"); !strings.Contains(got, want) {
			t.Errorf("got the faults %q, want %q", got, want)
		}
	}
}
