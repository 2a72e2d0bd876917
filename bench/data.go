package main

import "time"

// order is a row of the table. Every contender scans into it.
type order struct {
	ID         int64
	CustomerID int64
	Status     string
	TotalCents int64
	Note       string
	CreatedAt  time.Time
	ShippedAt  *time.Time
}

const (
	columns   = "id, customer_id, status, total_cents, note, created_at, shipped_at"
	selectAll = "SELECT " + columns + " FROM orders"
)

// fields returns scan targets that match [columns].
func (o *order) fields() []any {
	return []any{&o.ID, &o.CustomerID, &o.Status, &o.TotalCents, &o.Note, &o.CreatedAt, &o.ShippedAt}
}

func (o order) equal(p order) bool {
	sameTimes := o.CreatedAt.Equal(p.CreatedAt) &&
		(o.ShippedAt == nil) == (p.ShippedAt == nil) && (o.ShippedAt == nil || o.ShippedAt.Equal(*p.ShippedAt))
	o.CreatedAt, o.ShippedAt = p.CreatedAt, p.ShippedAt
	return sameTimes && o == p
}

var (
	// statuses is in sorted order.
	statuses = []string{"cancelled", "paid", "pending", "shipped"}
	notes    = []string{"", "Gift wrap, no invoice in the parcel", "Leave with the neighbour if nobody is at home", "Call on arrival"}
	opening  = time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC)
)

// generate returns the row with the given id, from 1, in a table of that many
// rows. Being a pure function, it both fills the table and says what each page
// must hold.
//
// Orders arrive roughly by id, about three to a timestamp, but one in a hundred
// came in a bulk import and share a single timestamp. 30% have not shipped.
func generate(id, rows int) order {
	state := uint64(id)
	random := func(below int) int { // SplitMix64
		state += 0x9e3779b97f4a7c15
		z := (state ^ state>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		return int((z ^ z>>31) % uint64(below))
	}
	o := order{
		ID:         int64(id),
		CustomerID: int64(1 + random(rows/10)),
		TotalCents: int64(500 + random(50_000)),
		Note:       notes[random(len(notes))],
	}
	second := (id*10 + random(60)) / 30 * 30
	if importStart := rows / 5; id >= importStart && id < importStart+rows/100 {
		second = importStart * 10
	}
	o.CreatedAt = opening.Add(time.Duration(second) * time.Second)

	switch percent := random(100); {
	case percent < 5:
		o.Status = "cancelled"
	case percent < 20:
		o.Status = "paid"
	case percent < 30:
		o.Status = "pending"
	default:
		o.Status = "shipped"
		o.ShippedAt = new(o.CreatedAt.Add(time.Duration(60+random(72*60)) * time.Minute))
	}
	return o
}
