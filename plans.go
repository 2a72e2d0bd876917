package riffle

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/riffle-db/riffle/internal/engine"
)

const (
	// longestCachedStatement keeps the cache bounded in bytes as well as entries.
	longestCachedStatement = 32 << 10

	// A slow page suggests that the indexes have changed, and makes planning
	// cheap by comparison. It retires a plan that has reached planRest. A page
	// is slow if it takes slowPage, and slowRow more for each of its rows.
	slowPage = 50 * time.Millisecond
	slowRow  = 50 * time.Microsecond
	planRest = 5 * time.Second
)

// planCache remembers the most recently prepared statements.
type planCache struct {
	slots *lru.Cache[planKey, *planSlot]
}

type planKey struct{ text, uniqueBy, order string }

// planSlot holds the current plan of one statement. Queries keep their slot
// after the cache has evicted it.
type planSlot struct {
	spec    engine.Spec
	current atomic.Pointer[datedPlan]
}

type datedPlan struct {
	engine.Plan
	made time.Time
}

func newPlanCache(size int) (*planCache, error) {
	slots, err := lru.New[planKey, *planSlot](size)
	return &planCache{slots}, err
}

// slot returns the slot for spec, which may not hold a plan yet.
func (c *planCache) slot(spec engine.Spec) *planSlot {
	if len(spec.Text) > longestCachedStatement {
		return &planSlot{spec: spec}
	}
	key := planKey{spec.Text, strings.Join(spec.UniqueBy, "\x00"), spec.Order}
	slot, ok := c.slots.Get(key)
	if !ok {
		slot = &planSlot{spec: spec}
		c.slots.Add(key, slot)
	}
	return slot
}

// plan returns the current plan, making one if there is none. Callers that race
// each make their own: none waits on another's transaction or context.
func (s *planSlot) plan(ctx context.Context, db Database) (*datedPlan, error) {
	if plan := s.current.Load(); plan != nil {
		return plan, nil
	}
	fresh, err := db.Plan(ctx, s.spec)
	if err != nil {
		return nil, err
	}
	plan := &datedPlan{fresh, time.Now()}
	s.current.Store(plan)
	return plan, nil
}

// retire makes the next request plan again, unless one already has.
func (s *planSlot) retire(plan *datedPlan) {
	s.current.CompareAndSwap(plan, nil)
}
