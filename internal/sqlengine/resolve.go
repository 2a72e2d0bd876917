package sqlengine

import (
	"slices"
	"strconv"

	"github.com/riffle-db/riffle/internal/engine"
	"github.com/riffle-db/riffle/internal/sqltext"
)

// resolver binds the names of one statement to the catalog.
type resolver struct {
	*Traits
	dialect  Dialect
	session  Session
	effectOf func(sqltext.Call) Effect

	// catalog holds the tables by their names as written.
	catalog map[string]*Table
	common  map[*sqltext.CommonTable]*relation
	// keepsHeld is as in [plan].
	keepsHeld bool
	// laterals counts the lateral subqueries around the query being resolved.
	laterals int
	// expanded counts the bytes of the aliases that have been written out.
	expanded int
	// err is the first failure to read the catalog or to stay within a limit.
	err error
}

// maxExpansion bounds what a statement can grow by when its aliases are written out.
const maxExpansion = 1 << 20

func (r *resolver) mayExpand(alias *attr) bool {
	if r.expanded += len(alias.sql); r.expanded > maxExpansion && r.err == nil {
		r.err = engine.Errorf(engine.ErrLimit, "written out, the aliases within expressions pass the limit of %d bytes; compute them in a subquery", maxExpansion)
	}
	return r.err == nil
}

// commonTables is the chain of WITH entries that a query can see.
type commonTables struct {
	table *sqltext.CommonTable
	// sees is what the entry's own query can see.
	sees   *commonTables
	parent *commonTables
}

func (r *resolver) enter(with *sqltext.With, tables *commonTables) *commonTables {
	if with == nil {
		return tables
	}
	var entries []*commonTables
	for i := range with.Tables {
		tables = &commonTables{table: &with.Tables[i], sees: tables, parent: tables}
		entries = append(entries, tables)
	}
	if with.Text.At(1).Is("RECURSIVE") || r.AlwaysRecursive {
		for _, entry := range entries {
			entry.sees = tables
		}
	}
	return tables
}

func (r *resolver) findCommon(tables *commonTables, name sqltext.Tokens) *commonTables {
	for ; tables != nil && len(name) == 1; tables = tables.parent {
		if r.Fold(tables.table.Name) == r.Fold(&name[0]) {
			return tables
		}
	}
	return nil
}

// query resolves q. names, if not nil, are those that the engine gave its columns.
func (r *resolver) query(q *sqltext.Query, tables *commonTables, names []string) *scope {
	tables = r.enter(q.With, tables)
	var s *scope
	if sel := q.Arms[0].Select; len(q.Arms) == 1 && sel != nil {
		s = r.block(sel, tables, names)
	} else {
		s = r.setOperation(q, tables, names)
	}
	s.atMostOne = q.LimitsToOne()
	return s
}

func (r *resolver) block(sel *sqltext.Select, tables *commonTables, names []string) *scope {
	s := r.newScope(sel, tables)
	if sel.From != nil {
		s.visible = s.addFrom(sel.From)
	}
	s.joinFacts = len(s.facts)
	s.learn(sel.Where, s.visible, nil)
	for _, item := range sel.Items {
		s.addItem(item)
	}
	if names != nil {
		s.adoptNames(names)
	}
	for _, ts := range sel.GroupBy {
		s.groupBy = append(s.groupBy, s.groupTerm(ts))
	}
	for _, ts := range sel.DistinctOn {
		s.distinctOn = append(s.distinctOn, s.orderTerm(ts))
	}
	for _, out := range s.outputs {
		s.effects |= out.attr.effects
	}
	having := new(attr)
	s.noteEffects(having, sel.Having)
	s.effects |= having.effects
	if sel.Subtotals {
		s.addSubtotals()
	}
	return s
}

func (s *scope) addItem(item sqltext.Item) {
	if !item.Star {
		out := output{attr: s.expression(item.Expr, false)}
		if item.Alias != nil {
			out.name = s.Fold(item.Alias)
		} else if bare := item.Expr.Bare(); bare.IsName() {
			out.name = s.Fold(&bare[len(bare)-1])
		}
		s.outputs = append(s.outputs, out)
		return
	}
	s.hasStar = true
	columns, open := s.visible, s.open
	if len(item.Expr) > 0 {
		columns, open = nil, true
		if item.Expr.IsName() {
			if src := s.findSource(item.Expr); src != nil {
				columns, open = src.columns, src.open
			}
		}
	}
	if open && s.gapAt < 0 {
		s.gapAt = len(s.outputs)
	}
	for _, column := range columns {
		if !column.hidden {
			s.outputs = append(s.outputs, output{column.name, column})
		}
	}
	if open {
		s.gapEnd, s.gapStars = len(s.outputs), append(s.gapStars, item)
	}
}

// adoptNames makes the outputs agree with the engine's account of the result.
// Those that a star of unknown width covers are then known by name, or else only
// by position, which means that they have no SQL.
func (s *scope) adoptNames(names []string) {
	if s.gapAt < 0 && len(s.outputs) != len(names) || len(s.outputs) > len(names) {
		s.gapAt, s.gapEnd, s.gapStars = 0, len(s.outputs), nil
	}
	if s.gapAt >= 0 {
		after := s.outputs[s.gapEnd:]
		var middle []output
		gap := names[s.gapAt : len(names)-len(after)]
		for i, name := range gap {
			column := s.starColumn(name)
			if column == nil || slices.Contains(gap[:i], name) || slices.Contains(gap[i+1:], name) {
				column = s.unknownColumn("#"+strconv.Itoa(s.gapAt+i), "")
				column.label = name
			}
			middle = append(middle, output{attr: column})
		}
		s.outputs, s.gapAt = slices.Concat(s.outputs[:s.gapAt], middle, after), -1
	}
	for i, name := range names {
		if s.outputs[i].name == "" {
			s.outputs[i].name = name
		}
	}
}

// starColumn returns the column of that name under the one star of unknown width,
// or nil if it cannot be named.
func (s *scope) starColumn(name string) *attr {
	if len(s.gapStars) != 1 {
		return nil
	}
	qualifier, folded := s.gapStars[0].Expr, s.FoldStored(name)
	if len(qualifier) == 0 {
		if known := findColumn(s.visible, folded); known != nil {
			return known
		}
		return s.unknownColumn("?"+folded, s.Quote(name))
	}
	if !qualifier.IsName() || s.findSource(qualifier) == nil {
		return nil
	}
	src := s.findSource(qualifier)
	if known := findColumn(src.columns, folded); known != nil {
		return known
	}
	return s.unknownColumn("?"+folded+" of "+src.name, src.prefix+s.Quote(name))
}

// ordinal returns the output that ts numbers, or nil.
func (s *scope) ordinal(ts sqltext.Tokens) *attr {
	if n, ok := ts.Ordinal(); ok && n >= 1 && n <= len(s.outputs) && (s.gapAt < 0 || n <= s.gapAt) {
		return s.outputs[n-1].attr
	}
	return nil
}

// orderTerm resolves a term of ORDER BY, where an output's name beats a column's.
func (s *scope) orderTerm(ts sqltext.Tokens) *attr {
	ts = ts.Bare()
	if found := s.outputNamed(ts); found != nil && found.collation != "" && found.collation != "BINARY" {
		return s.wrap("", found, " COLLATE "+s.Quote(found.collation))
	} else if found != nil {
		return found
	}
	if n := len(ts); s.CollatedAliases && n > 2 && ts[n-2].Is("COLLATE") {
		if found := s.outputNamed(ts[:n-2].Bare()); found != nil {
			return s.wrap("", found, " "+ts[n-2:].String())
		}
	}
	return s.expression(ts, s.AliasesInExpressions)
}

func (s *scope) outputNamed(ts sqltext.Tokens) *attr {
	if found := s.ordinal(ts); found != nil {
		return found
	}
	if found := s.alias(ts); found != nil {
		return found
	}
	return s.armItems[ts.String()]
}

// groupTerm resolves a term of GROUP BY, where a column's name beats an output's.
func (s *scope) groupTerm(ts sqltext.Tokens) *attr {
	ts = ts.Bare()
	if found := s.ordinal(ts); found != nil {
		return found
	}
	return s.expression(ts, ts.IsName() || s.AliasesInExpressions)
}

// addSubtotals accounts for the rows in which grouped columns are NULL.
func (s *scope) addSubtotals() {
	for _, grouped := range s.groupBy {
		if grouped.nullable {
			grouping := s.wrap("GROUPING ( ", grouped, ") ")
			grouping.effects |= Aggregates
			s.groupings = append(s.groupings, grouping)
		}
	}
	for _, src := range s.sources {
		for _, column := range src.columns {
			column.nullable = true
		}
	}
}
