package sqlengine

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// gauge measures the rows that pass a filter, in one state of a page index. Up is
// the direction of the index.
//
// The filter holds for one run of rows. So all rows between two marks that pass it
// do, and only the ends of the run have to be counted in the table.
type gauge struct {
	// run is that of a ruler.
	*run
	ix    *pageIndex
	state *indexState
	// reversed means that the ruler's order runs down.
	reversed bool
	// columns says which of the index's keys each of the ruler's is, or -1.
	columns []int
	blocks  *markBlocks
	audit
	// stored holds the bytes to which each slot's values refer.
	stored [3][]byte
}

// point is a place between two rows: just below a key, or just above it.
type point struct {
	slot   int
	values []Value
	above  bool
}

// stretch is the rows between two points. A nil one is the end of the filter's run.
type stretch struct{ low, high *point }

// The slots of a gauge's points.
const (
	originSlot = iota
	nearSlot
	farSlot
)

// newGauge returns a gauge of the whole table. Release it.
func (ix *pageIndex) newGauge(s Session, state *indexState) (*gauge, error) {
	r, err := ix.ruler.newRun(s.ctx, s.db, nil)
	return &gauge{run: r, ix: ix, state: state, columns: ix.columnsOf(ix.ruler), blocks: recentMarks}, err
}

func (ix *pageIndex) columnsOf(ruler *plan) []int {
	columns := make([]int, len(ruler.keys))
	for i, key := range ruler.keys {
		columns[i] = slices.IndexFunc(ix.Keys, func(k *Key) bool { return k.Origin.Name == key.Origin.Name })
	}
	return columns
}

// pointAt keeps a copy of a stored key in a slot.
func (g *gauge) pointAt(slot int, key []byte) (*point, error) {
	g.stored[slot] = append(g.stored[slot][:0], key...)
	return &point{slot: slot, values: g.slot(slot)}, decodeKey(g.stored[slot], g.slot(slot))
}

// side is the condition for the keys on one side of a point.
func (g *gauge) side(p *point, up bool) string {
	return g.position(p.values, p.slot, up == g.reversed).including(up != p.above).chain()
}

// within lists the conditions for the keys in a stretch, without the filter.
func (g *gauge) within(st stretch) (conditions []string) {
	if st.low != nil {
		conditions = append(conditions, g.side(st.low, true))
	}
	if st.high != nil {
		conditions = append(conditions, g.side(st.high, false))
	}
	return conditions
}

// ask runs the statement that spell writes. Its text may depend only on kind, n
// and the points.
func (g *gauge) ask(kind byte, n int, points []*point, spell func() string, read func(Rows) error) error {
	id := binary.AppendVarint(append(make([]byte, 0, 64), 0xff, 0xff, 0xff, kind), int64(n))
	for _, p := range points {
		if p == nil {
			id = append(id, 0xff)
		} else {
			id = g.appendShapes(append(id, byte(p.slot<<1|way(p.above))), p.values)
		}
	}
	stmt := g.statements.get(id)
	if stmt == nil {
		stmt = g.newStatement(spell(), true)
		g.statements.put(id, stmt)
	}
	return g.query(stmt, read)
}

// seekDraft selects keys from a point on, or from an end.
func (g *gauge) seekDraft(from *point, up bool, limit int, skips bool) *Draft {
	v := variant{backward: up == g.reversed, limit: limit, skips: true}
	if from != nil {
		v.seeks, v.from, v.fromSlot, v.strict = true, from.values, from.slot, up == from.above
	}
	d := g.draft(&v)
	// The stamp stands in for the guard, and the filter is all in the index.
	d.Guard, d.Bounded, d.Obvious = "", true, d.Index != nil && !d.Partial
	if !skips {
		d.skip, d.reach = "", ""
	}
	return d
}

// over returns the ruler's block for one of the side tables.
func (g *gauge) over(table string) *Block {
	b := *g.block
	b.fromHead, b.fromTail = table+" AS "+ruled, ""
	return &b
}

// The bounds on [Draft.Reach].
const (
	shortestReach = 1 << 12
	longestReach  = 1 << 16
)

// step passes over rows from a point, and reads the key of the next into g.key.
func (g *gauge) step(from *point, up bool, skip int64) (found bool, err error) {
	reach := 0
	if skip < longestReach {
		reach = max(1<<bits.Len(uint(skip)), shortestReach)
	}
	g.numbers = [2]int64{skip, skip + 1}
	err = g.ask('s', reach|way(up), []*point{from}, func() string {
		d := g.seekDraft(from, up, 1, true)
		d.Reach = reach
		return g.dialect.Spell(d)
	}, func(rows Rows) error {
		if found = rows.Next(); !found {
			return nil
		}
		return g.readKey(rows, g.readColumns)
	})
	return found, err
}

func (g *gauge) session() Session { return Session{g.ctx, g.db} }
