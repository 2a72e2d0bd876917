package riffletest

import (
	"errors"
	"strings"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/pageindex"
)

const lookups = `CREATE TABLE {o} (id int NOT NULL PRIMARY KEY, code int NOT NULL); CREATE UNIQUE INDEX {oix} ON {o} (code);
	INSERT INTO {o} VALUES (1, 1), (2, 2), (3, 3);`

var indexChangeCases = []IndexCase{
	{Name: "every row deleted and put back", Change: "DELETE FROM {t}" + IndexedRows},
	{Name: "every key changed", Change: "UPDATE {t} SET v = 20 - v, id = id + 5000"},
	{Name: "upserts", Change: "INSERT INTO {t} (id, v) VALUES (5, 12), (9, 0), (6, NULL), (7, 9), (77, 3) {Upsert}"},
	{Name: "REPLACE", Needs: Replace, Change: "REPLACE INTO {t} (id, v) VALUES (5, 12), (9, 0), (6, NULL), (7, 9), (77, 3), (77, 4)"},
	{Name: "INSERT from itself", Change: "INSERT INTO {t} (id, v) SELECT id + 100, v FROM {t}"},
	{Name: "new statistics", Change: "{Analyze}"},
	{Name: "other column added", Change: "ALTER TABLE {t} ADD COLUMN extra int", Becomes: AnyState},
	{Name: "other column renamed", Change: "ALTER TABLE {t} RENAME COLUMN u TO w", Becomes: AnyState},
	{Name: "other column dropped", Change: "ALTER TABLE {t} DROP COLUMN u", Becomes: AnyState},
	{Name: "other index added", Change: "CREATE INDEX {ix2} ON {t} (u)", Becomes: AnyState},
	{Name: "table dropped and made again", Change: "DROP TABLE {t};" + IndexedTable, Becomes: pageindex.Broken},
	{Name: "table swapped for another", Becomes: pageindex.Broken,
		Change: "CREATE TABLE {new} (id integer NOT NULL PRIMARY KEY, v int, u int); CREATE INDEX {ix2} ON {new} (v, id);" +
			"INSERT INTO {new} SELECT * FROM {t} WHERE id % 3 > 0; ALTER TABLE {t} RENAME TO {old}; ALTER TABLE {new} RENAME TO {t}"},
	{Name: "table renamed, written and renamed back", Becomes: AnyState,
		Change: "ALTER TABLE {t} RENAME TO {away}; DELETE FROM {away} WHERE v = 2; ALTER TABLE {away} RENAME TO {t}"},
	{Name: "key swapped for another column", Becomes: AnyState,
		Change: `UPDATE {t} SET u = id % 4; ALTER TABLE {t} RENAME COLUMN v TO w; ALTER TABLE {t} RENAME COLUMN u TO v;
			CREATE INDEX {ix2} ON {t} (v, id)`},
	{Name: "ordinary index dropped", Test: func(f *IndexFixture) {
		watch := f.Watch(f.Pool(), InOrder)
		watch.WantServed("at first")
		f.Exec("{DropIndex}")
		f.Write()
		watch.WantRight("without it")
		f.Drop("{t}")
	}},
	{Name: "key renamed", Test: func(f *IndexFixture) {
		f.Exec("ALTER TABLE {t} RENAME COLUMN v TO w; INSERT INTO {t} (id, w) VALUES (50, 1); UPDATE {t} SET w = 0 WHERE id = 7; DELETE FROM {t} WHERE id = 8")
		f.Watch(f.Pool(), Probe{Query: "SELECT id FROM {t} ORDER BY w, id"}).WantRight("renamed")
		f.Exec("ALTER TABLE {t} RENAME COLUMN w TO v")
		f.Watch(f.Pool(), InOrder).WantRight("renamed back")
		f.Drop("{t}")
	}},
	{Name: "table renamed", Test: func(f *IndexFixture) {
		f.Exec("ALTER TABLE {t} RENAME TO {away}; DELETE FROM {away} WHERE v = 2")
		f.Watch(f.Pool(), Probe{Query: "SELECT id FROM {away} ORDER BY v, id"}).WantRight("renamed")
		f.Drop("{t}")
		f.Exec("DELETE FROM {away} WHERE v = 3")
	}},
	{Name: "table dropped", Test: func(f *IndexFixture) {
		f.Exec("DROP TABLE {t}")
		f.wantEqual("the state", f.Status().State, pageindex.Broken)
		f.Drop("{t}")
	}},
	{Name: "joined table loses its unique index", Setup: IndexedTable + lookups, Test: func(f *IndexFixture) {
		watch := f.Watch(f.Pool(), Probe{Query: "SELECT t.id FROM {t} t LEFT JOIN {o} o ON o.code = t.v ORDER BY t.v, t.id"})
		watch.WantServed("at first")
		f.Exec(strings.NewReplacer("{t}", "{o}", "{ix}", "{oix}").Replace(f.target.Spelling.DropIndex) + "; INSERT INTO {o} VALUES (4, 1), (5, 1)")
		watch.WantRightOr("without it", riffle.ErrSchemaChanged, riffle.ErrNotUnique)
	}},
	{Name: "written by a later release", Becomes: pageindex.Broken, Unmendable: true,
		Change: `UPDATE <index>_counts SET generation = generation + 1, data = replace(data, '"format":1', '"format":2') WHERE id = 0`},
	{Name: "log emptied", Test: tamper("DELETE FROM <index>_log")},
	{Name: "log falsified", Test: tamper("UPDATE <index>_log SET riffle_delta = -riffle_delta")},
	{Name: "log entries that cancel out removed", Test: func(f *IndexFixture) {
		f.Exec("UPDATE {t} SET v = 12 WHERE v = 0; DELETE FROM <index>_log")
		f.wantError("checking", f.Index.Check(f.Context()), pageindex.ErrWrong)
	}},
	{Name: "marks removed", Test: tamper("DELETE FROM <index>_marks")},
	{Name: "counts removed", Test: tamper("DELETE FROM <index>_counts")},
	{Name: "two indexes", Setup: IndexedTable + "CREATE INDEX {ix2} ON {t} (u DESC, v, id); UPDATE {t} SET u = id % 3", Test: testTwoIndexes},
}

// tamper wants Check to notice a script's work, and a build to undo it.
func tamper(script string) func(*IndexFixture) {
	return func(f *IndexFixture) {
		f.Write()
		f.Exec(script)
		if err := f.Index.Check(f.Context()); !errors.Is(err, pageindex.ErrWrong) && !errors.Is(err, pageindex.ErrOutOfUse) {
			f.Errorf("checking gave the error %v", err)
		}
		f.Build("{t}", "v, id")
		f.Watch(f.Pool(), InOrder).WantServed("built again")
	}
}

func testTwoIndexes(f *IndexFixture) {
	first := f.Index
	f.Build("{t}", "u DESC, v, id")
	f.Build("{t}", "U desc,v")
	f.wantEqual("indexes", len(f.list("{t}")), 2)
	one, other := f.Watch(f.Pool(), InOrder), f.Watch(f.Pool(), Probe{Query: "SELECT id FROM {t} WHERE u = 1 ORDER BY v, id"})
	f.Write()
	f.Exec("UPDATE {t} SET u = 1 WHERE id > 30")
	f.Fold()
	one.WantServed("the first")
	other.WantServed("the second")

	f.must(first.Drop(f.Context()))
	f.must(first.Drop(f.Context()))
	f.Exec("DELETE FROM {t} WHERE id % 5 = 0")
	one.WantUnserved("the first, dropped")
	other.WantServed("the second, alone")
	f.Drop("{t}")
}
