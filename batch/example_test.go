package batch_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/riffle-db/riffle/batch"
	"github.com/riffle-db/riffle/sqlite"
)

// openShop returns a small database in memory.
func openShop() *sql.DB {
	db, err := sql.Open("sqlite", ":memory:")
	if err == nil {
		db.SetMaxOpenConns(1)
		_, err = db.Exec(`
			CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT NOT NULL, total INT NOT NULL);
			INSERT INTO orders VALUES (1, 'paid', 30), (2, 'paid', 10), (3, 'new', 20), (4, 'paid', 30), (5, 'new', 50)`)
	}
	if err != nil {
		log.Fatal(err)
	}
	return db
}

func Example() {
	db := sqlite.FromDB(openShop())
	job := batch.Job{
		Name:   "surcharge",
		Table:  "orders",
		Action: batch.Update{Set: "total = total + ?"},
		Where:  "status = ?",
		Args:   []any{5, "paid"},
	}
	for range 2 {
		result, err := batch.Run(context.Background(), db, job)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(result.Rows, "changed now,", result.Earlier, "before")
	}
	// Output:
	// 3 changed now, 0 before
	// 0 changed now, 3 before
}

func ExampleArchive() {
	hot, cold := sqlite.FromDB(openShop()), sqlite.FromDB(openShop())
	result, err := batch.Run(context.Background(), hot, batch.Job{
		Table:  "orders",
		Where:  "status = 'paid'",
		Action: batch.Archive{Into: "paid_orders", DB: cold, Create: true},
		Pace:   batch.Pace{Size: 2},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Rows, "rows in", result.Batches, "batches")
	// Output: 3 rows in 2 batches
}
