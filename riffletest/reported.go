package riffletest

import (
	"fmt"
	"slices"

	"github.com/riffle-db/riffle"
)

// pairs returns a script that makes {t} with an id and a column v.
func pairs(columnType, rows string) string {
	return "CREATE TABLE {t} (id int PRIMARY KEY, v " + columnType + "); INSERT INTO {t} VALUES " + rows
}

const parentAndChildren = `
	CREATE TABLE {a} (id int PRIMARY KEY); INSERT INTO {a} VALUES (1);
	CREATE TABLE {b} (id int PRIMARY KEY, a_id int); INSERT INTO {b} VALUES (5,1), (6,1), (7,1)`

// reportedCases are faults that users of other paginators have reported.
var reportedCases = []Case{
	{
		Name:  "microseconds",
		Setup: pairs("{Timestamp}", "(1,'2025-03-01 10:00:00.000100'), (2,'2025-03-01 10:00:00.000200'), (3,'2025-03-01 10:00:00.000300')"),
		Query: "SELECT id FROM {t} ORDER BY v, id", Pages: "[1,2] [3]",
	},
	{
		Name:  "time bound in another spelling",
		Setup: pairs("{Timestamp}", "(1,'2025-03-01 08:00:00'), (2,'2025-03-01 09:00:00'), (3,'2025-03-01 10:00:00')"),
		Query: "SELECT id FROM {t} ORDER BY v DESC, id DESC", Pages: "[3,2] [1]",
	},
	{
		Name:  "equal times with a fraction",
		Setup: pairs("{Timestamp}", "(1,'2025-03-01 08:00:00.003'), (2,'2025-03-01 08:00:00.003'), (3,'2025-03-01 08:00:00.003')"),
		Query: "SELECT id FROM {t} ORDER BY v, id", Pages: "[1,2] [3]",
	},
	{
		Name:  "double with 17 digits",
		Setup: pairs("{Double}", "(1,0.1), (2,0.30000000000000004), (3,0.7)"),
		Query: "SELECT id FROM {t} ORDER BY v, id", Pages: "[1,2] [3]",
	},
	{
		Name:  "4-byte float",
		Setup: pairs("{Float}", "(1,0.1), (2,0.30000004), (3,0.7)"),
		Query: "SELECT id FROM {t} ORDER BY v, id", Pages: "[1,2] [3]",
	},
	{
		Name:  "decimal fractions",
		Setup: pairs("decimal(30,2)", "(1,7.75), (2,7.50), (3,7.25)"),
		Query: "SELECT id FROM {t} ORDER BY v DESC, id", Pages: "[1,2] [3]",
	},
	{
		Name:  "decimals beyond float64",
		Setup: pairs("decimal(30,2)", "(1,100000000000000000007.75), (2,100000000000000000007.50), (3,100000000000000000007.25)"),
		Query: "SELECT id FROM {t} ORDER BY v DESC, id", Pages: "[1,2] [3]",
	},
	{
		Name: "ids beyond float64",
		Setup: `CREATE TABLE {t} (id bigint PRIMARY KEY);
			INSERT INTO {t} VALUES (1152921504606846977), (1152921504606846978), (1152921504606846979)`,
		Query: byID, Pages: "[1152921504606846977,1152921504606846978] [1152921504606846979]",
	},
	{
		Name:  "page ends on NULL",
		Setup: pairs("int", "(1,NULL), (2,NULL), (3,NULL), (4,5)"),
		Query: "SELECT id FROM {t} ORDER BY v NULLS FIRST, id", Pages: "[1,2] [3,4]",
		Oracle: "SELECT id FROM {t} ORDER BY v IS NULL DESC, v, id",
	},
	{
		Name:  "trailing NULLs",
		Setup: pairs("int", "(1,10), (2,20), (3,NULL)"),
		Query: "SELECT id FROM {t} ORDER BY v NULLS LAST, id", Pages: "[1,2] [3]",
		Oracle: "SELECT id FROM {t} ORDER BY v IS NULL, v, id",
	},
	{
		Name:  "values after NULLs, descending",
		Setup: pairs("int", "(1,NULL), (2,NULL), (3,NULL), (4,8), (5,9)"),
		Query: "SELECT id FROM {t} ORDER BY v DESC NULLS FIRST, id", Pages: "[1,2] [3,5] [4]",
		Oracle: "SELECT id FROM {t} ORDER BY v IS NULL DESC, v DESC, id",
	},
	{
		Name:  "sorted by lower",
		Setup: pairs("varchar(9) COLLATE {Exact}", "(1,'ant'), (2,'Bee'), (3,'cat')"),
		Query: "SELECT id FROM {t} ORDER BY lower(v), id", Pages: "[1,2] [3]",
	},
	{
		Name:  "boolean",
		Setup: pairs("boolean", "(1,false), (2,false), (3,true), (4,false)"),
		Query: "SELECT id FROM {t} ORDER BY v DESC, id", Pages: "[3,1] [2,4]",
	},
	{
		Name: "ties under a filter",
		Setup: `CREATE TABLE {t} (id int PRIMARY KEY, v int, org int);
			INSERT INTO {t} VALUES (1,5,1), (2,5,1), (3,5,1), (4,4,1), (5,5,2)`,
		Query: "SELECT id FROM {t} WHERE org = 1 ORDER BY v DESC, id", Pages: "[1,2] [3,4]",
	},
	{
		Name:  "two-column key",
		Setup: "CREATE TABLE {t} (id int PRIMARY KEY, a int, b int); INSERT INTO {t} VALUES (1,1,5), (2,1,9), (3,2,3)",
		Query: "SELECT id FROM {t} ORDER BY a, b", Pages: "[1,2] [3]",
	},
	{
		Name:  "order unlike the primary key",
		Setup: pairs("int", "(1,30), (2,10), (3,20)"),
		Query: "SELECT id, v FROM {t} ORDER BY v, id", Pages: "[2,3] [1]",
	},
	{
		Name:  "sort column not selected",
		Setup: pairs("int", "(1,30), (2,10), (3,20)"),
		Query: "SELECT id FROM {t} ORDER BY v, id", Pages: "[2,3] [1]",
	},
	{
		Name:  "OR in the filter",
		Setup: pairs("varchar(9)", "(1,'x'), (2,'y'), (3,'x'), (4,'y'), (5,'z')"),
		Query: "SELECT id FROM {t} WHERE v = 'x' OR v = 'y' ORDER BY id", Pages: "[1,2] [3,4]",
	},
	{
		Name: "two sort columns named id", Setup: parentAndChildren,
		Query: "SELECT b.id FROM {a} a JOIN {b} b ON b.a_id = a.id ORDER BY a.id, b.id", Pages: "[5,6] [7]",
	},
	{
		Name: "one-to-many join", Setup: parentAndChildren,
		Query: "SELECT b.id, a.id AS parent FROM {a} a JOIN {b} b ON b.a_id = a.id ORDER BY a.id", TiedOn: "parent",
	},
	{
		Name:  "sorted by an aggregate",
		Setup: "CREATE TABLE {s} (shop int, amt int); INSERT INTO {s} VALUES (1,5), (1,5), (2,7), (3,4), (3,4)",
		Query: "SELECT shop, sum(amt) AS total FROM {s} GROUP BY shop ORDER BY sum(amt) DESC, shop", Pages: "[1,3] [2]",
	},
	{
		Name:  "reserved word",
		Setup: `CREATE TABLE {t} (id int PRIMARY KEY, {"group"} int); INSERT INTO {t} VALUES (1,2), (2,1), (3,1)`,
		Query: `SELECT id FROM {t} ORDER BY {"group"}, id`, Pages: "[2,3] [1]",
	},
	{
		Name: "distinct rows of a join",
		Setup: `CREATE TABLE {a} (id int PRIMARY KEY); INSERT INTO {a} VALUES (1), (2), (3);
			CREATE TABLE {b} (a_id int); INSERT INTO {b} VALUES (1), (1), (2), (3)`,
		Query: "SELECT DISTINCT a.id FROM {a} a JOIN {b} b ON b.a_id = a.id ORDER BY a.id", Pages: "[1,2] [3]",
	},
	{
		Name: "no order, and a tempting index",
		Setup: `CREATE TABLE {t} (id varchar(9) NOT NULL PRIMARY KEY, at int, body text); CREATE INDEX {ix} ON {t} (at);
			INSERT INTO {t} VALUES ('c',1,''), ('a',2,''), ('b',3,'')`,
		Query: "SELECT id FROM {t}", Oracle: byID, Pages: "[a,b] [c]",
	},
}

func testReportedFaults(f *fixture) {
	cases(reportedCases)(f)

	f.isolated("more ties than any cap", func(f *fixture) {
		f.exec("CREATE TABLE {t} (id int PRIMARY KEY, v int)" + insert("{t}", 1200, func(n int) string { return fmt.Sprint(n, ", 1") }))
		const query = "SELECT id FROM {t} ORDER BY v, id"
		pages, err := f.walker(f.prepare(query)).follow(riffle.Request{Size: 100}, f.unpaged(query))
		f.must(err)
		f.wantEqual("pages", len(pages), 12)
	})
	f.isolated("flag for the opposite direction", func(f *fixture) {
		f.exec(numbered(5))
		q := f.prepare(byID)
		after2 := riffle.Request{Size: 2, After: f.page(q, riffle.Request{Size: 2}).Next}
		f.wantPage(f.page(q, after2), "<[3,4]>")
		f.exec("DELETE FROM {t} WHERE id = 5")
		f.wantPage(f.page(q, after2), "<[3,4]")
		f.exec("DELETE FROM {t} WHERE id <= 2")
		f.wantPage(f.page(q, after2), "[3,4]")
	})
	f.isolated("backward walk keeps its direction", func(f *fixture) {
		f.exec(numbered(5))
		pages, err := f.walker(f.prepare(byID)).follow(riffle.Request{Size: 2, Last: true}, f.unpaged(byID))
		f.must(err)
		f.wantEqual("pages", picture(pages), "[4,5] [2,3] [1]")
	})
	f.isolated("row cursors of a backward page", func(f *fixture) {
		f.exec(numbered(5))
		q := f.prepare(byID)
		last := f.page(q, riffle.Request{Size: 1, Last: true})
		page := f.wantPage(f.page(q, riffle.Request{Size: 2, Before: last.Prev}), "<[3,4]>")
		f.wantPage(f.page(q, riffle.Request{Size: 2, After: f.cursor(page, slices.Index(page.Rows, "3"))}), "<[4,5]")
	})
}
