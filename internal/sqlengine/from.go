package sqlengine

import (
	"slices"

	"github.com/riffle-db/riffle/internal/sqltext"
)

// addFrom adds the sources under a node, and returns the columns that its * gives.
func (s *scope) addFrom(from *sqltext.From) []*attr {
	if from.Join != nil {
		return s.addJoin(from.Join)
	}
	before := slices.Clone(s.sources)
	src := s.addSource(from)
	if from.Lateral {
		src.given = before
		s.laterals++
		defer func() { s.laterals-- }()
	}
	if common := s.findCommon(s.tables, from.Table); common != nil {
		s.fillFromRelation(src, s.commonRelation(common).renamed(s.Traits, from.Columns))
	} else if from.Query != nil {
		s.fillFromRelation(src, s.query(from.Query, s.tables, nil).relation().renamed(s.Traits, from.Columns))
	} else if table := s.table(from); table != nil {
		s.fillFromTable(src, table)
	} else {
		s.fillFromRelation(src, s.opaqueRelation(from))
	}
	s.open = s.open || src.open
	return slices.DeleteFunc(slices.Clone(src.columns), func(column *attr) bool { return column.hidden })
}

// opaqueRelation is what little can be known of a function or an unreadable node.
func (r *resolver) opaqueRelation(from *sqltext.From) *relation {
	rel := (&relation{open: true}).renamed(r.Traits, from.Columns)
	for call := range from.Function.Calls() {
		switch {
		case r.effectOf(call)&(OneRow|Volatile) == OneRow:
			rel.keys = [][]int{{}}
		case from.Ordinality && from.Columns == nil:
			rel.outputs, rel.keys = unknownOutputs(1), [][]int{{0}}
			rel.outputs[0].name = "ordinality"
		case from.Ordinality && call.Name == "unnest" && len(from.Columns) == len(call.Args.List())+1:
			rel.keys = [][]int{{len(from.Columns) - 1}}
		}
		break // the others are in its arguments
	}
	return rel
}

func (r *resolver) table(from *sqltext.From) *Table {
	if from.Table == nil || r.err != nil {
		return nil
	}
	name := from.Table.String()
	if from.Only {
		name = "ONLY " + name
	}
	table, ok := r.catalog[name]
	if !ok {
		table, r.err = r.dialect.Table(r.session, from)
		if r.catalog[name] = table; table != nil {
			table.from = from
		}
	}
	return table
}

func (r *resolver) commonRelation(common *commonTables) *relation {
	if r.common[common.table] == nil {
		// This is all that a recursive table knows of itself.
		r.common[common.table] = (&relation{open: true}).renamed(r.Traits, common.table.Columns)
		r.common[common.table] = r.query(common.table.Query, common.sees, nil).relation().renamed(r.Traits, common.table.Columns)
	}
	return r.common[common.table]
}

func (s *scope) fillFromTable(src *source, table *Table) {
	src.table = table
	for i, column := range table.Columns {
		name := column.Name
		if i < len(src.from.Columns) {
			name = s.Fold(src.from.Columns[i])
		}
		added := s.addColumn(src, name, attr{origin: column, hidden: column.Hidden, mixed: column.Mixed, nullable: !column.NotNull, unindexed: !table.indexes(column)})
		s.present[added] = column.NotNull
	}
	for _, index := range table.Indexes {
		if key := src.columnsOf(index.Parts[:index.Unique]); len(key) > 0 {
			src.keys = append(src.keys, key)
		}
	}
}

// columnsOf returns the columns of src that parts index, or nil if one is missing.
func (src *source) columnsOf(parts []IndexPart) []*attr {
	var columns []*attr
	for _, part := range parts {
		i := slices.IndexFunc(src.columns, func(column *attr) bool { return column.origin == part.Column })
		if i < 0 || part.Column == nil {
			return nil
		}
		columns = append(columns, src.columns[i])
	}
	return columns
}

func (s *scope) fillFromRelation(src *source, rel *relation) {
	src.open = rel.open
	for _, out := range rel.outputs {
		like := *out.attr
		like.hidden = false
		// In a subquery's key, NULL is a value like any other.
		s.present[s.addColumn(src, out.name, like)] = true
	}
	for _, positions := range rel.keys {
		key := []*attr{}
		for _, i := range positions {
			key = append(key, src.columns[i])
		}
		src.keys = append(src.keys, key)
	}
	for _, column := range rel.fixed {
		src.fixed[column] = true
	}
}

// side is one operand of a join.
type side struct {
	sources []*source
	visible []*attr
	// facts[firstFact:endFact] of the scope come from inside it.
	firstFact, endFact int
}

func (s *scope) addSide(from *sqltext.From) *side {
	firstSource, firstFact := len(s.sources), len(s.facts)
	visible := s.addFrom(from)
	return &side{slices.Clip(s.sources[firstSource:]), visible, firstFact, len(s.facts)}
}

func (s *scope) addJoin(join *sqltext.Join) []*attr {
	left, right := s.addSide(join.Left), s.addSide(join.Right)
	var padded *padding
	switch join.Kind {
	case sqltext.Inner:
		if join.Comma && s.CommaJoinsInTurn && right.sources[0].outer {
			s.pad(left, nil)
		}
	case sqltext.Left:
		padded = s.pad(right, left)
	case sqltext.Right:
		padded = s.pad(left, right)
	case sqltext.Full:
		s.pad(left, nil)
		s.pad(right, nil)
		padded = new(padding)
	}
	visible := slices.Concat(left.visible, right.visible)
	s.learn(join.On, visible, padded)

	var merged []*attr
	for _, name := range s.sharedNames(join, left, right) {
		l, r := findColumn(left.visible, name), findColumn(right.visible, name)
		if l == nil || r == nil {
			s.open = true
			continue
		}
		s.equate(l, r, padded)
		one := s.mergedColumn(join.Kind, l, r)
		merged = append(merged, one)
		visible[slices.Index(visible, l)] = one
		at := len(left.visible) + slices.Index(visible[len(left.visible):], r)
		visible = slices.Delete(visible, at, at+1)
	}
	if s.UsingKeepsPlace {
		return visible
	}
	// Engines disagree on the order of the columns of a right join with shared ones.
	s.open = s.open || len(merged) > 0 && (join.Kind == sqltext.Right || len(merged) > 1 && !join.Natural)
	return append(slices.Clone(merged), slices.DeleteFunc(visible, func(a *attr) bool { return slices.Contains(merged, a) })...)
}

func (s *scope) sharedNames(join *sqltext.Join, left, right *side) []string {
	var names []string
	for _, name := range join.Using {
		names = append(names, s.Fold(name))
	}
	for _, column := range left.visible {
		if join.Natural && column.name != "" && findColumn(right.visible, column.name) != nil && !slices.Contains(names, column.name) {
			names = append(names, column.name)
		}
	}
	return names
}

// mergedColumn returns what the bare name of a column shared by USING means.
func (s *scope) mergedColumn(kind sqltext.JoinKind, l, r *attr) *attr {
	if groups := s.sel.Grouped || s.sel.Distinct; groups && s.DistinctAsGroup && l.origin != nil && r.origin != nil && l.origin.Type != r.origin.Type {
		// The engine groups by a conversion to the common type, which only the bare name means.
		converted := s.unknownColumn("merged "+l.id, s.Quote(l.name))
		converted.name = l.name
		return converted
	}
	switch kind {
	case sqltext.Right:
		return r
	case sqltext.Full:
		either := &attr{id: "coalesce " + l.id + " " + r.id, label: l.name, name: l.name, nullable: true, parts: []part{{sql: "COALESCE("}}}
		either.refer(l)
		either.parts = append(either.parts, part{sql: ","})
		either.refer(r)
		either.parts = append(either.parts, part{sql: ")"})
		return s.finish(either)
	default:
		return l
	}
}

// pad records that an outer join may put NULLs in place of one side. kept is the
// side that decides when, or nil in a full join.
func (s *scope) pad(padded, kept *side) *padding {
	var given []*source
	if kept != nil {
		given = kept.sources
	}
	for _, src := range padded.sources {
		src.outer = true
		for _, column := range src.columns {
			column.nullable = true
		}
		if single := func(key []*attr) bool { return len(key) == 0 }; kept == nil {
			src.keys = slices.DeleteFunc(src.keys, single)
		} else if slices.ContainsFunc(src.keys, single) {
			src.given = slices.Concat(src.given, given)
		}
	}
	for i := padded.firstFact; i < padded.endFact; i++ {
		if f := &s.facts[i]; f.from == nil && kept == nil {
			f.from = f.to
		} else if f.from == nil {
			f.given = slices.Concat(f.given, given)
		}
	}
	return &padding{padded.sources, given}
}
