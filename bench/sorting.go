package main

import (
	"slices"
	"strings"
)

// column is a column that some sorting uses.
type column struct {
	name, field string
	nullable    bool
	// value is what a statement binds: nil for NULL.
	value func(order) any
	// rank sorts as the value does. It is not asked about NULL.
	rank func(order) int64
}

var (
	idColumn = column{"id", "ID", false,
		func(o order) any { return o.ID },
		func(o order) int64 { return o.ID }}
	statusColumn = column{"status", "Status", false,
		func(o order) any { return o.Status },
		func(o order) int64 { return int64(slices.Index(statuses, o.Status)) }}
	createdColumn = column{"created_at", "CreatedAt", false,
		func(o order) any { return o.CreatedAt },
		func(o order) int64 { return o.CreatedAt.Unix() }}
	shippedColumn = column{"shipped_at", "ShippedAt", true,
		func(o order) any {
			if o.ShippedAt == nil {
				return nil
			}
			return *o.ShippedAt
		},
		func(o order) int64 { return o.ShippedAt.Unix() }}
)

type key struct {
	column
	descending bool
}

// sorting is an ORDER BY that ends in id. Only its first key may be nullable.
type sorting struct {
	name string
	keys []key
}

var byStatus = sorting{"status", []key{{statusColumn, false}, {createdColumn, true}, {idColumn, false}}}

var sortings = []sorting{
	{"created", []key{{createdColumn, true}, {idColumn, true}}},
	byStatus,
	{"shipped", []key{{shippedColumn, false}, {idColumn, false}}},
}

func (s sorting) String() string {
	terms := make([]string, len(s.keys))
	for i, k := range s.keys {
		if terms[i] = k.name; k.descending {
			terms[i] += " DESC"
		}
	}
	return strings.Join(terms, ", ")
}

func (s sorting) reversedIf(reverse bool) sorting {
	s.keys = slices.Clone(s.keys)
	for i := range s.keys {
		s.keys[i].descending = s.keys[i].descending != reverse
	}
	return s
}

func (s sorting) mixed() bool {
	return slices.ContainsFunc(s.keys, func(k key) bool { return k.descending != s.keys[0].descending })
}

func (s sorting) nullable() bool { return s.keys[0].nullable }

func (s sorting) index() string { return "orders_" + s.name }

// indexKeys ascend where all the keys descend, as most schemas have it.
func (s sorting) indexKeys() string { return s.reversedIf(s.keys[0].descending).String() }

// mirrorIndex has every direction of [sorting.index] flipped.
func (s sorting) mirrorIndex() string { return s.index() + "_mirror" }
