package riffle_test

import (
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/riffle-db/riffle"
)

type Shipping struct{ ShippedOn *string }

type Audit struct{ ID, Total int }

func TestStructFields(t *testing.T) {
	db, pager := openShop()
	defer db.Close()
	type Order struct {
		Audit
		*Shipping
		Total  int            // hides Audit.Total
		Status int            `db:"-"`
		State  sql.NullString `db:"status,omitempty"`
	}
	q := must(riffle.Prepare[*Order](t.Context(), pager, "SELECT * FROM orders"))
	paid := sql.NullString{String: "paid", Valid: true}
	want := []*Order{
		{Audit: Audit{ID: 1}, Shipping: &Shipping{new("2026-03-02")}, Total: 30, State: paid},
		{Audit: Audit{ID: 2}, Shipping: &Shipping{}, Total: 10, State: paid},
	}
	if diff := cmp.Diff(want, must(q.Page(t.Context(), riffle.Request{Size: 2})).Rows); diff != "" {
		t.Error(diff)
	}
}

func TestColumnsThatFitNoField(t *testing.T) {
	db, pager := openShop()
	defer db.Close()
	type Order struct {
		ID, TotalDue, Total_Due int //nolint:staticcheck // the clash is the point
	}
	for columns, want := range map[string]string{
		"id, status":         `no field for the column "status"`,
		"id, total AS i_d":   "would fill the same field",
		"total AS total_due": "both match",
	} {
		_, err := riffle.Prepare[Order](t.Context(), pager, "SELECT "+columns+" FROM orders")
		if !errors.Is(err, riffle.ErrScan) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", columns, err, want)
		}
	}
}
