package sqlite

import (
	"errors"
	"strings"
	"time"

	"github.com/riffle-db/riffle/internal/sqlengine"
)

var bulk = sqlengine.Bulk{
	// A transaction holds up every other writer.
	Target: 50 * time.Millisecond,
	// The busy handler sleeps for up to 100 ms.
	Breather: 110 * time.Millisecond,
	Params:   128,
	// The destination's own ON CONFLICT could drop a row.
	Copy: "INSERT OR ABORT INTO", Put: "INSERT OR ABORT INTO",
	// Each is a file, with a log of its own.
	SchemasApart: true,
	Analyze:      "ANALYZE", NameType: "TEXT", TextType: "TEXT",
}

func (dialect) Bulk() *sqlengine.Bulk { return &bulk }

func (d dialect) Fields(s sqlengine.Session, table sqlengine.Home) (fields []sqlengine.Field, err error) {
	var definition string
	if err := s.Each("SELECT sql FROM "+schemaTable(table.Schema)+" WHERE name = ?1 AND type = 'table'", []any{table.Table}, []any{&definition}, nil); err != nil {
		return nil, err
	}
	collations := declaredCollations(definition)
	f := sqlengine.Field{Read: "+%s", Write: "%s"}
	if d.parsesText {
		f.Read = "CASE typeof(%[1]s) WHEN 'text' THEN 't' || %[1]s ELSE %[1]s END"
		f.Write = "CASE typeof(%[1]s) WHEN 'text' THEN substr(%[1]s, 2) ELSE %[1]s END"
	}
	var strict bool
	// A primary key without an index is the rowid, which turns a NULL into a number.
	err = s.Each(`
		SELECT x.name, x.type, x."notnull" OR x.pk AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1, ?2) WHERE origin = 'pk'), x.hidden > 1, t.strict
		FROM pragma_table_xinfo(?1, ?2) AS x, pragma_table_list(?1) AS t WHERE t.schema = ?2 ORDER BY cid`,
		[]any{table.Table, table.Schema}, []any{&f.Name, &f.Type, &f.NotNull, &f.Generated, &strict}, func() {
			if strict && strings.EqualFold(f.Type, "ANY") {
				f.Type = "" // in another table, ANY would convert text to numbers
			}
			if collation := collations[strings.ToLower(f.Name)]; collation != "" {
				f.Type += " COLLATE " + traits.Quote(collation)
			}
			fields = append(fields, f)
		})
	return fields, err
}

// Holds needs a column that converts nothing, or only as the source's has.
func (dialect) Holds(to, from *sqlengine.Field) bool {
	kind := func(f *sqlengine.Field) string {
		declared, _, _ := strings.Cut(f.Type, " COLLATE ")
		switch {
		case strings.EqualFold(declared, "ANY"):
			return "numeric"
		case affinity(declared) == "numeric" && !containsAny(declared, "INT") && containsAny(declared, "REAL", "FLOA", "DOUB"): //nolint:misspell // as SQLite spells it
			return "real"
		}
		return affinity(declared)
	}
	return kind(to) == kind(from) || kind(to) == "none"
}

func (dialect) Safety(s sqlengine.Session, table sqlengine.Home) (safety sqlengine.Safety, err error) {
	err = s.Each("SELECT 1 FROM pragma_table_list(?1) WHERE schema = ?2 AND type = 'table'", []any{table.Table, table.Schema}, nil, func() {
		if safety = sqlengine.Durable; table.Schema == "temp" {
			safety = sqlengine.RollsBack
		}
	})
	return safety, err
}

// Cascades does not ask whether this connection enforces them, since the rows would
// otherwise be left as orphans.
func (dialect) Cascades(s sqlengine.Session, table sqlengine.Home) (children []string, err error) {
	var child string
	err = s.Each("SELECT DISTINCT m.name FROM "+schemaTable(table.Schema)+` AS m, pragma_foreign_key_list(m.name, ?2) AS k
		WHERE m.type = 'table' AND k."table" = ?1 COLLATE NOCASE AND k.on_delete = 'CASCADE'`,
		[]any{table.Table, table.Schema}, []any{&child}, func() { children = append(children, child) })
	return children, err
}

func (dialect) Transient(err error) bool { return strings.Contains(err.Error(), "is locked") }

func (dialect) Lag(sqlengine.Session) (time.Duration, error) {
	return 0, errors.New("SQLite has no replicas")
}
