package sqlengine

import (
	"slices"
	"strconv"
	"strings"
)

// Draft is a page's statement before a dialect has spelled it. Its pieces are
// templates.
type Draft struct {
	*Block
	// Terms is the order in the direction of travel.
	Terms []Term
	// Limit is the most rows to return, or 0 for all.
	Limit int
	// Guard, if not empty, must hold or the statement must return no rows.
	Guard string
	// Index, if not nil, serves the order, or with Partial its leading keys.
	// Obvious means that it belongs to the first table and that no other could
	// serve the statement better.
	Index            *Index
	Partial, Obvious bool
	// Bounded means that the work between one row and the next is small.
	Bounded bool
	// Width, if not zero, is how many bytes of a text key a sort must look at.
	Width int
	// Version is a comment that differs between plans whose results differ in columns or types.
	Version string

	traits  *Traits
	access  *access
	from    bounds
	filters []string
	flags   []string
}

// Term is one term of a draft's ORDER BY.
type Term struct {
	*Key
	Desc, NullsFirst bool
	// AllNull means that the statement's conditions leave the key no other value.
	AllNull bool
}

// Position returns the term as an ordinal, which no alias can shadow.
func (t Term) Position() string { return strconv.Itoa(t.sortColumn + 1) }

// Select writes the SELECT with the given comments after its first word, a hint
// after its first table, and more conditions. It has no ORDER BY.
func (d *Draft) Select(hints, indexHint string, conditions ...string) string {
	return d.selectWith(hints, d.flags, indexHint, slices.Concat(conditions, d.filters))
}

// OrderBy writes a standard ORDER BY clause for the SELECT, after a space.
func (d *Draft) OrderBy() string { return d.orderBy(true) }

// OuterOrderBy is [Draft.OrderBy] for a statement that sees only its result.
func (d *Draft) OuterOrderBy() string { return d.orderBy(false) }

func (d *Draft) orderBy(inside bool) string {
	terms := make([]string, len(d.Terms))
	for i, term := range d.Terms {
		if terms[i] = term.Position(); inside && term.unselected {
			terms[i] = term.Sort()
		}
		terms[i] += direction(term.Desc, term.NullsFirst, d.traits)
	}
	return OrderBy(terms)
}

// OrderBy writes the clause for spelled terms after a space, or nothing for none.
func OrderBy(terms []string) string {
	if len(terms) == 0 {
		return ""
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

// LimitClause writes a standard LIMIT clause after a space, if there is a limit.
func (d *Draft) LimitClause() string {
	if d.Limit == 0 {
		return d.traits.AllRows
	}
	return " LIMIT " + strconv.Itoa(d.Limit)
}

// Chain returns the seek as one condition, which is empty on a first page.
func (d *Draft) Chain() string { return d.from.chain() }

// RangeStyle says how an engine likes its ranges.
type RangeStyle struct {
	// RowValues joins keys of one direction and one table into a row comparison.
	RowValues bool
	// Tie, if not nil, may respell the equality with which a range begins.
	Tie func(key *Key, param string) string
}

// Ranges returns the seek as disjoint conditions, each of which is one run of
// entries in a matching index. There is always at least one.
func (d *Draft) Ranges(style RangeStyle) []string {
	depth := min(d.access.depth, len(d.from))
	if depth == 0 {
		return []string{d.Chain()}
	}
	var ranges, equal []string
	add := func(condition string) {
		if condition != "" {
			ranges = append(ranges, strings.Join(append(slices.Clone(equal), condition), " AND "))
		}
	}
	rowEnd := 0
	for i, b := range d.from {
		if i >= depth && i >= rowEnd {
			add("(" + d.from[i:].chain() + ")")
			break
		}
		last := i == len(d.from)-1
		if i >= rowEnd {
			// Beside the user's own bound on a key, a row comparison may not be the one that seeks.
			if rowEnd = i + 1; style.RowValues && (i > 0 || !d.access.filtered) {
				rowEnd = i + d.from[i:].rowLength()
			}
			add(d.from[i:rowEnd].beyond(rowEnd == len(d.from)))
		}
		add(b.acrossNull())
		if last && b.null {
			add(b.equal())
		}
		if i == 0 && style.Tie != nil && b.plain() {
			equal = append(equal, style.Tie(b.Key, b.param))
		} else {
			equal = append(equal, b.equal())
		}
	}
	if ranges == nil {
		return []string{never}
	}
	slices.Reverse(ranges)
	return ranges
}
