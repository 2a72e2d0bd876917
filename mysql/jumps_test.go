package mysql_test

import (
	"database/sql"
	"slices"
	"testing"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/internal/testdb"
	"github.com/riffle-db/riffle/mysql"
)

// Each request is the first of its plan, so that no walk has taught it anything.
func TestJumpsOnAwkwardKeys(t *testing.T) {
	for name, create := range map[string]func(testing.TB) testdb.Database{"mysql": testdb.MySQL, "mariadb": testdb.MariaDB} {
		t.Run(name, func(t *testing.T) {
			db, err := sql.Open("mysql", create(t).DSN+"&multiStatements=true")
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			if _, err := db.Exec(`CREATE TABLE t (id int PRIMARY KEY, s text COLLATE utf8mb4_bin NOT NULL, m decimal(5,2) NOT NULL);
				SET @a = repeat('a', 1100);
				INSERT INTO t VALUES (1, concat(@a, 'd'), 1), (2, concat(@a, 'c'), 2), (3, concat(@a, 'b'), 4), (4, concat(@a, 'a'), 5), (5, 'b', 7)`); err != nil {
				t.Fatal(err)
			}
			pager, err := riffle.New(mysql.FromDB(db), riffle.WithKey(make([]byte, 32)))
			if err != nil {
				t.Fatal(err)
			}
			for _, c := range []struct {
				order string
				req   riffle.Request
				want  []int
			}{
				{"s", riffle.Request{Size: 3, Number: 2}, []int{1, 5}},
				{"m / 3", riffle.Request{Size: 2, StartAt: []any{"0.666667"}}, []int{2, 3}},
			} {
				q, err := riffle.Prepare[int](t.Context(), pager, "SELECT id FROM t ORDER BY "+c.order)
				if err != nil {
					t.Fatal(err)
				}
				if page, err := q.Page(t.Context(), c.req); err != nil || !slices.Equal(page.Rows, c.want) {
					t.Errorf("ORDER BY %s: got %+v, %v; want %v", c.order, page, err, c.want)
				}
			}
		})
	}
}
