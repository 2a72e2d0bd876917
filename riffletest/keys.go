package riffletest

import (
	"cmp"
	"fmt"
	"slices"
)

// Key is a column type whose values must survive the trip through a cursor.
type Key struct {
	// Name defaults to Type.
	Name, Type string
	// Values are literals. Each is stored twice, so that every value has a tie.
	Values []string
	// Setup is a script to run before the table is made.
	Setup string
	// Sessions is as in [Case].
	Sessions []string
	// Unindexed marks a type that cannot be indexed as it is.
	Unindexed bool
	// Seeks also checks that pages are flat, where a careless comparison is right
	// but scans. Sessions do not apply to that check.
	Seeks bool
	// Invalid marks values that the engine keeps but a strict session cannot send, so
	// that an archive to another database has to fail.
	Invalid bool
}

func (k Key) name() string { return cmp.Or(k.Name, k.Type) }

var portableKeys = []Key{
	{Type: "bigint", Values: []string{"-9223372036854775807", "-1", "0", "9007199254740992", "9007199254740993", "9223372036854775807"}},
	{Name: "double", Type: "{Double}", Values: []string{"-1.7976931348623157e308", "0", "2.2250738585072014e-308", "0.3", "0.30000000000000004", "1e22"}},
	{Name: "float", Type: "{Float}", Seeks: true, Values: []string{"-3.4e38", "0.1", "1.2345678", "1.2345679", "16777216", "1e-30"}},
	{Type: "decimal(30,2)", Seeks: true, Values: []string{"-0.01", "0", "7.25", "100000000000000000007.25", "100000000000000000007.26"}},
	{Type: "boolean", Values: []string{"true", "false"}},
	{Type: "date", Values: []string{"'1000-01-01'", "'1969-12-31'", "'2025-01-02'", "'2025-02-01'", "'9999-12-31'"}},
	{Name: "timestamp", Type: "{Timestamp}", Values: []string{
		"'1969-12-31 23:59:59.999999'", "'2025-03-01 10:00:00'", "'2025-03-01 10:00:00.000001'", "'2025-03-01 10:00:00.1'", "'9999-12-31 23:59:59.999999'",
	}},
	{Name: "exact text", Type: "varchar(40) COLLATE {Exact}", Values: []string{"''", "'a'", "'A'", "'a '", "'it''s'", "'%_?'", "'é'", "'😀'", "'NULL'"}},
	{Name: "folded text", Type: "varchar(40) COLLATE {Folded}", Values: []string{"'ant'", "'ANT'", "'Bee'", "'bee'", "'cat'", "'é'"}},
	{Name: "digits as text", Type: "varchar(40)", Values: []string{"'10'", "'9'", "'09'", "'1e1'", "'-1'"}},
}

func testKeys(f *fixture) {
	for _, key := range slices.Concat(portableKeys, f.target.Keys) {
		f.isolated(key.name(), func(f *fixture) {
			handles := f.open(key.Sessions, key.script())
			// Engines seek differently with NULLs, an index and mixed directions.
			for _, order := range []string{"nullable, id", "required, id", "required DESC, id"} {
				if err := f.check(handles, Case{Query: "SELECT id FROM {t} ORDER BY " + order}); err != nil {
					f.Error(err)
				}
			}
		})
	}
}

func (k Key) script() string {
	script := fmt.Sprintf("%s; CREATE TABLE {t} (id int PRIMARY KEY, nullable %s NULL, required %[2]s NOT NULL)", k.Setup, k.Type)
	if !k.Unindexed {
		script += "; CREATE INDEX {ix} ON {t} (required, id)"
	}
	values := slices.Concat(toward(k.Values, true), k.Values)
	return script + insert("{t}", len(values)+1, func(id int) string {
		if id > len(values) {
			return fmt.Sprintf("%d, NULL, %s", id, values[0])
		}
		return fmt.Sprintf("%d, %s, %[2]s", id, values[id-1])
	})
}
