package sqlite_test

import (
	"database/sql"
	"slices"
	"testing"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/sqlite"
)

// A deferred join would part these filters from a select list that they are tied to.
func TestDeepJumpsThatCannotBeDeferred(t *testing.T) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(`
		CREATE TABLE t (id INTEGER PRIMARY KEY, v INT);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) INSERT INTO t SELECT i, i % 7 FROM n;
		CREATE VIRTUAL TABLE ft USING fts5(body);
		INSERT INTO ft SELECT 'a' || substr(' b b b b b b', 1, 2 * v) FROM t`); err != nil {
		t.Fatal(err)
	}
	pager, err := riffle.New(sqlite.FromDB(db), riffle.WithKey(make([]byte, 32)))
	if err != nil {
		t.Fatal(err)
	}
	for _, statement := range []string{
		"SELECT rowid FROM ft WHERE ft MATCH 'a' ORDER BY rank, rowid",
		"SELECT id * 2 AS k FROM t WHERE EXISTS (SELECT 1 FROM t u WHERE u.id = k) ORDER BY v, id",
	} {
		var want int
		if err := db.QueryRow(statement + " LIMIT 1 OFFSET 2100").Scan(&want); err != nil {
			t.Fatal(err)
		}
		q, err := riffle.Prepare[int](t.Context(), pager, statement)
		if err != nil {
			t.Fatal(err)
		}
		page, err := q.Page(t.Context(), riffle.Request{Size: 1, Number: 2101})
		if err != nil || !slices.Equal(page.Rows, []int{want}) || page.Strategy != riffle.Offset {
			t.Errorf("%s: got %+v, %v; want the row %d by offset", statement, page, err, want)
		}
	}
}
