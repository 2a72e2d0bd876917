package riffletest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/riffle-db/riffle"
)

const (
	flatRows     = 20_000
	flatPageSize = 20
	readLimit    = 10 * flatPageSize
	// executions passes the point at which PostgreSQL may turn to a generic plan.
	executions = 7
)

// flatCase is a query with a matching index on {t}. WHERE marks the place of
// its filter, which may be empty.
type flatCase struct {
	name, query, filter, index string
	args                       []any
}

func ordered(order string) string { return "SELECT id FROM {t} t WHERE ORDER BY " + order }

const (
	byCreation = "created_at, id"
	byStatus   = "status, created_at DESC, id"
)

var flatCases = []flatCase{
	{name: "primary key", query: ordered("id DESC")},
	{name: "one direction", query: ordered("created_at DESC, id DESC"), index: byCreation},
	{name: "mixed directions", query: ordered(byStatus), index: byStatus},
	{name: "across NULLs", query: ordered("shipped_at, id"), index: "shipped_at, id"},
	{name: "ASC NULLS FIRST", query: ordered("shipped_at NULLS FIRST, id"), index: "shipped_at NULLS FIRST, id"},
	{name: "ASC NULLS LAST", query: ordered("shipped_at NULLS LAST, id"), index: "shipped_at, id"},
	{name: "DESC NULLS FIRST", query: ordered("shipped_at DESC NULLS FIRST, id DESC"), index: "shipped_at, id"},
	{name: "DESC NULLS LAST", query: ordered("shipped_at DESC NULLS LAST, id DESC"), index: "shipped_at NULLS FIRST, id"},
	{name: "heavy ties that follow the id", query: ordered("half, id"), index: "half, id"},
	{name: "one value in nearly every row", query: ordered("skewed, id DESC"), index: "skewed, id DESC"},
	{name: "equality filter", query: ordered("created_at DESC, id"), filter: "status = $1", args: []any{"paid"}, index: byStatus},
	{name: "equality filter on the leading key", query: ordered(byStatus), filter: "status = 'paid'", index: byStatus},
	{name: "range filter", query: ordered(byCreation), index: byCreation,
		filter: "created_at >= '2025-01-01 06:00:00' AND created_at < '2025-01-04 00:00:00'"},
	{name: "range filter with parameters", query: ordered("id"), filter: "id > $1 AND id <= $2", args: []any{2000, 18_000}},
	{name: "added tiebreaker", query: ordered("created_at DESC"), index: byCreation},
	{name: "added tiebreaker, mixed directions", query: ordered("status, created_at DESC"), index: byStatus},
	{name: "to-one join", index: byCreation,
		query: "SELECT t.id, c.name FROM {t} t JOIN {customers} c ON c.id = t.customer_id WHERE ORDER BY t.created_at DESC"},
	{name: "to-one outer join", index: byStatus,
		query: "SELECT t.id, c.name FROM {t} t LEFT JOIN {customers} c ON c.id = t.customer_id WHERE ORDER BY t.status, t.created_at DESC"},
	{name: "CTE", index: byCreation, query: "WITH c AS (SELECT id, created_at FROM {t} t WHERE) SELECT id FROM c ORDER BY created_at DESC"},
	{name: "GROUP BY", index: byCreation, query: "SELECT count(*) FROM {t} t WHERE GROUP BY created_at ORDER BY created_at"},
	{name: "DISTINCT", index: byCreation, query: "SELECT DISTINCT created_at FROM {t} t WHERE ORDER BY created_at DESC"},
}

func testFlatness(f *fixture) {
	f.isolate()
	f.exec(flatTables())
	var indexes []string
	for _, c := range flatCases {
		indexes = append(indexes, f.indexesFor(c.index)...)
	}
	slices.Sort(indexes)
	for i, keys := range slices.Compact(indexes) {
		f.exec(fmt.Sprintf("CREATE INDEX {ix%d} ON {t} (%s)", i, keys))
	}
	f.exec("{Analyze}")

	f.run("the counter sees OFFSET", func(f *fixture) {
		tx := f.borrow(f.connect(1).Begin)
		deep := f.sql(fmt.Sprintf("%s LIMIT %d OFFSET %d", flatCase{query: ordered(byCreation)}.statement(f), flatPageSize, flatRows/2))
		read := f.rowsRead(tx, func() {
			_, err := tx.read(f.Context(), deep)
			f.must(err)
		})
		if read < flatRows/2 {
			f.Errorf("OFFSET %d read %d rows", flatRows/2, read)
		}
	})
	for _, c := range flatCases {
		f.run(c.name, c.test)
	}
}

func flatTables() string {
	minute := func(n int) string {
		return time.Date(2025, 1, 1, 0, n, 0, 0, time.UTC).Format("'2006-01-02 15:04:05'")
	}
	const customers = 2000
	return "CREATE TABLE {customers} (id int PRIMARY KEY, name varchar(20) NOT NULL)" +
		insert("{customers}", customers, func(id int) string { return fmt.Sprintf("%d, 'customer %[1]d'", id) }) +
		`CREATE TABLE {t} (id integer PRIMARY KEY, status varchar(10) NOT NULL, created_at {Timestamp} NOT NULL,
			shipped_at {Timestamp} NULL, half int NOT NULL, skewed int NOT NULL, customer_id int NOT NULL)` +
		insert("{t}", flatRows, func(id int) string {
			scattered := id * 7919 % flatRows
			status, shipped, skewed := []string{"new", "paid", "sent", "void"}[id%7%4], "NULL", 0
			if id%10 >= 3 {
				shipped = minute(id / 5)
			}
			if id%100 == 0 {
				skewed = id%3 - 1
			}
			return fmt.Sprintf("%d, '%s', %s, %s, %d, %d, %d",
				id, status, minute(scattered/3), shipped, (id-1)/(flatRows/2), skewed, scattered%customers+1)
		})
}

var nullsClause = regexp.MustCompile(` NULLS \w+`)

// indexesFor returns the key lists that serve both directions on this engine.
func (f *fixture) indexesFor(keys string) []string {
	if keys == "" {
		return nil
	}
	if f.target.lacks(IndexNulls) {
		keys = nullsClause.ReplaceAllString(keys, "")
	}
	if f.target.has(BackwardDescScan) || !strings.Contains(keys, " DESC") {
		return []string{keys}
	}
	mirrored := strings.ReplaceAll(keys, ",", " DESC,") + " DESC"
	return []string{keys, strings.ReplaceAll(mirrored, " DESC DESC", "")}
}

// where returns a WHERE clause with the target's probe on column and then the
// filter, or nothing if there is neither.
func (f *fixture) where(column, filter string) string {
	if f.target.Probe != nil {
		filter = f.target.Probe(f.sql("{t}"), column) + " AND " + cmp.Or(filter, "true")
	}
	if filter == "" {
		return ""
	}
	return " WHERE " + filter
}

func (c flatCase) statement(f *fixture) string {
	return strings.Replace(c.query, " WHERE", f.where("t.id", c.filter), 1)
}

func (f *fixture) rowsRead(tx Handle, work func()) int {
	before := f.target.RowsRead(f.T, tx, f.sql("{t}"))
	work()
	return f.target.RowsRead(f.T, tx, f.sql("{t}")) - before
}

func (c flatCase) test(f *fixture) {
	tx := f.borrow(f.connect(1).Begin)
	q := f.prepareOn(tx, c.statement(f))

	// Cursors five rows short of each thousand, so that some pages cross from one
	// run of ties, or of NULLs, into the next.
	var rows []string
	cursors := map[int]string{}
	for _, page := range collect(f, q.Pages(f.Context(), riffle.Request{Size: 1000}, c.args...)) {
		if at := len(page.Rows) - 5; page.HasNext {
			cursors[len(rows)+at] = f.cursor(page, at)
		}
		rows = append(rows, page.Rows...)
	}
	q = f.prepareOn(tx, c.statement(f))
	measure := func(what string, req riffle.Request, want []string) {
		req.Size = flatPageSize
		fetch := func() { f.wantEqual(what, f.page(q, req, c.args...).Rows, want) }
		first := f.rowsRead(tx, fetch)
		for range executions - 2 {
			fetch()
		}
		if last := f.rowsRead(tx, fetch); max(first, last) > readLimit || min(first, last) < flatPageSize {
			f.Errorf("%s read %d rows at first and %d on execution %d, want %d to %d", what, first, last, executions, flatPageSize, readLimit)
		}
	}
	measure("the first page", riffle.Request{}, rows[:flatPageSize])
	measure("the last page", riffle.Request{Last: true}, rows[len(rows)-flatPageSize:])
	depth := func(percent int) int { return max(len(rows)*percent/100/1000, 1)*1000 - 5 }
	for _, at := range slices.Compact([]int{depth(5), depth(30), depth(50), depth(70), depth(95)}) {
		measure(fmt.Sprint("the page after row ", at), riffle.Request{After: cursors[at]}, rows[at+1:at+1+flatPageSize])
		measure(fmt.Sprint("the page before row ", at), riffle.Request{Before: cursors[at]}, rows[at-flatPageSize:at])
	}
	from, to := depth(30), depth(70)
	between := riffle.Request{After: cursors[from], Before: cursors[to]}
	measure("the first page of a range", between, rows[from+1:from+1+flatPageSize])
	between.Last = true
	measure("the last page of a range", between, rows[to-flatPageSize:to])
}
