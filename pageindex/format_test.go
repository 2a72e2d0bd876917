package pageindex_test

import (
	"database/sql"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/pageindex"
	"github.com/riffle-db/riffle/sqlite"
)

// Indexes of format 1 are in people's databases. If this test fails, the release
// needs a new format, not a new dump.
func TestFormat1(t *testing.T) {
	db := open(string(must(os.ReadFile("testdata/format1.sql"))))
	defer db.Close()
	shop := sqlite.FromDB(db)
	indexes := must(pageindex.List(t.Context(), shop, "orders"))
	if len(indexes) != 1 {
		t.Fatalf("%d indexes are listed", len(indexes))
	}
	index := indexes[0]
	if s := must(index.Status(t.Context())); s.Format != 1 || s.State != pageindex.Ready || s.Rows != 29 || s.Backlog == 0 {
		t.Fatalf("got %+v", s)
	}
	wantServed(t, db, "as it was stored")

	must(db.Exec("REPLACE INTO orders VALUES (9, 'paid', 1), (50, 'paid', NULL); DELETE FROM orders WHERE id = 20"))
	wantServed(t, db, "after writes")
	must(index.Fold(t.Context()))
	wantServed(t, db, "after a fold")
	if err := index.Check(t.Context()); err != nil {
		t.Error(err)
	}

	must(pageindex.Build(t.Context(), shop, pageindex.Spec{Table: "orders", Order: "status, total DESC"}))
	if listed := len(must(pageindex.List(t.Context(), shop, "orders"))); listed != 1 {
		t.Errorf("building the same index again left %d", listed)
	}
	if err := index.Drop(t.Context()); err != nil {
		t.Fatal(err)
	}
	if left := column[string](db, "SELECT name FROM sqlite_schema WHERE name LIKE 'riffle%'"); len(left) > 0 {
		t.Errorf("dropping left %q", left)
	}
}

func wantServed(t *testing.T, db *sql.DB, when string) {
	t.Helper()
	const query, size = "SELECT id FROM orders ORDER BY status, total DESC, id", 3
	pager := must(riffle.New(sqlite.FromDB(db), riffle.WithKey(secret), riffle.WithoutFolding(), riffle.WithLimits(riffle.Limits{MaxSkip: 1})))
	orders, total := must(riffle.Prepare[int](t.Context(), pager, query)), len(column[int](db, query))
	for number := 2; (number-1)*size < total; number++ {
		page, err := orders.Page(t.Context(), riffle.Request{Size: size, Number: number, Total: riffle.Exact})
		want := column[int](db, fmt.Sprintf("%s LIMIT %d OFFSET %d", query, size, (number-1)*size))
		if err != nil || !slices.Equal(page.Rows, want) || page.Total.Value != int64(total) || page.Strategy != riffle.PageIndex {
			t.Fatalf("%s: page %d is %+v, %v; want %v of %d rows by the page index", when, number, page, err, want, total)
		}
	}
}

func column[T any](db *sql.DB, query string) (values []T) {
	rows := must(db.Query(query))
	defer rows.Close()
	for rows.Next() {
		var value T
		must(0, rows.Scan(&value))
		values = append(values, value)
	}
	return must(values, rows.Err())
}
