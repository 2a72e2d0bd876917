package pageindex_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/pageindex"
	"github.com/riffle-db/riffle/sqlite"
)

var secret = []byte("use 32 random bytes or more, kept secret")

// open returns a database in memory, after running a script in it.
func open(script string) *sql.DB {
	db := must(sql.Open("sqlite", ":memory:"))
	db.SetMaxOpenConns(1)
	must(db.Exec(script))
	return db
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func Example() {
	ctx := context.Background()
	db := open(`
		CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT NOT NULL, total INT NOT NULL);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
		INSERT INTO orders SELECT i, iif(i % 4, 'paid', 'new'), 10 * i FROM n;
		CREATE INDEX orders_by_total ON orders (status, total)`)
	defer db.Close()
	shop := sqlite.FromDB(db)

	must(pageindex.Build(ctx, shop, pageindex.Spec{Table: "orders", Order: "status, total"}))
	must(db.Exec(`DELETE FROM orders WHERE id = 19999`))

	// The query finds the index by itself.
	pager := must(riffle.New(shop, riffle.WithKey(secret)))
	orders := must(riffle.Prepare[int](ctx, pager, `SELECT id FROM orders WHERE status = ? ORDER BY total DESC`))

	page := must(orders.Page(ctx, riffle.Request{Size: 3, Number: 4000, Total: riffle.Exact}, "paid"))
	fmt.Println(page.Rows, "of", page.Total.Value, "by", page.Strategy)

	page = must(orders.Page(ctx, riffle.Request{Size: 3, HoldingKey: []any{50}}, "paid"))
	fmt.Println(page.Rows, "on page", page.Number)
	// Output:
	// [4002 4001 3999] of 14999 by page_index
	// [6 5 3] on page 4999
}
