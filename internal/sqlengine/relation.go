package sqlengine

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/riffle-db/riffle/internal/sqltext"
)

// relation is a query as seen from outside.
type relation struct {
	outputs []output
	// open means that it has further columns, so that positions mean nothing.
	open bool
	// keys are sets of positions that tell its rows apart.
	keys  [][]int
	fixed []*Column
}

func (s *scope) relation() *relation {
	rel := &relation{outputs: s.outputs, open: s.gapAt >= 0}
	// A key is of use outside only if its columns have names there.
	for _, usable := range []func(output) bool{func(out output) bool { return out.name != "" }, func(output) bool { return true }} {
		var candidates []*attr
		for _, out := range s.outputs {
			if usable(out) {
				candidates = append(candidates, out.attr)
			}
		}
		if key, ok := s.complete(nil, s.keysFirst(candidates)); ok {
			rel.keys = append(rel.keys, s.positions(key))
			break
		}
	}
	for i, out := range s.outputs {
		if len(rel.keys) > 0 && out.attr.source != nil && s.unique([]*attr{out.attr}) {
			rel.keys = append(rel.keys, []int{i})
		}
	}
	s.noteFixed()
	for _, src := range s.sources {
		for column := range src.fixed {
			rel.fixed = append(rel.fixed, column)
		}
	}
	return rel
}

func (s *scope) position(a *attr) int {
	return slices.IndexFunc(s.outputs, func(out output) bool { return out.attr == a })
}

func (s *scope) positions(attrs []*attr) []int {
	positions := make([]int, len(attrs))
	for i, a := range attrs {
		positions[i] = s.position(a)
	}
	return positions
}

// renamed applies the column list of an alias.
func (rel *relation) renamed(t *Traits, names []*sqltext.Token) *relation {
	if len(names) == 0 {
		return rel
	}
	renamed := *rel
	renamed.outputs = slices.Clone(rel.outputs)
	if rel.open || len(names) > len(rel.outputs) {
		renamed = relation{open: true, outputs: unknownOutputs(len(names))}
	}
	for i, name := range names {
		renamed.outputs[i].name = t.Fold(name)
	}
	return &renamed
}

func unknownOutputs(n int) []output {
	outputs := make([]output, n)
	for i := range outputs {
		outputs[i].attr = &attr{nullable: true, mixed: true}
	}
	return outputs
}

func (r *resolver) setOperation(q *sqltext.Query, tables *commonTables, names []string) *scope {
	arms := make([]*relation, len(q.Arms))
	for i, arm := range q.Arms {
		switch {
		case arm.Select != nil:
			arms[i] = r.block(arm.Select, tables, nil).relation()
		case arm.Nested != nil:
			arms[i] = r.query(arm.Nested, tables, nil).relation()
		default:
			arms[i] = &relation{open: true}
		}
	}
	rel := combine(q.Arms, arms, names)
	s := r.newScope(nil, tables)
	s.armItems = map[string]*attr{}
	src := s.addSource(new(sqltext.From))
	s.fillFromRelation(src, rel)
	for i, column := range src.columns {
		column.id, column.collation = "#"+strconv.Itoa(i), laterCollation(arms, i)
		s.outputs = append(s.outputs, output{rel.outputs[i].name, column})
	}
	if s.visible = src.columns; rel.open {
		s.gapAt = 0
	}
	for _, arm := range q.Arms {
		if arm.Select != nil {
			s.noteArmItems(arm.Select.Items)
		}
	}
	return s
}

// laterCollation returns the collation of the first arm that has one for output
// i, unless that is the first arm. Of expressions, only some have one.
func laterCollation(arms []*relation, i int) string {
	for n, arm := range arms {
		if arm.open || i >= len(arm.outputs) {
			break
		}
		a := arm.outputs[i].attr
		if a.origin != nil && n > 0 {
			return a.origin.Collation
		}
		if label := strings.ToUpper(a.label); a.parts == nil || strings.Contains(label, "COLLATE") || strings.HasPrefix(label, "CAST") || strings.HasPrefix(label, "+") {
			break
		}
	}
	return ""
}

// noteArmItems lets ORDER BY name an output as any arm spells it.
func (s *scope) noteArmItems(items []sqltext.Item) {
	for i, item := range items {
		if item.Star {
			s.hasStar = true
			return
		}
		spellings := []string{item.Expr.Bare().String()}
		if item.Alias != nil {
			spellings = append(spellings, item.Alias.Text)
		}
		for _, spelling := range spellings {
			if i < len(s.outputs) && s.armItems[spelling] == nil {
				s.armItems[spelling] = s.outputs[i].attr
			}
		}
	}
}

// combine describes the result of a set operation.
func combine(operations []sqltext.Arm, arms []*relation, names []string) *relation {
	first := arms[0]
	if len(arms) == 1 && !first.open && (names == nil || len(names) == len(first.outputs)) {
		return first
	}
	rel := &relation{open: first.open && names == nil}
	if names == nil {
		for _, out := range first.outputs {
			names = append(names, out.name)
		}
	}
	rel.outputs = unknownOutputs(len(names))
	aligned := !slices.ContainsFunc(arms, func(arm *relation) bool { return arm.open || len(arm.outputs) != len(names) })
	for i, out := range rel.outputs {
		rel.outputs[i].name, out.attr.mixed = names[i], !aligned
		for _, arm := range arms {
			if arm.open || i >= len(arm.outputs) {
				continue
			}
			a := arm.outputs[i].attr
			if a.effects&Volatile != 0 {
				out.attr.effects, out.attr.culprit = Volatile, a.culprit
			}
			out.attr.dynamic = out.attr.dynamic || a.dynamic
			out.attr.mixed = out.attr.mixed || !sameDomain(a, first.outputs[i].attr)
		}
	}
	last := operations[len(operations)-1]
	anyAll := slices.ContainsFunc(operations, func(arm sqltext.Arm) bool { return arm.All })
	if len(arms) > 1 && !rel.open && (!anyAll || !last.All && last.Operation != "INTERSECT") {
		all := make([]int, len(names))
		for i := range all {
			all[i] = i
		}
		rel.keys = [][]int{all}
	} else if key, ok := taggedKey(arms); aligned && ok {
		rel.keys = [][]int{key}
	}
	return rel
}

// plainTag matches the literals that no collation or conversion takes for one another.
var plainTag = regexp.MustCompile(`^('[a-z][a-z0-9_]*'|0|[1-9][0-9]{0,8})$`)

// taggedKey finds a key of arms that are put end to end: a key of each, and a
// column in which each has a literal of its own.
func taggedKey(arms []*relation) ([]int, bool) {
	var key []int
	for _, arm := range arms {
		if len(arm.keys) == 0 || len(arm.outputs) != len(arms[0].outputs) {
			return nil, false
		}
		key = append(key, arm.keys[0]...)
	}
	slices.Sort(key)
	key = slices.Compact(key)
	for i := range arms[0].outputs {
		tags := map[string]bool{}
		for _, arm := range arms {
			a := arm.outputs[i].attr
			if tag, _, _ := strings.Cut(strings.ToLower(a.label), "::"); a.constant && plainTag.MatchString(tag) {
				tags[tag] = true
			}
		}
		if len(tags) == len(arms) {
			return append(key, i), true
		}
	}
	return nil, false
}
