package sqlengine

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"

	"github.com/riffle-db/riffle/internal/sqltext"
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
	// backlog is the size of the log at the first measurement, or -1 before that.
	backlog int64
	// stored holds the bytes to which each slot's values refer.
	stored [3][]byte
}

// point is a place between two rows: just below a key, or just above it.
type point struct {
	slot   int
	values []Value
	above  bool
}

// mark is the point at which a span begins. It is nil for an end of the table.
type mark struct {
	*point
	span int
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
	return &gauge{run: r, ix: ix, state: state, backlog: -1}, err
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

// firstRow reads the key of a result's first row into g.key, and the integer that
// follows the ruler's columns, if there is one, into extra.
func (g *gauge) firstRow(found *bool, extra *int64) func(Rows) error {
	return func(rows Rows) error {
		if *found = rows.Next(); !*found {
			return nil
		}
		if extra == nil {
			return g.readKey(rows, g.readColumns)
		}
		g.peeked = append(append(g.peeked[:0], g.readColumns...), g.block.width)
		err := g.readKey(rows, g.peeked)
		*extra = g.values[len(g.keys)].Int()
		return err
	}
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
	g.seek.Skip, g.limit = int(skip), 1
	err = g.ask('s', reach|way(up), []*point{from}, func() string {
		d := g.seekDraft(from, up, 1, true)
		d.Reach = reach
		return g.dialect.Spell(d)
	}, g.firstRow(&found, nil))
	return found, err
}

// firstMark returns the first mark that passes the filter, going from a point. If
// there is no filter and no point, that is the end itself.
func (g *gauge) firstMark(from *point, up bool, slot int) (m mark, found bool, err error) {
	if from == nil && g.block.where == "" {
		return mark{span: way(!up) * g.state.Len()}, true, nil
	}
	var id int64
	err = g.ask('f', way(up), []*point{from}, func() string {
		d := g.seekDraft(from, up, 1, false)
		d.Block, d.flags = g.over(g.ix.Marks), []string{ruled + ".riffle_id"}
		d.Index, d.Obvious, d.Partial = &Index{Name: g.ix.Name + MarksUp}, true, false
		if !up && g.ix.Mirrored() {
			d.Index.Name = g.ix.Name + MarksDown
		}
		return g.dialect.Spell(d)
	}, g.firstRow(&found, &id))
	if err != nil || !found {
		return m, false, err
	}
	if m.span = g.state.Find(id); m.span < 0 {
		return m, false, g.ix.unlessRaced(g.session(), g.state, errMarksDamaged)
	}
	m.point, err = g.pointAt(slot, g.key)
	return m, true, err
}

var errMarksDamaged = broken("its marks and its counts disagree")

// markOf returns the mark at which a span begins, if it passes the filter.
func (g *gauge) markOf(span, slot int) (m mark, found bool, err error) {
	if m.span = span; span == 0 || span == g.state.Len() {
		return m, g.block.where == "", nil
	}
	g.seek.Skip = int(g.state.Mark(span))
	err = g.ask('m', 0, nil, func() string {
		d := g.plainDraft(g.over(g.ix.Marks), 1)
		d.filters = []string{ruled + ".riffle_id = " + sqltext.Mark(g.params.Count+3*len(g.keys))}
		return g.dialect.Spell(d)
	}, g.firstRow(&found, nil))
	switch {
	case err == nil && found:
		m.point, err = g.pointAt(slot, g.key)
	case err == nil && g.block.where == "":
		err = g.ix.unlessRaced(g.session(), g.state, errMarksDamaged)
	}
	return m, found, err
}

func (g *gauge) session() Session { return Session{g.ctx, g.db} }

// measure returns the rows from one mark up to another, if there are marks, plus
// those in the stretches. It reads the log and the stretches in one statement.
func (g *gauge) measure(marks *[2]mark, stretches ...stretch) (int64, error) {
	var points []*point
	var folded int64
	if marks != nil {
		points, folded = append(points, marks[0].point, marks[1].point), g.state.Start(marks[1].span)-g.state.Start(marks[0].span)
	}
	for _, st := range stretches {
		points = append(points, st.low, st.high)
	}
	// Each stretch lies within a span, whose size the log may have changed by anything.
	for limit := 2*int(g.state.head.Spacing) + 100; ; limit *= 8 {
		var backlog, logged int64
		var counts [2]int64
		dest := []any{&backlog, &logged, &counts[0], &counts[1]}[:2+len(stretches)]
		err := g.ask('c', limit<<1|way(marks != nil), points, func() string { return g.spellMeasure(marks, stretches, limit) }, EachRow(dest, nil))
		if err != nil {
			return 0, err
		}
		if marks != nil && g.backlog < 0 {
			g.backlog = backlog
		}
		if g.traits.ChainsSeek || max(counts[0], counts[1]) < int64(limit) {
			return folded + logged + counts[0] + counts[1], nil
		}
	}
}

func (g *gauge) spellMeasure(marks *[2]mark, stretches []stretch, limit int) string {
	b, items := &Block{Hints: " "}, []string{"0", "0"}
	if marks != nil {
		between := conjunction(append(g.within(stretch{marks[0].point, marks[1].point}), g.block.where, "1 = 1"))
		b.fromHead = g.ix.Log + " AS " + ruled
		items = []string{"count(*)", "COALESCE(sum(CASE WHEN " + between + " THEN riffle_delta END), 0)"}
		if g.ix.Watched != "" {
			items[1] += " + (SELECT count(*) FROM " + g.ix.Watched + " AS " + ruled + " WHERE " + between + ")"
		}
	}
	for _, st := range stretches {
		items = append(items, "("+g.spellCount(st, limit)+")")
	}
	b.items = strings.Join(items, ", ")
	return g.dialect.Spell(g.plainDraft(b, 1))
}

// spellCount counts a stretch in the table. Where only one end can bound the scan,
// the limit is the other.
func (g *gauge) spellCount(st stretch, limit int) string {
	from, up := st.low, true
	if from == nil && st.high != nil {
		from, up = st.high, false
	}
	d := g.seekDraft(from, up, limit, false)
	d.Nested, d.Version = true, ""
	if g.traits.ChainsSeek {
		count := *d.Block
		count.items = "count(*)"
		d.Block, d.Terms, d.from, d.filters, d.Limit = &count, nil, nil, g.within(st), 1
		return g.dialect.Spell(d)
	}
	counted := "*"
	if up && st.high != nil {
		d.flags, counted = []string{"CASE WHEN " + g.side(st.high, false) + " THEN 1 END AS riffle_within"}, "riffle_within"
	}
	return "SELECT count(" + counted + ") FROM (" + g.dialect.Spell(d) + ") AS riffle_stretch"
}

// conjunction joins the conditions that are not empty.
func conjunction(conditions []string) string {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c string) bool { return c == "" })
	if len(conditions) == 0 {
		return ""
	}
	return "(" + strings.Join(conditions, ") AND (") + ")"
}

// count returns the rows in a stretch, of which at most one end is a point.
func (g *gauge) count(st stretch) (int64, error) {
	low, found, err := g.firstMark(st.low, true, nearSlot)
	var high mark
	if found && err == nil {
		high, found, err = g.firstMark(st.high, false, farSlot)
	}
	if err != nil {
		return 0, err
	}
	if !found || high.span <= low.span {
		return g.measure(nil, st)
	}
	var ends []stretch
	if low.point != nil {
		ends = append(ends, stretch{st.low, low.point})
	}
	if high.point != nil {
		ends = append(ends, stretch{high.point, st.high})
	}
	return g.measure(&[2]mark{low, high}, ends...)
}

// keyAt passes over rows from origin, and reads the key of the next into g.key.
func (g *gauge) keyAt(origin *point, up bool, skip int64) (found bool, err error) {
	near, found, err := g.firstMark(origin, up, nearSlot)
	if err != nil {
		return false, err
	} else if !found {
		return g.step(origin, up, skip)
	}
	// The mark to start from is best on the side from which the engine can read.
	spacing, lean := g.state.head.Spacing, int64(0)
	if g.accessFor(up == g.reversed).stubborn {
		lean = spacing
	} else if g.accessFor(up != g.reversed).stubborn {
		lean = -spacing
	}
	aim := skip + lean
	if near.point != nil {
		aim -= spacing / 2
	}
	for previous := -1; ; {
		far, err := g.markAhead(near, up, aim)
		if err != nil {
			return false, err
		}
		passed, err := g.distance(origin, near, far, up)
		if err != nil {
			return false, err
		}
		left := skip - passed
		if wrongSide := lean != 0 && (left >= 0) == (lean > 0); wrongSide && far.span != previous {
			previous, aim, lean = far.span, aim+left+lean, 2*lean
			continue
		}
		if left < 0 {
			return g.step(far.point, !up, -left-1)
		}
		if far.point == nil && far.span != near.span {
			return false, nil // nothing lies beyond the far end
		}
		return g.step(far.point, up, left)
	}
}

// markAhead returns the mark that passes the filter and is nearest to some rows
// beyond near, going by the tally alone.
func (g *gauge) markAhead(near mark, up bool, rows int64) (mark, error) {
	span := max(g.state.Nearest(g.state.Start(near.span)+rows), near.span)
	if !up {
		span = min(g.state.Nearest(g.state.Start(near.span)-rows), near.span)
	}
	if span == near.span {
		return near, nil
	}
	far, found, err := g.markOf(span, farSlot)
	if err == nil && !found {
		far, found, err = g.firstMark(nil, !up, farSlot)
	}
	if err == nil && !found {
		err = errRaced
	}
	return far, err
}

// distance returns the rows from origin to far, by way of near.
func (g *gauge) distance(origin *point, near, far mark, up bool) (int64, error) {
	marks, start := [2]mark{near, far}, stretch{origin, near.point}
	if !up {
		marks, start = [2]mark{far, near}, stretch{near.point, origin}
	}
	switch {
	case near.point == nil && far.span == near.span:
		return 0, nil
	case near.point == nil:
		return g.measure(&marks)
	}
	return g.measure(&marks, start)
}
