package sqlite_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/pageindex"
	"github.com/riffle-db/riffle/riffletest"
)

func indexCases() []riffletest.IndexCase {
	return slices.Concat(conflictCases(), tableCases, triggerCases, sessionCases)
}

// indexed makes {t} from its definition, with the usual rows and ordinary index.
func indexed(definition string) string {
	return "CREATE TABLE {t} " + definition + riffletest.OrdinaryIndex + riffletest.IndexedRows
}

// conflictCases run seeded statements that resolve conflicts on every kind of unique
// index. REPLACE deletes without a trigger unless recursive_triggers is on.
func conflictCases() []riffletest.IndexCase {
	const plain = "(id INTEGER PRIMARY KEY, v INT, u INT)"
	var cases []riffletest.IndexCase
	for name, setup := range map[string]string{
		"the rowid":                indexed(plain),
		"a unique column":          indexed("(id INTEGER PRIMARY KEY, v INT, u INT UNIQUE)"),
		"a constraint's clause":    indexed("(id INTEGER PRIMARY KEY ON CONFLICT REPLACE, v INT, u INT UNIQUE ON CONFLICT REPLACE)"),
		"a default for NULL":       indexed("(id INTEGER PRIMARY KEY, v INT, u INT NOT NULL DEFAULT 3)") + "UPDATE {t} SET u = id; CREATE UNIQUE INDEX {u} ON {t} (u)",
		"two columns":              indexed("(id INTEGER PRIMARY KEY, v INT, u INT, UNIQUE (v, u))"),
		"another collation":        indexed("(id INTEGER PRIMARY KEY, v INT, u TEXT)") + "CREATE UNIQUE INDEX {u} ON {t} (u COLLATE NOCASE)",
		"an expression":            indexed(plain) + "CREATE UNIQUE INDEX {u} ON {t} (abs(u) % 5 DESC, v > 6)",
		"a partial index":          indexed(plain) + "CREATE UNIQUE INDEX {u} ON {t} (u) WHERE v > 4",
		"a generated column":       indexed("(id INTEGER PRIMARY KEY, v INT, u INT, g AS (u % 4) UNIQUE)"),
		"a key beside the rowid":   indexed("(id INT NOT NULL PRIMARY KEY, v INT, u INT UNIQUE)"),
		"a table without a rowid":  indexed("(id INT PRIMARY KEY, v INT, u INT UNIQUE) WITHOUT ROWID"),
		"a table that counts rows": indexed("(id INTEGER PRIMARY KEY AUTOINCREMENT, v INT, u INT UNIQUE)"),
	} {
		for _, recursive := range []string{"ON", "OFF"} {
			cases = append(cases, riffletest.IndexCase{
				Name: "conflicts on " + name + ", recursive_triggers " + recursive, Setup: setup,
				MayRefuse: name == "an expression" || name == "a partial index",
				Test:      func(f *riffletest.IndexFixture) { resolveConflicts(f, recursive) },
			})
		}
	}
	return cases
}

func resolveConflicts(f *riffletest.IndexFixture, recursive string) {
	random := rand.New(rand.NewPCG(f.Seed(), 0))
	oneOf := func(options ...string) string { return options[random.IntN(len(options))] }
	id := func() string { return fmt.Sprint(random.IntN(50) - 1) }
	v := func() string { return oneOf("NULL", "1", "'5'", "7", "12") }
	u := func() string { return oneOf("NULL", "1", "2", "'2'", "3", "4", "5.0", "'a'", "'A'") }
	row := func() string { return "(" + oneOf(id(), id(), id(), "NULL") + ", " + v() + ", " + u() + ")" }
	or := func() string { return oneOf("", "OR REPLACE", "OR REPLACE", "OR REPLACE", "OR IGNORE", "OR FAIL") }

	conn := f.Session("PRAGMA recursive_triggers = " + recursive)
	var unchecked []string
	for range 150 {
		statement := oneOf(
			"INSERT "+or()+" INTO {t} (id, v, u) VALUES "+row(),
			"INSERT "+or()+" INTO {t} (id, v, u) VALUES "+row()+", "+row()+", "+row(),
			"INSERT "+or()+" INTO {t} (id, v, u) VALUES "+row()+" ON CONFLICT (id) DO "+oneOf("NOTHING", "UPDATE SET v = excluded.v"),
			"INSERT "+or()+" INTO {t} (rowid, id, v) VALUES ("+id()+", "+id()+", "+v()+")",
			"UPDATE "+or()+" {t} SET "+oneOf("id", "rowid")+" = "+id()+" WHERE id = "+id(),
			"UPDATE "+or()+" {t} SET "+oneOf("u = "+u(), "v = "+v(), "id = id + 1", "u = "+u()+", v = "+v())+" WHERE id % 25 = "+id()+" / 2",
			"DELETE FROM {t} WHERE id = "+id())
		// The engine may turn a statement down, but never on the index's account.
		if err := f.ExecOn(conn, statement); err != nil && strings.Contains(err.Error(), "riffle_") {
			f.Fatal(err)
		}
		if unchecked = append(unchecked, statement); len(unchecked) < 15 {
			continue
		}
		if err := f.Index.Check(f.Context()); err != nil {
			f.Fatalf("%v, after:\n%s", err, strings.Join(unchecked, "\n"))
		}
		if unchecked = nil; random.IntN(3) == 0 {
			f.Fold()
		}
	}
	f.Watch(f.Pool(), riffletest.InOrder).WantServed("afterwards")
}

const (
	textKeyed = "CREATE TABLE {t} (k TEXT PRIMARY KEY, id INT, v INT); CREATE INDEX {ix} ON {t} (v);"
	keyless   = "CREATE TABLE {t} (id INT, v INT); CREATE INDEX {ix} ON {t} (v);"
	children  = "CREATE TABLE {p} (id INTEGER PRIMARY KEY); INSERT INTO {p} SELECT value FROM json_each('[0,1,2,3,4,5,6,7,8,9,10,11,12]');"
)

// byRowID fits an index in the order v on a table without a key that proves anything.
var byRowID = []riffletest.Probe{{Query: "SELECT id FROM {t} ORDER BY v, rowid"}}

// rebuilt is SQLite's way to change a column.
func rebuilt(keyType string) string {
	return "BEGIN; CREATE TABLE {new} (id INTEGER PRIMARY KEY, v " + keyType + `); INSERT INTO {new} SELECT id, v FROM {t} WHERE id > 5;
		DROP TABLE {t}; ALTER TABLE {new} RENAME TO {t}` + riffletest.OrdinaryIndex + "COMMIT"
}

var tableCases = []riffletest.IndexCase{
	{Name: "virtual table", Setup: "CREATE VIRTUAL TABLE {t} USING rtree(id, v, w)", Order: "id", Refused: true},
	{Name: "strict table", Setup: indexed("(id INTEGER PRIMARY KEY, v ANY) STRICT"), Change: "INSERT INTO {t} VALUES (50, '3'), (51, 3.0), (52, X'33'), (53, '03')"},
	{Name: "generated key", Order: "g, id", Change: "UPDATE {t} SET v = v + 1",
		Setup: indexed("(id INTEGER PRIMARY KEY, v INT, g INT AS (v % 5))") + "CREATE INDEX {ix2} ON {t} (g)"},
	{Name: "NULLs in a text primary key", Setup: textKeyed + riffletest.IndexedRows + "UPDATE {t} SET k = id WHERE id % 2", Order: "v", MayRefuse: true,
		Probes: []riffletest.Probe{{Query: "SELECT v FROM {t} ORDER BY v"}},
		Change: "REPLACE INTO {t} VALUES (NULL, 70, 3), (NULL, 71, 3), ('3', 72, 9); UPDATE {t} SET k = NULL WHERE id < 9"},
	{Name: "text primary key that gains NULLs", Order: "k", Becomes: riffletest.AnyState, Unmendable: true,
		Setup:  strings.Replace(textKeyed, "KEY", "KEY DEFAULT (hex(randomblob(8)))", 1) + riffletest.IndexedRows,
		Probes: []riffletest.Probe{{Query: "SELECT k FROM {t} ORDER BY k"}}, Change: "UPDATE {t} SET k = NULL WHERE id < 30"},
	{Name: "VACUUM", Change: "VACUUM"},
	{Name: "VACUUM that renumbers rowids", Setup: keyless + riffletest.IndexedRows + "DELETE FROM {t} WHERE id % 3 = 0", Order: "v", Probes: byRowID,
		MayRefuse: true, Change: "VACUUM", Becomes: riffletest.AnyState},
	{Name: "VACUUM of a table with no index", Setup: "CREATE TABLE {t} (id INT, v INT)" + riffletest.IndexedRows + "DELETE FROM {t} WHERE id % 3 = 0", Order: "rowid",
		MayRefuse: true, Change: "VACUUM", Becomes: riffletest.AnyState},
	{Name: "copy of a whole table", Change: `CREATE TABLE {copy} (id integer NOT NULL PRIMARY KEY, v int, u int); CREATE INDEX {ix2} ON {copy} (v, id);
		INSERT INTO {copy} SELECT * FROM {t} WHERE v > 3; DELETE FROM {t}; INSERT INTO {t} SELECT * FROM {copy}`},
	{Name: "cascades", Setup: children + indexed("(id INTEGER PRIMARY KEY, v INT REFERENCES {p} ON DELETE CASCADE ON UPDATE SET NULL)"),
		Change: "PRAGMA foreign_keys = ON; DELETE FROM {p} WHERE id = 3; UPDATE {p} SET id = 99 WHERE id = 4; REPLACE INTO {p} VALUES (5)"},
	{Name: "cascade within the table", Setup: indexed("(id INTEGER PRIMARY KEY, v INT, u INT REFERENCES {t} ON DELETE CASCADE)") + "UPDATE {t} SET u = nullif(id / 3, 0) WHERE id > 14",
		Change: "PRAGMA foreign_keys = ON; DELETE FROM {t} WHERE id = 5; REPLACE INTO {t} VALUES (6, 0, NULL)", MayRefuse: true},
	{Name: "new unique index", Becomes: pageindex.Broken,
		Change: "CREATE UNIQUE INDEX {u} ON {t} (u); REPLACE INTO {t} VALUES (50, 1, 1), (51, 2, 1), (52, 9, 1)"},
	{Name: "unique index that came and went", Becomes: riffletest.AnyState,
		Change: "CREATE UNIQUE INDEX {u} ON {t} (u); REPLACE INTO {t} VALUES (50, 1, 1), (51, 2, 1), (52, 9, 1); DROP INDEX {u}"},
	{Name: "unique index dropped", Setup: riffletest.IndexedTable + "CREATE UNIQUE INDEX {u} ON {t} (u)", Becomes: riffletest.AnyState,
		Change: "DROP INDEX {u}; REPLACE INTO {t} VALUES (50, 1, 1), (51, 2, 1), (52, 9, 1)"},
	{Name: "table rebuilt", Change: rebuilt("INT"), Becomes: pageindex.Broken},
	{Name: "table rebuilt with another affinity", Test: func(f *riffletest.IndexFixture) {
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		watch.WantServed("at first")
		f.Session(rebuilt("TEXT"))
		watch.WantUnserved("rebuilt")
		f.Build("{t}", "v, id")
		watch.WantRightOr("built again", riffle.ErrSchemaChanged)
		watch.WantServed("asked again")
	}},
	{Name: "table rebuilt with its triggers", Test: func(f *riffletest.IndexFixture) {
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		watch.WantServed("at first")
		schema, err := f.Column(f.Pool(), "SELECT sql FROM sqlite_schema WHERE tbl_name = '{t}' ORDER BY rowid")
		f.Must(err)
		f.Exec("CREATE TABLE {copy} AS SELECT * FROM {t} WHERE v > 3; DROP TABLE {t};" + schema[0] + "; INSERT INTO {t} SELECT * FROM {copy}")
		for _, statement := range schema[1:] {
			f.Must(f.Pool().Exec(f.Context(), statement))
		}
		watch.WantRight("rebuilt")
		f.Build("{t}", "v, id")
		watch.WantServed("built again")
	}},
	{Name: "marks dropped", Change: "DROP TABLE <index>_marks", Becomes: pageindex.Broken},
	{Name: "counts dropped", Change: "DROP TABLE <index>_counts", Becomes: pageindex.Broken},
	{Name: "log dropped", Change: "DROP TABLE <index>_log", Becomes: pageindex.Broken, MayStopWrites: true},
	{Name: "arguments of another type", Setup: indexed("(id INTEGER PRIMARY KEY, v TEXT)"), Probes: []riffletest.Probe{
		{Query: "SELECT id FROM {t} WHERE v > $1 ORDER BY v, id", Args: []any{11}, Use: riffletest.Maybe},
		{Query: "SELECT id FROM {t} WHERE v < $1 ORDER BY v, id", Args: []any{[]byte("5")}, Use: riffletest.Maybe},
		{Query: "SELECT id FROM {t} WHERE v > CAST(3 AS INTEGER) ORDER BY v, id", Use: riffletest.Maybe},
		{Query: "SELECT id FROM {t} WHERE v IS $1 ORDER BY id", Args: []any{nil}, Use: riffletest.Maybe},
		{Query: `SELECT id FROM {t} WHERE v > "id" ORDER BY v, id`, Use: riffletest.Never},
	}},
}

func trigger(when, body string) string {
	return "CREATE TRIGGER {own} " + when + " BEGIN " + body + "<end> END;"
}

var (
	ignoring  = trigger("AFTER INSERT ON {t} WHEN NEW.v = 6", "SELECT RAISE(IGNORE)")
	reviving  = trigger("AFTER DELETE ON {t} WHEN OLD.id < 100", "REPLACE INTO {t} (id, v) VALUES (OLD.id + 1, 0)")
	stamping  = trigger("AFTER INSERT ON {t}", "UPDATE {t} SET v = v + 1 WHERE id = NEW.id")
	trimming  = trigger("BEFORE INSERT ON {t}", "DELETE FROM {t} WHERE id = NEW.id OR id = (SELECT min(id) FROM {t})")
	replacing = "REPLACE INTO {t} (id, v) VALUES (20, 6), (21, 0), (60, 6), (60, 7)"
)

var triggerCases = []riffletest.IndexCase{
	{Name: "own trigger that ignores", Setup: riffletest.IndexedTable + ignoring, Refused: true},
	{Name: "own trigger that fails", Setup: riffletest.IndexedTable + trigger("AFTER DELETE ON {t}", "SELECT raise ( fail, 'no')"), Refused: true},
	{Name: "own trigger that inserts", Setup: riffletest.IndexedTable + reviving, Refused: true},
	{Name: "own trigger that updates", Setup: riffletest.IndexedTable + stamping, Change: replacing},
	{Name: "own trigger that deletes", Setup: riffletest.IndexedTable + trimming, Change: replacing, MayRefuse: true},
	{Name: "own trigger that inserts through another", MayRefuse: true, Change: replacing,
		Setup: riffletest.IndexedTable + `CREATE TABLE {audit} (id INT);
			CREATE TRIGGER {back} AFTER INSERT ON {audit} BEGIN REPLACE INTO {t} (id, v) VALUES (NEW.id + 10, 0)<end> END;` +
			trigger("BEFORE INSERT ON {t} WHEN NEW.id < 25", "INSERT INTO {audit} VALUES (NEW.id)")},
	{Name: "own trigger that makes a conflict", MayRefuse: true, Change: "REPLACE INTO {t} VALUES (50, 0, 1)",
		Setup: indexed("(id INTEGER PRIMARY KEY, v INT, u INT UNIQUE)") + trigger("BEFORE INSERT ON {t}", "UPDATE {t} SET u = NEW.u WHERE id = 22")},
	{Name: "later trigger that breaks a constraint", Test: func(f *riffletest.IndexFixture) {
		f.Exec("CREATE TABLE {audit} (v INT UNIQUE ON CONFLICT FAIL);" + trigger("AFTER INSERT ON {t}", "INSERT INTO {audit} VALUES (NEW.v)"))
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		watch.WantRight("with the trigger")
		if f.ExecOn(f.Pool(), "INSERT INTO {t} (id, v) VALUES (50, 1), (51, 1)") == nil {
			f.Fatal("the constraint held")
		}
		watch.WantRight("afterwards")
	}},
	{Name: "later trigger that ignores", Change: ignoring + replacing, Becomes: pageindex.Broken, Unmendable: true},
	{Name: "later trigger that updates", Change: stamping + replacing, Becomes: riffletest.AnyState},
	{Name: "later trigger that deletes", Change: trimming + replacing, Becomes: riffletest.AnyState, Unmendable: true},
	{Name: "a trigger dropped, and put back", Test: func(f *riffletest.IndexFixture) {
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		names, err := f.Column(f.Pool(), "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = '{t}'")
		f.Must(err)
		for _, name := range names {
			watch.WantServed("with " + name)
			definition, err := f.Column(f.Pool(), "SELECT sql FROM sqlite_schema WHERE name = '"+name+"'")
			f.Must(err)
			f.Exec("DROP TRIGGER " + name + ";" + replacing)
			f.Write()
			watch.WantUnserved("without " + name)
			f.Must(f.Pool().Exec(f.Context(), definition[0]))
			watch.WantRight("with a new " + name)
			f.Build("{t}", "v, id")
		}
	}},
}

var sessionCases = []riffletest.IndexCase{
	{Name: "insert ids and counts of rows", Setup: riffletest.IndexedTable + "CREATE TABLE {bare} (id INTEGER PRIMARY KEY, v, u); INSERT INTO {bare} SELECT * FROM {t}",
		Test: func(f *riffletest.IndexFixture) {
			f.WantSameReports("sqlite", "SELECT last_insert_rowid() || ' ' || changes()",
				"INSERT INTO {t} (v) VALUES (1)", "INSERT INTO {t} (v) VALUES (2), (3)", "UPDATE {t} SET v = 4 WHERE v < 3", "REPLACE INTO {t} (id, v) VALUES (7, 7)",
				"INSERT OR IGNORE INTO {t} (id) VALUES (8)", "INSERT INTO {t} (id, v) VALUES (9, 9) {Upsert}", "DELETE FROM {t} WHERE v = 4", "DELETE FROM {t}")
		}},
	{Name: "untrusted schema", Change: "PRAGMA trusted_schema = OFF; PRAGMA foreign_keys = ON;" + replacing},
	{Name: "read-only sessions", Test: func(f *riffletest.IndexFixture) {
		f.Write()
		for _, setting := range []string{"&mode=ro", "&_pragma=query_only(1)"} {
			reader := f.Connect(f.Address() + setting).Handle
			f.Watch(reader, riffletest.InOrder).WantServed(setting)
			f.WantReadOnly(reader)
		}
	}},
	{Name: "temporary table of the same name", Test: func(f *riffletest.IndexFixture) {
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		watch.WantServed("at first")
		conn := f.Session("CREATE TEMP TABLE {t} (id integer NOT NULL PRIMARY KEY, v int, u int); INSERT INTO {t} SELECT * FROM main.{t} WHERE id > 9")
		watch.On(conn).WantUnserved("prepared elsewhere")
		f.Watch(conn, riffletest.InOrder).WantUnserved("prepared there")
		f.Watch(conn, riffletest.Probe{Query: "SELECT id FROM main.{t} ORDER BY v, id"}).WantRight("by its full name")
	}},
	{Name: "attached database", Test: func(f *riffletest.IndexFixture) {
		conn := f.Session(`ATTACH ':memory:' AS other; CREATE TABLE other.{t} (id integer NOT NULL PRIMARY KEY, v int, u int);
			CREATE INDEX other.{ix} ON {t} (v, id); INSERT INTO other.{t} SELECT * FROM {t} WHERE id > 9`)
		watch := f.Watch(conn, riffletest.Probe{Query: "SELECT id FROM other.{t} ORDER BY v, id"})
		watch.WantUnserved("with an index on its namesake")
		f.Must(f.TryBuild(conn, "other.{t}", "v, id"))
		f.Must(f.ExecOn(conn, "DELETE FROM other.{t} WHERE v = 2"))
		watch.WantServed("with its own")
		f.Watch(conn, riffletest.InOrder).WantServed("the namesake")
	}},
	{Name: "a copy made by VACUUM INTO", Test: func(f *riffletest.IndexFixture) {
		f.Write()
		path := f.TempDir() + "/copy.db"
		f.Exec("VACUUM INTO '" + strings.ReplaceAll(path, "'", "''") + "'")
		copied := f.Connect("file:" + path).Handle
		f.Must(f.WriteOn(copied))
		f.Watch(copied, riffletest.InOrder).WantServed("the copy")
	}},
}
