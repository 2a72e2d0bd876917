package sqlengine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/riffle-db/riffle/internal/sqltext"
)

const never = "1 = 0"

// bound is one key's share of a position, seen in the direction of travel.
type bound struct {
	*Key
	desc, nullsFirst bool
	// crosses means that the statement may pass between NULLs and values.
	crosses bool
	null    bool
	// given marks the user's own value, which is not in the codec's stored form.
	given bool
	// inclusive marks the last bound of a position that includes its row.
	inclusive bool
	param     string
	shape     int
}

// bounds is a position. A seek normally includes the row at it: finding that row
// is what shows, at no extra cost, that the page has one before it.
type bounds []bound

// newBounds describes values, whose arguments are numbered from firstArg.
func newBounds(keys []*Key, values []Value, firstArg int, backward bool) bounds {
	var bs bounds
	for i := range values {
		if key, v := keys[i], &values[i]; v.Kind != skipped {
			bs = append(bs, bound{
				Key: key, desc: key.Desc != backward, nullsFirst: key.NullsFirst != backward, crosses: key.Nullable || v.Kind == Null,
				null: v.Kind == Null, given: v.Kind == Other, param: sqltext.Mark(firstArg + i), shape: key.shape(v),
			})
		}
	}
	return bs.including(true)
}

func (bs bounds) including(inclusive bool) bounds {
	if len(bs) > 0 {
		bs[len(bs)-1].inclusive = inclusive
	}
	return bs
}

func (k *Key) shape(v *Value) int {
	if k.Codec.Shape == nil || v.Kind == Null || v.Kind >= skipped {
		return 0
	}
	return k.Codec.Shape(v)
}

func (k *Key) isNull() string { return cmp.Or(k.Codec.IsNull, k.Sort()+" IS NULL") }

func (k *Key) notNull() string { return cmp.Or(k.Codec.NotNull, k.Sort()+" IS NOT NULL") }

// plain reports that the usual operators apply.
func (b bound) plain() bool { return !b.null && b.Codec.Compare == nil }

func (b bound) compare(op Op) string {
	if b.Codec.Compare != nil && (!b.given || b.Codec.Shape == nil) {
		return b.Codec.Compare(op, b.param, b.shape)
	}
	return cmp.Or(b.Codec.Operand, b.Sort()) + " " + string(op) + " " + b.param
}

func (b bound) equal() string {
	if b.null {
		return b.isNull()
	}
	return cmp.Or(b.compare(Equal), never)
}

// acrossNull is the condition for the NULLs that follow a value, or the values
// that follow a NULL. It is empty if there are none.
func (b bound) acrossNull() string {
	switch {
	case !b.crosses || b.null != b.nullsFirst:
		return ""
	case b.null:
		return b.notNull()
	}
	return b.isNull()
}

// rowLength is how many leading bounds one row comparison can cover.
func (bs bounds) rowLength() int {
	n := 1
	for n < len(bs) && bs[0].plain() && bs[n].plain() && bs[n].desc == bs[0].desc && sameTable(bs[0].attr, bs[n].attr) {
		n++
	}
	return n
}

// sameTable reports that one index could hold both a and b.
func sameTable(a, b *attr) bool {
	columns := slices.Concat(a.columns(), b.columns())
	return every(columns, func(c *attr) bool {
		first := columns[0]
		return c.source == first.source && (c.origin == nil || first.origin == nil || c.origin.Table == first.origin.Table)
	})
}

// beyond is the condition for the values that follow bs, compared as one row. It
// is empty if there are none.
func (bs bounds) beyond(orEqual bool) string {
	if bs[0].null {
		return ""
	}
	op := Greater
	if bs[0].desc {
		op = Less
	}
	if orEqual {
		op += Equal
	}
	if len(bs) == 1 {
		return bs[0].compare(op)
	}
	var keys, params []string
	for _, b := range bs {
		keys, params = append(keys, b.Sort()), append(params, b.param)
	}
	return "(" + strings.Join(keys, ", ") + ") " + string(op) + " (" + strings.Join(params, ", ") + ")"
}

// chain is the condition for the rows at or after the position.
func (bs bounds) chain() string {
	if len(bs) == 0 {
		return ""
	}
	b, last := bs[0], len(bs) == 1
	choices := []string{bs[:1].beyond(b.inclusive), b.acrossNull()}
	if !last {
		choices = append(choices, b.equal()+" AND ("+bs[1:].chain()+")")
	} else if b.null && b.inclusive {
		choices = append(choices, b.equal())
	}
	return cmp.Or(strings.Join(slices.DeleteFunc(choices, func(c string) bool { return c == "" }), " OR "), never)
}

// at is the condition for the rows at the position.
func (bs bounds) at() string {
	conditions := []string{"1 = 1"}
	for _, b := range bs {
		conditions = append(conditions, b.equal())
	}
	return strings.Join(conditions, " AND ")
}

// pins reports that all rows at or after the position share its value of key i.
func (bs bounds) pins(i int) bool {
	return i < len(bs) && every(bs[:i+1], func(b bound) bool { return bounds{b}.beyond(false) == "" && b.acrossNull() == "" })
}
