package sqlengine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/riffle-db/riffle/internal/engine"
	"github.com/riffle-db/riffle/internal/sqltext"
)

// maxKeys bounds the size of a seek's condition.
const maxKeys = 64

const uniqueByFix = "name columns that tell the rows apart with riffle.UniqueBy or --unique-by"

// order is a unique order for a scope.
type order struct {
	keys []*Key
	// terms is how many terms of ORDER BY it needs, and added how many of its
	// keys, at the end, come from Riffle.
	terms, added int
	// leading is how many keys match the first terms of ORDER BY one for one.
	leading int
	// unordered means that the user gave no ORDER BY.
	unordered bool
	// proven is false if its uniqueness rests on the user's word.
	proven bool
}

func (o *order) attrs() []*attr {
	attrs := make([]*attr, len(o.keys))
	for i, key := range o.keys {
		attrs[i] = key.attr
	}
	return attrs
}

func (o *order) append(a *attr, desc, nullsFirst bool) {
	o.keys = append(o.keys, &Key{
		Label: a.label, Desc: desc, NullsFirst: nullsFirst, Nullable: a.nullable,
		Origin: a.origin, Mixed: a.mixed, Dynamic: a.dynamic, attr: a,
	})
}

// nullsFirst is the engine's own placement.
func (t *Traits) nullsFirst(desc bool) bool { return desc == t.NullsLargest }

// resolveOrder makes the user's order unique. With a record, it makes the same
// choices as the plan that wrote it.
func (s *scope) resolveOrder(terms []sqltext.Term, uniqueBy []string, record *orderRecord) (*order, error) {
	attrs, err := s.termAttrs(terms)
	if err != nil {
		return nil, err
	}
	stated, err := s.statedAttrs(uniqueBy)
	if err != nil {
		return nil, err
	}
	s.noteFixed()
	// Under loose equality the user's terms may still have rows to tell apart.
	strict := *s
	strict.facts = slices.DeleteFunc(slices.Clone(s.facts), func(f fact) bool { return f.loose || s.keepsHeld })
	constant, o := strict.closure(nil), new(order)
	for i, a := range attrs {
		if record == nil && strict.unique(o.attrs()) || record != nil && i == record.terms || len(o.keys) > maxKeys {
			break
		}
		o.terms++
		pinned := a.constant || constant.known[a] && a.origin != nil && !s.subtotals()
		if term := terms[i]; !pinned && !slices.Contains(o.attrs(), a) {
			o.append(a, term.Desc, term.NullsFirst || !term.NullsLast && s.nullsFirst(term.Desc))
		}
		if len(o.keys) == o.terms {
			o.leading = o.terms
		}
	}
	given := len(o.keys)
	candidates := s.candidates()
	if record != nil {
		err = record.restore(o, slices.Concat(candidates, stated))
	} else {
		s.addTiebreakers(o, candidates, stated)
	}
	o.added, o.proven = len(o.keys)-given, s.unique(o.attrs())
	if o.unordered = len(terms) == 0; o.unordered {
		o.leading = len(o.keys)
	}
	switch {
	case err != nil:
		return nil, err
	case len(o.keys) > maxKeys:
		return nil, engine.Errorf(engine.ErrLimit, "a unique order needs more than the limit of %d sort keys; %s", maxKeys, uniqueByFix)
	case o.proven || len(stated) > 0 && every(stated, s.closure(o.attrs()).has):
		s.noteUnstable(o)
		return o, nil
	case record != nil:
		return nil, engine.Errorf(engine.ErrSchemaChanged, "the order of this cursor is no longer unique; start again from the first page")
	}
	return nil, engine.Errorf(engine.ErrNotUnique, "%s; %s", s.whyNotUnique(candidates), uniqueByFix)
}

func (s *scope) termAttrs(terms []sqltext.Term) ([]*attr, error) {
	attrs := make([]*attr, len(terms))
	for i, term := range terms {
		bare := term.Expr.Bare()
		a := s.orderTerm(bare)
		_, numbered := bare.Ordinal()
		switch {
		case numbered && s.ordinal(bare) == nil:
			return nil, engine.Errorf(engine.ErrStatement, "ORDER BY %s is not the position of a selected column", bare)
		case len(bare) == 2 && bare[0].IsOperator("+") && bare[1].Kind == sqltext.Number, len(bare) == 1 && bare[0].Is("TRUE", "FALSE"):
			return nil, engine.Errorf(engine.ErrStatement, "ORDER BY %s is a position on some servers and a constant on others; write a plain position or remove it", bare)
		case len(bare) == 1 && bare[0].Kind == sqltext.Param:
			return nil, engine.Errorf(engine.ErrStatement, "ORDER BY %s: a parameter is a value and cannot name a column; write the column in the statement", bare)
		case bare.IsRow():
			return nil, engine.Errorf(engine.ErrStatement, "ORDER BY %s sorts by a row; list its parts as separate terms", bare)
		case a.effects&Aggregates != 0 && !s.grouped():
			return nil, engine.Errorf(engine.ErrStatement, "ORDER BY %s aggregates, and the statement has no GROUP BY and selects no aggregate", bare)
		case a.effects&Volatile != 0:
			return nil, engine.Errorf(engine.ErrStatement, "ORDER BY %s has no stable order, because %s can change from page to page; pass the time as an argument, or to shuffle, sort by a hash of the key and a seed", bare, a.culprit)
		}
		attrs[i] = a
		s.effects |= a.effects
	}
	return attrs, nil
}

func (s *scope) statedAttrs(columns []string) ([]*attr, error) {
	var attrs []*attr
	for _, name := range columns {
		var a *attr
		if i := slices.IndexFunc(s.outputs, func(out output) bool { return out.name == name }); i >= 0 {
			a = s.outputs[i].attr
		} else if ts, err := s.Tokenize(name, 1); err == nil && ts.IsName() {
			a = s.orderTerm(ts)
		}
		if a == nil || a.opaque && !s.open && s.position(a) < 0 {
			return nil, engine.Errorf(engine.ErrStatement, "the unique-by column %q is not a column of the statement", name)
		}
		if a.effects&Volatile != 0 {
			return nil, engine.Errorf(engine.ErrStatement, "the unique-by column %q depends on %s, which can change from page to page", name, a.culprit)
		}
		attrs = append(attrs, a)
	}
	return attrs, nil
}

// candidates lists what may be added to the order, best first.
func (s *scope) candidates() []*attr {
	var attrs []*attr
	switch {
	case s.distinctOn != nil:
		attrs = s.distinctOn
	case s.distinct():
		attrs = s.outputAttrs()
	case s.grouped() && s.HasGrouping:
		attrs = slices.Concat(s.groupBy, s.groupings)
	case s.grouped():
		attrs = s.groupBy
	default:
		for _, src := range s.sources {
			attrs = append(attrs, src.columns...)
		}
		// A subquery's column without a name cannot be referred to.
		attrs = slices.DeleteFunc(attrs, func(a *attr) bool { return a.name == "" && s.sel != nil })
	}
	return s.keysFirst(attrs)
}

// addTiebreakers completes the order if it can, as an index would have it.
func (s *scope) addTiebreakers(o *order, candidates, stated []*attr) {
	if s.unique(o.attrs()) {
		return
	}
	var added []*attr
	if len(stated) > 0 {
		covered := func(attrs []*attr) bool { return every(stated, s.closure(attrs).has) }
		if !covered(o.attrs()) {
			s.continueIndex(o, stated, covered)
		}
		added = slices.DeleteFunc(slices.Clone(stated), s.closure(o.attrs()).has)
	} else if _, provable := s.complete(o.attrs(), candidates); provable {
		s.continueIndex(o, candidates, func(attrs []*attr) bool {
			src := attrs[len(attrs)-1].source
			// With no order given, a primary key leads even if it allows NULLs.
			byKey := len(o.keys) == 0 && len(src.keys) > 0 && every(src.keys[0], func(a *attr) bool { return slices.Contains(attrs, a) || a.fixed() })
			return byKey || s.unique(attrs) || s.closure(attrs).settled[src]
		})
		added, _ = s.complete(o.attrs(), candidates)
	}
	desc := len(o.keys) > 0 && o.keys[len(o.keys)-1].Desc
	for _, a := range added {
		// A key that allows NULLs does nearly all the work of an unstable one.
		for _, column := range append(slices.Clone(weakKey(a)), a) {
			if !slices.Contains(o.attrs(), column) && slices.Contains(slices.Concat(candidates, stated), column) {
				o.append(column, desc, s.nullsFirst(desc))
			}
		}
	}
}

// weakKey returns, for an unstable column, the best other key of its table.
func weakKey(a *attr) []*attr {
	if a.unstable() && a.source.table != nil && len(a.source.keys) > 0 && !slices.Contains(a.source.keys[0], a) {
		return a.source.keys[0]
	}
	return nil
}

// noteUnstable keeps unstable keys out of the cursors that can do without them.
func (s *scope) noteUnstable(o *order) {
	for i, key := range o.keys {
		weak := weakKey(key.attr)
		for _, column := range weak {
			key.onlyForNulls = append(key.onlyForNulls, slices.Index(o.attrs()[:i], column))
		}
		if key.attr.unstable() && (weak == nil || slices.Contains(key.onlyForNulls, -1)) {
			key.Keyless, key.onlyForNulls = true, nil
		}
	}
}

func (s *scope) whyNotUnique(candidates []*attr) string {
	switch {
	case s.effects&ReturnsSet != 0:
		return "a function in the select list returns several rows for one"
	case s.sel == nil:
		return "the arms of the set operation can hold equal rows (each would have to select its key and a literal of its own)"
	case s.subtotals():
		return "a subtotal's NULL cannot be told from a stored NULL"
	}
	c := s.closure(candidates)
	for _, src := range s.sources {
		name := cmp.Or(src.from.Table.String(), strings.TrimSuffix(src.prefix, "."), "the FROM clause")
		switch {
		case c.settled[src] || s.grouped() || s.distinct():
		case src.table == nil:
			return "nothing proves that the rows of " + name + " differ in the columns that it selects"
		case src.table.View:
			return "the view " + name + " has no key"
		default:
			return "the table " + name + " has no primary key or unique index on NOT NULL columns that holds for every row at all times"
		}
	}
	return "no stable columns are known to tell its rows apart"
}

// text spells the order for people.
func (o *order) text(t *Traits) string {
	terms := make([]string, len(o.keys))
	for i, key := range o.keys {
		terms[i] = key.Label + direction(key.Desc, key.NullsFirst, t)
	}
	return strings.Join(terms, ", ")
}

// direction spells a direction, and a placement that is not the engine's own.
func direction(desc, nullsFirst bool, t *Traits) string {
	var text string
	if desc {
		text = " DESC"
	}
	switch {
	case nullsFirst == t.nullsFirst(desc):
		return text
	case nullsFirst:
		return text + " NULLS FIRST"
	}
	return text + " NULLS LAST"
}
