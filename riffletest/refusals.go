package riffletest

import (
	"strings"

	"github.com/riffle-db/riffle"
)

// badStatements are all refused with ErrStatement, and none may run.
var badStatements = map[string]string{
	"empty":                     "",
	"only a comment":            " -- SELECT 1\n;",
	"INSERT":                    "INSERT INTO {t} VALUES (9)",
	"UPDATE":                    "UPDATE {t} SET id = id + 10",
	"DELETE with RETURNING":     "DELETE FROM {t} RETURNING id",
	"DROP":                      "DROP TABLE {t}",
	"EXPLAIN":                   "EXPLAIN SELECT id FROM {t}",
	"two SELECTs":               "SELECT id FROM {t}; SELECT id FROM {t}",
	"SELECT and DELETE":         "SELECT id FROM {t} ORDER BY id; DELETE FROM {t}",
	"DELETE in a CTE":           "WITH gone AS (DELETE FROM {t} RETURNING id) SELECT id FROM gone ORDER BY id",
	"UPDATE in an unused CTE":   "WITH c AS (SELECT 1), d AS (UPDATE {t} SET id = id + 10 RETURNING id) SELECT id FROM {t}",
	"DELETE after a CTE":        "WITH c AS (SELECT 1) DELETE FROM {t}",
	"LIMIT":                     "SELECT id FROM {t} ORDER BY id LIMIT 2",
	"LIMIT without an order":    "select id from {t} limit 2",
	"LIMIT on a union":          "SELECT id FROM {t} UNION SELECT 9 ORDER BY 1 LIMIT 2",
	"OFFSET":                    "SELECT id FROM {t} ORDER BY id OFFSET 1 ROWS",
	"FETCH FIRST":               "SELECT id FROM {t} ORDER BY id FETCH FIRST 2 ROWS ONLY",
	"FOR UPDATE":                "SELECT id FROM {t} ORDER BY id FOR UPDATE",
	"FOR SHARE":                 "SELECT id FROM {t} FOR SHARE",
	"INTO":                      "SELECT id INTO {copy} FROM {t}",
	"open quote":                "SELECT id FROM {t} WHERE 'a' = 'a",
	"open bracket":              "SELECT id FROM {t} WHERE (id > 1 ORDER BY id",
	"stray bracket":             "SELECT id FROM {t} WHERE id > 1) OR (id < 1 ORDER BY id",
	"no select list":            "SELECT",
	"empty order":               "SELECT id FROM {t} ORDER BY",
	"comma after the order":     "SELECT id FROM {t} ORDER BY id,",
	"ordinal zero":              "SELECT id FROM {t} ORDER BY 0",
	"ordinal past the columns":  "SELECT id FROM {t} ORDER BY 2",
	"syntax error":              "SELECT id FROM {t} WHERE id = = 1 ORDER BY id",
	"unknown table":             "SELECT id FROM {missing} ORDER BY id",
	"unknown column":            "SELECT missing FROM {t} ORDER BY id",
	"unknown column in the key": "SELECT id FROM {t} ORDER BY missing",
}

// volatileOrders each sort by the expression that takes the place of @.
var volatileOrders = []string{
	"SELECT id FROM {t} ORDER BY @",
	"SELECT id FROM {t} ORDER BY id % 2, coalesce(@, NULL) DESC, id",
	"SELECT id, @ AS k FROM {t} ORDER BY k",
	"SELECT id, @ FROM {t} ORDER BY 2, 1",
	"SELECT id FROM {t} ORDER BY (SELECT @), id",
	"SELECT id FROM (SELECT id, @ AS k FROM {t}) d ORDER BY d.k",
	"WITH c (id, k) AS (SELECT id, @ FROM {t}), d AS (SELECT * FROM c) SELECT id FROM d ORDER BY k",
	"SELECT id, NULL AS k FROM {t} UNION SELECT id, @ FROM {t} ORDER BY k",
}

func testBadStatements(f *fixture) {
	f.isolate()
	f.exec(numbered(3))
	refuse := func(f *fixture, statement string, kind error, options ...riffle.Option) {
		f.Helper()
		_, err := f.tryPrepare(f.pager(f.pool.Handle, options...), statement)
		f.wantError(statement[:min(len(statement), 200)], err, kind)
	}
	for name, statement := range badStatements {
		f.run(name, func(f *fixture) { refuse(f, statement, riffle.ErrStatement) })
	}
	for _, expression := range f.target.Volatile {
		f.run("sorted by "+expression, func(f *fixture) {
			for _, order := range volatileOrders {
				refuse(f, strings.Replace(order, "@", expression, 1), riffle.ErrStatement)
			}
		})
	}
	f.run("limits", func(f *fixture) {
		nested := func(depth int) string {
			return "SELECT id FROM {t} WHERE " + strings.Repeat("(", depth) + "id > 0" + strings.Repeat(")", depth)
		}
		refuse(f, byID+strings.Repeat(" ", 1<<20), riffle.ErrLimit)
		refuse(f, byID, riffle.ErrLimit, riffle.WithLimits(riffle.Limits{StatementLength: 10}))
		refuse(f, nested(201), riffle.ErrLimit)
		refuse(f, nested(400_000), riffle.ErrLimit)
		shallow := riffle.WithLimits(riffle.Limits{Nesting: 5})
		refuse(f, nested(6), riffle.ErrLimit, shallow)
		f.wantPage(f.page(f.prepare(nested(5), shallow), riffle.Request{}), "[1,2,3]")
	})
	f.wantEqual("the table after all refusals", f.unpaged(byID).rows, []string{"1", "2", "3"})
}
