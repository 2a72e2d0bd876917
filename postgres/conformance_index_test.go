package postgres_test

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/pageindex"
	"github.com/riffle-db/riffle/riffletest"
)

var indexCases = slices.Concat(bypassCases, partitionCases, filterCases, roleCases, sessionCases)

// indexed makes {t} from its definition, with the usual rows and ordinary index.
func indexed(definition string) string {
	return "CREATE TABLE {t} " + definition + riffletest.OrdinaryIndex + riffletest.IndexedRows
}

const (
	someRows = "; INSERT INTO {t} (id, v) SELECT n, n % 5 FROM generate_series(101, 120) n;"
	parents  = "CREATE TABLE {p} (id int PRIMARY KEY); INSERT INTO {p} SELECT generate_series(0, 12);"
	policy   = "ALTER TABLE {t} ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON {t} USING (id % 2 = 1)"
)

func ownTrigger(when, body string) string {
	return "CREATE FUNCTION {f}() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN " + body + "<end> END';" +
		"CREATE TRIGGER {own} " + when + " ON {t} FOR EACH ROW EXECUTE FUNCTION {f}();"
}

var bypassCases = []riffletest.IndexCase{
	{Name: "unlogged table", Setup: riffletest.IndexedTable + "ALTER TABLE {t} SET UNLOGGED", Refused: true},
	{Name: "inheritance parent", Setup: riffletest.IndexedTable + "CREATE TABLE {child} () INHERITS ({t})", Refused: true},
	{Name: "row-level security", Setup: riffletest.IndexedTable + policy, Refused: true},
	{Name: "deferrable key", Setup: indexed("(id int PRIMARY KEY DEFERRABLE, v int)"), Refused: true},
	{Name: "materialized view", Refused: true,
		Setup: "CREATE MATERIALIZED VIEW {t} AS SELECT 1 AS id, 1 AS v; CREATE UNIQUE INDEX ON {t} (v, id)"},
	{Name: "partial ordinary index", Setup: "CREATE TABLE {t} (id int PRIMARY KEY, v int); CREATE INDEX ON {t} (v, id) WHERE v > 0", Refused: true},

	{Name: "TRUNCATE", Change: "TRUNCATE {t}" + someRows, Becomes: pageindex.Stale},
	{Name: "TRUNCATE rolled back", Change: "BEGIN; TRUNCATE {t}" + someRows + "ROLLBACK"},
	{Name: "TRUNCATE by cascade", Setup: parents + indexed("(id int PRIMARY KEY, v int, u int REFERENCES {p})"),
		Change: "TRUNCATE {p} CASCADE" + someRows, Becomes: pageindex.Stale},
	{Name: "TRUNCATE in the transaction that reads", Test: func(f *riffletest.IndexFixture) {
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		tx := f.Begin(f.Connect(f.Address()), sql.LevelRepeatableRead)
		watch.On(tx).WantServed("at first")
		f.Must(f.ExecOn(tx, "TRUNCATE {t}"+someRows))
		watch.On(tx).WantRight("truncated")
	}},
	{Name: "TRUNCATE under an older snapshot", Test: func(f *riffletest.IndexFixture) {
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		watch.WantServed("at first")
		tx := f.Begin(f.Connect(f.Address()), sql.LevelRepeatableRead)
		tx.Sum(f.T, "SELECT 1")
		f.Exec("TRUNCATE {t}" + someRows)
		watch.On(tx).WantRight("truncated")
	}},
	{Name: "replica role", Change: "SET session_replication_role = replica; DELETE FROM {t} WHERE v = 2; UPDATE {t} SET v = 0 WHERE v = 9" + someRows},
	{Name: "triggers disabled", Change: "ALTER TABLE {t} DISABLE TRIGGER ALL" + someRows, Becomes: riffletest.AnyState},
	{Name: "triggers disabled and enabled", Becomes: riffletest.AnyState,
		Change: "BEGIN; ALTER TABLE {t} DISABLE TRIGGER USER" + someRows + "ALTER TABLE {t} ENABLE TRIGGER USER; COMMIT"},
	{Name: "triggers disabled and enabled always", Becomes: pageindex.Stale, Change: "ALTER TABLE {t} DISABLE TRIGGER USER" + someRows +
		`DO 'DECLARE n name<end> BEGIN FOR n IN SELECT tgname FROM pg_trigger WHERE tgrelid = ''{t}''::regclass LOOP
			EXECUTE format(''ALTER TABLE {t} ENABLE ALWAYS TRIGGER %I'', n)<end> END LOOP<end> END'`},
	{Name: "values rewritten by USING", Change: "ALTER TABLE {t} ALTER v TYPE int USING 20 - v", Becomes: pageindex.Stale},
	{Name: "key widened", Change: "ALTER TABLE {t} ALTER v TYPE bigint; INSERT INTO {t} VALUES (50, 1e12)", Becomes: riffletest.AnyState},
	{Name: "text key widened", Setup: indexed("(id int PRIMARY KEY, v varchar(2))"), Becomes: riffletest.AnyState,
		Change: "ALTER TABLE {t} ALTER v TYPE varchar(20); INSERT INTO {t} VALUES (50, 'far longer')"},
	{Name: "key retyped", Change: "ALTER TABLE {t} ALTER v TYPE text; INSERT INTO {t} VALUES (50, 'x')", Becomes: pageindex.Broken},
	{Name: "collation changed", Setup: indexed(`(id int PRIMARY KEY, v text COLLATE "C")`) + "UPDATE {t} SET v = chr(65 + id % 2 * 32 + id % 13)",
		Change: "ALTER TABLE {t} ALTER v TYPE text COLLATE folded", Becomes: pageindex.Broken},
	{Name: "key allowed NULLs", Setup: indexed("(id int PRIMARY KEY, v int NOT NULL)"), Becomes: riffletest.AnyState,
		Change: "{AllowNulls}; UPDATE {t} SET v = NULL WHERE id % 4 = 0"},
	{Name: "key dropped and added", Becomes: riffletest.AnyState,
		Change: "ALTER TABLE {t} DROP v; ALTER TABLE {t} ADD v int DEFAULT 3" + riffletest.OrdinaryIndex},
	{Name: "made unlogged", Change: "ALTER TABLE {t} SET UNLOGGED", Becomes: pageindex.Broken, Unmendable: true},
	{Name: "child table added", Test: func(f *riffletest.IndexFixture) {
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		watch.WantServed("at first")
		f.Exec("CREATE TABLE {child} () INHERITS ({t}); INSERT INTO {child} VALUES (50, 1), (51, 2)")
		watch.WantRightOr("with the child", riffle.ErrSchemaChanged, riffle.ErrNotUnique)
	}},
	{Name: "written through a parent", MayRefuse: true, Change: "DELETE FROM {parent} WHERE v = 2; UPDATE {parent} SET v = 0 WHERE v = 9",
		Setup: riffletest.IndexedTable + "CREATE TABLE {parent} (id int, v int); ALTER TABLE {t} INHERIT {parent}"},
	{Name: "VACUUM", Change: "VACUUM (FREEZE, ANALYZE) {t}"},
	{Name: "REINDEX", Change: "REINDEX TABLE CONCURRENTLY {t}"},
	{Name: "VACUUM FULL", Change: "VACUUM FULL {t}", Becomes: pageindex.Stale},
	{Name: "CLUSTER", Change: "CLUSTER {t} USING {ix}", Becomes: pageindex.Stale},
	{Name: "side tables rewritten", Change: "VACUUM FULL <index>_log, <index>_marks, <index>_counts", Becomes: riffletest.AnyState},
	{Name: "writes in WITH", Change: "WITH gone AS (DELETE FROM {t} WHERE v < 4 RETURNING *) INSERT INTO {t} SELECT id + 100, 12 FROM gone"},
	{Name: "MERGE", Change: `MERGE INTO {t} t USING generate_series(30, 50) n ON t.id = n WHEN MATCHED AND n % 2 = 0 THEN DELETE
		WHEN MATCHED THEN UPDATE SET v = 0 WHEN NOT MATCHED THEN INSERT VALUES (n, 5)`},
	{Name: "cascades", Setup: parents + indexed("(id int PRIMARY KEY, v int REFERENCES {p} ON DELETE CASCADE ON UPDATE CASCADE)"),
		Change: "DELETE FROM {p} WHERE id = 3; UPDATE {p} SET id = 99 WHERE id = 4"},
	{Name: "own trigger that changes the key", Setup: riffletest.IndexedTable + ownTrigger("BEFORE INSERT OR UPDATE", "NEW.v := 12 - NEW.v<end> RETURN NEW"),
		Change: "UPDATE {t} SET u = 1 WHERE id < 20"},
	{Name: "own trigger that skips rows", Change: ownTrigger("BEFORE DELETE OR INSERT", "RETURN NULL") + "DELETE FROM {t}" + someRows},
	{Name: "generated key", Order: "g, id", Change: "UPDATE {t} SET v = v + 1",
		Setup: indexed("(id int PRIMARY KEY, v int, g int GENERATED ALWAYS AS (v % 5) STORED)") + "CREATE INDEX ON {t} (g, id)"},
	{Name: "enum member added", Order: "s, id",
		Setup:  sizes + indexed("(id int PRIMARY KEY, v int, s {size} DEFAULT 'large')") + "CREATE INDEX ON {t} (s, id); UPDATE {t} SET s = 'small' WHERE v < 5",
		Change: "ALTER TYPE {size} ADD VALUE 'big' BEFORE 'large'; UPDATE {t} SET s = 'big' WHERE v > 9"},
	{Name: "domain that forbids NULL", Setup: "CREATE DOMAIN {d} AS int NOT NULL CHECK (VALUE >= 0);" + indexed("(id int PRIMARY KEY, v {d})")},
	{Name: "published", Change: "CREATE PUBLICATION {pub} FOR TABLE {t}, <index>_log, <index>_marks, <index>_counts"},
	{Name: "log dropped", Change: "DROP TABLE <index>_log CASCADE", Becomes: pageindex.Broken},
	{Name: "marks dropped", Change: "DROP TABLE <index>_marks CASCADE", Becomes: pageindex.Broken},
	{Name: "counts dropped", Change: "DROP TABLE <index>_counts CASCADE", Becomes: pageindex.Broken},
	{Name: "triggers dropped", Becomes: pageindex.Broken, Change: `DO 'BEGIN EXECUTE (SELECT ''DROP FUNCTION '' || string_agg(DISTINCT tgfoid::regproc::text, '','')
		|| '' CASCADE'' FROM pg_trigger WHERE tgrelid = ''{t}''::regclass)<end> END'` + someRows},
}

var (
	partitioned = `CREATE TABLE {t} (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
		CREATE TABLE {low} PARTITION OF {t} FOR VALUES FROM (0) TO (20);
		CREATE TABLE {high} PARTITION OF {t} FOR VALUES FROM (20) TO (MAXVALUE) PARTITION BY HASH (id);
		CREATE TABLE {even} PARTITION OF {high} FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE {odd} PARTITION OF {high} FOR VALUES WITH (MODULUS 2, REMAINDER 1)` + riffletest.OrdinaryIndex + riffletest.IndexedRows
	attachLow = "; ALTER TABLE {t} ATTACH PARTITION {low} FOR VALUES FROM (0) TO (20)"
)

var partitionCases = []riffletest.IndexCase{
	{Name: "rows moved between partitions", Setup: partitioned, Change: "UPDATE {t} SET id = id + 100 WHERE id % 3 = 0"},
	{Name: "partitions written directly", Setup: partitioned,
		Change: "DELETE FROM {low} WHERE v < 5; INSERT INTO {high} VALUES (50, 1); SET session_replication_role = replica; UPDATE {odd} SET v = 0"},
	{Name: "partition truncated", Setup: partitioned, Change: "TRUNCATE {odd}", Becomes: pageindex.Stale},
	{Name: "partition dropped", Setup: partitioned, Change: "DROP TABLE {low}", Becomes: pageindex.Stale},
	{Name: "partition detached", Setup: partitioned, Change: "ALTER TABLE {t} DETACH PARTITION {low} CONCURRENTLY; DELETE FROM {low}", Becomes: pageindex.Stale},
	{Name: "partition detached, written and attached", Setup: partitioned, Becomes: pageindex.Stale,
		Change: "ALTER TABLE {t} DETACH PARTITION {low}; DELETE FROM {low} WHERE v < 5" + attachLow},
	{Name: "partition attached", Setup: partitioned + "ALTER TABLE {t} DETACH PARTITION {low}", Change: attachLow, Becomes: pageindex.Stale},
	{Name: "partition that came and went", Setup: partitioned, Becomes: riffletest.AnyState,
		Change: "CREATE TABLE {brief} PARTITION OF {t} FOR VALUES FROM (-9) TO (0); INSERT INTO {t} VALUES (-1, 1), (-2, 2); DROP TABLE {brief}"},
	{Name: "new partition written across a recount", Setup: partitioned, Test: func(f *riffletest.IndexFixture) {
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		f.Exec("CREATE TABLE {new} PARTITION OF {t} FOR VALUES FROM (-9) TO (0); INSERT INTO {t} VALUES (-1, 1)")
		tx := f.Begin(f.Connect(f.Address()), sql.LevelRepeatableRead)
		f.Must(f.ExecOn(tx, "INSERT INTO {t} VALUES (-2, 1)"))
		f.Fold()
		f.Must(f.ExecOn(tx, "INSERT INTO {t} VALUES (-3, 1)"))
		f.Must(tx.Commit())
		watch.WantRight("committed")
		f.Fold()
		watch.WantServed("after another fold")
	}},
	{Name: "triggers of a partition disabled", Setup: partitioned, Becomes: riffletest.AnyState,
		Change: "ALTER TABLE {odd} DISABLE TRIGGER USER; DELETE FROM {odd} WHERE v < 9; ALTER TABLE {odd} ENABLE TRIGGER USER"},
	{Name: "unlogged partition", Setup: partitioned + "ALTER TABLE {low} SET UNLOGGED", Refused: true},
	{Name: "parent alone", Setup: partitioned, Probes: []riffletest.Probe{
		{Query: "SELECT id FROM ONLY {t} ORDER BY v, id", Use: riffletest.Never},
		{Query: "SELECT id FROM {low} ORDER BY v, id", Use: riffletest.Never},
	}},
	{Name: "a partition's own index", MayRefuse: true, Change: "INSERT INTO {parent} VALUES (50, 1); DELETE FROM {parent} WHERE v = 2; UPDATE {parent} SET v = 0 WHERE v = 9",
		Setup: riffletest.IndexedTable + "CREATE TABLE {parent} (LIKE {t}) PARTITION BY RANGE (id); ALTER TABLE {parent} ATTACH PARTITION {t} DEFAULT"},
}

const alongKey = "SELECT t.id FROM {t} t JOIN {p} p ON p.id = t.u ORDER BY t.v, t.id"

// referring makes {t} with a column u that refers to {p}.
func referring(column, constraint string) string {
	return parents + indexed("(id int PRIMARY KEY, v int, u int DEFAULT 1 "+column+")") +
		"UPDATE {t} SET u = id % 7; ALTER TABLE {t} ADD CONSTRAINT fk FOREIGN KEY (u) REFERENCES {p} " + constraint + ";"
}

func never(query string) riffletest.Probe {
	return riffletest.Probe{Query: query, Use: riffletest.Never}
}

func maybe(filter string, args ...any) riffletest.Probe {
	return riffletest.Probe{Query: "SELECT id FROM {t} WHERE " + filter + " ORDER BY v, id", Args: args, Use: riffletest.Maybe}
}

var filterCases = []riffletest.IndexCase{
	{Name: "join along a foreign key", Setup: referring("NOT NULL", ""), Probes: []riffletest.Probe{
		{Query: alongKey},
		never("SELECT t.id FROM {t} t JOIN {p} p ON p.id = t.u AND p.id > 2 ORDER BY t.v, t.id"),
		never("SELECT t.id FROM {t} t JOIN {p} p ON p.id = t.u WHERE p.id > 2 ORDER BY t.v, t.id"),
		never("SELECT t.id FROM {t} t JOIN {p} p ON p.id = t.id ORDER BY t.v, t.id"),
		never("SELECT t.id FROM {t} t LEFT JOIN {t} s ON s.id = t.id + 30 JOIN {p} p ON p.id = s.u ORDER BY t.v, t.id"),
	}},
	{Name: "join along a nullable foreign key", Setup: referring("", "") + "UPDATE {t} SET u = NULL WHERE u = 3", Probes: []riffletest.Probe{never(alongKey)}},
	{Name: "join along an unvalidated foreign key", Setup: referring("NOT NULL", "NOT VALID"), Probes: []riffletest.Probe{never(alongKey)}},
	{Name: "join along a deferred foreign key", Setup: referring("NOT NULL", "DEFERRABLE INITIALLY DEFERRED"), Probes: []riffletest.Probe{never(alongKey)}},
	{Name: "foreign key dropped", Setup: referring("NOT NULL", ""), Test: loosen("ALTER TABLE {t} DROP CONSTRAINT fk; DELETE FROM {p} WHERE id = 3")},
	{Name: "foreign key allowed NULLs", Setup: referring("NOT NULL", ""), Test: loosen("ALTER TABLE {t} ALTER u DROP NOT NULL; UPDATE {t} SET u = NULL WHERE u = 3")},
	{Name: "NULLs placed by the index", Order: "v NULLS FIRST, id", Setup: riffletest.IndexedTable + "CREATE INDEX ON {t} (v NULLS FIRST, id)", Probes: []riffletest.Probe{
		{Query: "SELECT id FROM {t} ORDER BY v DESC NULLS LAST, id DESC"},
		{Query: "SELECT id FROM {t} WHERE v < 9 ORDER BY v NULLS FIRST, id"},
		never(riffletest.InOrder.Query),
	}},
	{Name: "other spellings", Probes: []riffletest.Probe{
		{Query: "SELECT id FROM public.{t} WHERE v >= $1::int AND v <= $1 + 5 ORDER BY v, id", Args: []any{3}, Use: riffletest.Maybe},
		maybe("v BETWEEN SYMMETRIC 9 AND 3"), maybe("v IS NOT DISTINCT FROM $1", nil), maybe("v NOTNULL"), maybe("v = ANY ('{1,2}')"), maybe("v > ALL ('{1,5}')"),
		maybe("v < $1::numeric", 4.5), maybe("v > 3 IS NULL"), maybe("(v < 9) = false"),
		never("SELECT id FROM {t} TABLESAMPLE BERNOULLI (50) REPEATABLE (1) ORDER BY v, id"),
		never("SELECT DISTINCT ON (v) id FROM {t} ORDER BY v, id"),
	}},
	{Name: "constants of a looser type", Setup: indexed("(id int PRIMARY KEY, v varchar(9))") + "UPDATE {t} SET v = v || ' ' WHERE id % 2 = 0",
		Probes: []riffletest.Probe{maybe("v = bpchar '5'"), maybe("v <= '5'::char(3)"), maybe("v = '5'::name")}},
	{Name: "constants of a coarser type", Setup: indexed("(id int PRIMARY KEY, v bigint)") + "UPDATE {t} SET v = 9007199254740992 + id % 2 WHERE id > 10",
		Probes: []riffletest.Probe{{Query: "SELECT id FROM {t} WHERE v = 9007199254740992::float8 ORDER BY id", Use: riffletest.Maybe}}},
}

// loosen runs a script after which the join along a foreign key drops rows.
func loosen(script string) func(*riffletest.IndexFixture) {
	return func(f *riffletest.IndexFixture) {
		watch := f.Watch(f.Pool(), riffletest.Probe{Query: alongKey})
		watch.WantServed("at first")
		f.Exec(script)
		watch.WantUnserved("loosened")
	}
}

// newRole creates a role for the length of the test, runs a script in which <role>
// stands for it, and returns its name and a pool whose sessions have it.
func newRole(f *riffletest.IndexFixture, script string) (string, riffletest.Pool) {
	role := "riffle_test_" + strings.ToLower(rand.Text()[:12])
	f.Exec("CREATE ROLE " + role)
	f.Finally("DROP OWNED BY " + role + " CASCADE; DROP ROLE " + role)
	f.Exec(strings.ReplaceAll(script, "<role>", role))
	return role, f.Connect(f.Address() + "&role=" + role)
}

// wantNoKeys wants the session to read no row from any table or view of the index.
func wantNoKeys(f *riffletest.IndexFixture, h riffletest.Handle) {
	f.Helper()
	relations, err := f.Column(f.Pool(), "SELECT oid::regclass::text FROM pg_class WHERE starts_with(relname, '<index>') AND relkind IN ('r', 'v')")
	if err != nil || len(relations) < 3 {
		f.Fatalf("got the relations %q, %v", relations, err)
	}
	for _, relation := range relations {
		if rows, err := f.Column(h, "SELECT r::text FROM "+relation+" r"); len(rows) > 0 || err != nil && !strings.Contains(err.Error(), "permission denied") {
			f.Errorf("%s gave %.3q, %v", relation, rows, err)
		}
	}
}

var roleCases = []riffletest.IndexCase{
	{Name: "role that may only write", Test: func(f *riffletest.IndexFixture) {
		_, writer := newRole(f, "GRANT INSERT, UPDATE, DELETE ON {t} TO <role>")
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		for _, statement := range []string{someRows, "UPDATE {t} SET v = 1", "DELETE FROM {t}" + someRows} {
			f.Must(f.ExecOn(writer.Handle, statement))
			watch.WantServed(statement)
			wantNoKeys(f, writer.Handle)
		}
		if f.ExecOn(writer.Handle, "DELETE FROM <index>_log") == nil {
			f.Error("the role may empty the log")
		}
	}},
	{Name: "role that may only read", Test: func(f *riffletest.IndexFixture) {
		role, reader := newRole(f, "GRANT SELECT ON {t} TO <role>")
		f.Write()
		tx := f.Begin(reader, sql.LevelRepeatableRead)
		f.Watch(tx, riffletest.InOrder).WantServed("in a transaction")
		f.Must(tx.Commit())
		f.Exec("REVOKE SELECT ON {t} FROM " + role)
		wantNoKeys(f, reader.Handle)
	}},
	{Name: "role that may read and write folds", Test: func(f *riffletest.IndexFixture) {
		f.Drop("{t}")
		_, application := newRole(f, "GRANT SELECT, INSERT, UPDATE, DELETE ON {t} TO <role>")
		f.Build("{t}", "v, id")
		indexes, err := pageindex.List(f.Context(), application.Database, f.SQL("{t}"))
		f.Must(err)
		f.Index = indexes[0]
		for _, script := range []string{someRows + "DELETE FROM {t} WHERE v > 6", "TRUNCATE {t}" + someRows} {
			f.Exec(script)
			f.Fold()
			f.Watch(application.Handle, riffletest.InOrder).WantServed(script)
		}
	}},
	{Name: "role that may read other columns", Test: func(f *riffletest.IndexFixture) {
		_, reader := newRole(f, "GRANT SELECT (id, u) ON {t} TO <role>")
		f.Write()
		wantNoKeys(f, reader.Handle)
	}},
	{Name: "role that may read the keys alone", Test: func(f *riffletest.IndexFixture) {
		_, reader := newRole(f, "GRANT SELECT (id, v) ON {t} TO <role>")
		f.Fold()
		f.Write()
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		watch.WantServed("the owner")
		tx := f.Begin(reader, sql.LevelReadCommitted)
		watch.On(tx).WantRight("prepared by the owner")
		f.Watch(tx, riffletest.InOrder).WantRight("prepared by the role")
		f.Must(tx.Commit())
	}},
	{Name: "role shut out of the index", Test: func(f *riffletest.IndexFixture) {
		_, reader := newRole(f, "GRANT SELECT ON {t} TO <role>")
		views, err := f.Column(f.Pool(), "SELECT viewname::text FROM pg_views WHERE starts_with(viewname, '<index>')")
		f.Must(err)
		f.Exec("REVOKE ALL ON " + strings.Join(views, ", ") + " FROM PUBLIC")
		tx := f.Begin(reader, sql.LevelReadCommitted)
		f.Watch(tx, riffletest.InOrder).WantUnserved("in a transaction")
		f.Must(tx.Commit())
	}},
	{Name: "default privileges", Test: func(f *riffletest.IndexFixture) {
		_, stranger := newRole(f, `CREATE SCHEMA {s}; GRANT USAGE ON SCHEMA {s} TO <role>; CREATE TABLE {s}.{t} (LIKE {t} INCLUDING ALL);
			INSERT INTO {s}.{t} TABLE {t}; ALTER DEFAULT PRIVILEGES IN SCHEMA {s} GRANT ALL ON TABLES TO <role>`)
		f.Build("{s}.{t}", "v, id")
		f.Exec("DELETE FROM {s}.{t} WHERE v = 2")
		wantNoKeys(f, stranger.Handle)
	}},
	// EXPLAIN on a view would show them to any role.
	{Name: "no statistics of the keys", Test: func(f *riffletest.IndexFixture) {
		f.Write()
		f.Exec("ANALYZE <index>_marks, <index>_log")
		if columns, err := f.Column(f.Pool(), "SELECT attname::text FROM pg_stats WHERE starts_with(tablename, '<index>') AND attname IN ('v', 'id') AND tablename !~ '_counts$'"); len(columns) > 0 || err != nil {
			f.Errorf("got statistics of %q, %v", columns, err)
		}
	}},
	{Name: "row-level security turned on", Test: func(f *riffletest.IndexFixture) {
		_, reader := newRole(f, "GRANT SELECT ON {t} TO <role>")
		f.Write()
		watch := f.Watch(reader.Handle, riffletest.InOrder)
		watch.WantServed("at first")
		f.Exec(policy)
		watch.WantUnserved("under the policy")
		wantNoKeys(f, reader.Handle)
	}},
	{Name: "row-level security on a joined table", Setup: referring("NOT NULL", "") + strings.ReplaceAll(policy, "{t}", "{p}"), Test: func(f *riffletest.IndexFixture) {
		_, reader := newRole(f, "GRANT SELECT ON {t}, {p} TO <role>")
		f.Watch(reader.Handle, riffletest.Probe{Query: alongKey}).WantUnserved("under the policy")
	}},
	{Name: "built by an owner who is no superuser", Test: func(f *riffletest.IndexFixture) {
		_, owner := newRole(f, "CREATE SCHEMA {s} AUTHORIZATION <role>")
		f.Must(f.ExecOn(owner.Handle, "SET search_path = {s};"+riffletest.IndexedTable))
		f.Must(f.TryBuild(owner.Handle, "{t}", "v, id"))
		f.Must(f.WriteOn(owner.Handle))
		f.Watch(owner.Handle, riffletest.InOrder).WantServed("built")
		f.Fold()
		f.Must(f.Index.Drop(f.Context()))
	}},
}

const namesake = "CREATE SCHEMA {s}; CREATE TABLE {s}.{t} (LIKE {t} INCLUDING ALL); INSERT INTO {s}.{t} SELECT * FROM {t} WHERE id > 9"

var inSchema = riffletest.Probe{Query: "SELECT id FROM {s}.{t} ORDER BY v, id"}

var sessionCases = []riffletest.IndexCase{
	{Name: "lastval and counts of rows", Setup: riffletest.IndexedTable + `CREATE TABLE {bare} (LIKE {t} INCLUDING ALL); INSERT INTO {bare} TABLE {t};
			ALTER TABLE {t} ALTER id ADD GENERATED BY DEFAULT AS IDENTITY (START 500); ALTER TABLE {bare} ALTER id ADD GENERATED BY DEFAULT AS IDENTITY (START 500)`,
		Test: func(f *riffletest.IndexFixture) {
			f.WantSameReports("pgx", "SELECT lastval()",
				"INSERT INTO {t} (v) VALUES (1)", "INSERT INTO {t} (v) VALUES (2), (3)", "UPDATE {t} SET v = 4 WHERE v < 3",
				"INSERT INTO {t} (id, v) VALUES (9, 9) {Upsert}", "DELETE FROM {t} WHERE v = 4")
		}},
	{Name: "serializable transactions that count apart", Test: func(f *riffletest.IndexFixture) { f.CountApart("", sql.LevelSerializable) }},
	{Name: "the caller's planner settings", Test: func(f *riffletest.IndexFixture) {
		tx := f.Begin(f.Connect(f.Address()), sql.LevelRepeatableRead)
		for _, h := range []riffletest.Handle{tx, f.Session(""), f.Session("BEGIN")} {
			f.Watch(h, riffletest.InOrder).WantServed("at first")
			if changed, err := f.Column(h, "SELECT name FROM pg_settings WHERE source = 'session' AND name !~ '^transaction_'"); len(changed) > 0 || err != nil {
				f.Errorf("jumps changed the settings %q, %v", changed, err)
			}
		}
	}},
	{Name: "read-only session", Test: func(f *riffletest.IndexFixture) {
		f.Write()
		reader := f.Session("SET default_transaction_read_only = on")
		f.Watch(reader, riffletest.InOrder).WantServed("read-only")
		f.WantReadOnly(reader)
	}},
	{Name: "writer with an empty search path", Change: "SET search_path = ''; DELETE FROM public.{t} WHERE v = 2; UPDATE public.{t} SET v = 0 WHERE v = 9"},
	{Name: "writer with a temporary table named as the log", Change: "CREATE TEMP TABLE <index>_log (LIKE <index>_log INCLUDING ALL)" + someRows + "DISCARD TEMP"},
	{Name: "namesakes", Setup: riffletest.IndexedTable + namesake, Test: func(f *riffletest.IndexFixture) {
		watch := f.Watch(f.Pool(), riffletest.InOrder)
		watch.WantServed("at first")
		for _, script := range []string{"SET search_path = {s}, public", "CREATE TEMP TABLE {t} (LIKE {t} INCLUDING ALL); INSERT INTO {t} TABLE {s}.{t}"} {
			conn := f.Session(script)
			watch.On(conn).WantUnserved(script + ", prepared elsewhere")
			f.Watch(conn, riffletest.InOrder).WantUnserved(script)
			f.Watch(conn, riffletest.Probe{Query: "SELECT id FROM public.{t} ORDER BY v, id"}).WantServed(script + ", by its full name")
		}
		if temporary := f.Session("CREATE TEMP TABLE {t} (LIKE {t} INCLUDING ALL)"); !errors.Is(f.TryBuild(temporary, "{t}", "v, id"), pageindex.ErrRefused) {
			f.Error("a temporary table was not refused")
		}
	}},
	{Name: "an index in each of two schemas", Setup: riffletest.IndexedTable + namesake, Test: func(f *riffletest.IndexFixture) {
		f.Build("{s}.{t}", "v, id")
		conn := f.Session("SET search_path = {s}")
		f.Must(f.WriteOn(conn))
		watch := f.Watch(f.Pool(), riffletest.InOrder, inSchema)
		watch.WantServed("both")
		watch.On(conn).WantRight("under another search path")
		f.Must(f.Index.Drop(f.Context()))
		f.Watch(f.Pool(), riffletest.InOrder).WantServed("the one that is left")
	}},
	{Name: "schema renamed and renamed back", Setup: riffletest.IndexedTable + namesake, Test: func(f *riffletest.IndexFixture) {
		f.Build("{s}.{t}", "v, id")
		watch := f.Watch(f.Pool(), inSchema)
		watch.WantServed("at first")
		f.Exec("ALTER SCHEMA {s} RENAME TO {away}; DELETE FROM {away}.{t} WHERE v = 2; ALTER SCHEMA {away} RENAME TO {s}")
		watch.WantRight("back")
	}},
	{Name: "schema swapped for another", Setup: riffletest.IndexedTable + namesake, Test: func(f *riffletest.IndexFixture) {
		f.Build("{s}.{t}", "v, id")
		f.Exec("ALTER SCHEMA {s} RENAME TO {old};" + namesake)
		f.Build("{s}.{t}", "v, id")
		f.Exec("DELETE FROM {old}.{t} WHERE v = 2")
		watch := f.Watch(f.Pool(), inSchema)
		watch.WantRight("after a write to the old one")
		f.Fold()
		watch.WantServed("after a fold")
	}},
	{Name: "moved to another schema and back", Becomes: riffletest.AnyState,
		Change: "CREATE SCHEMA {s}; ALTER TABLE {t} SET SCHEMA {s}; DELETE FROM {s}.{t} WHERE v = 2; ALTER TABLE {s}.{t} SET SCHEMA public"},
}
