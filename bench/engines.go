package main

import (
	"database/sql"
	"fmt"

	gormmysql "gorm.io/driver/mysql"
	gormpostgres "gorm.io/driver/postgres"
	gormsqlite "gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/internal/testenv"
	"github.com/riffle-db/riffle/mysql"
	"github.com/riffle-db/riffle/postgres"
	"github.com/riffle-db/riffle/sqlite"
)

// target is an engine and the way to reach it.
type target struct {
	name, title string
	*dialect
	// server is nil for SQLite.
	server *testenv.Engine
	// native is pgx without database/sql.
	native bool
	// wantsMirror marks an engine that cannot scan a range backwards over an
	// index with a DESC part.
	wantsMirror bool
}

var targets = []target{
	{name: "sqlite", title: "SQLite, modernc", dialect: &sqliteDialect},
	{name: "postgres", title: "PostgreSQL, database/sql over pgx", dialect: &postgresDialect, server: &testenv.Postgres},
	{name: "pgx", title: "PostgreSQL, native pgx", dialect: &postgresDialect, server: &testenv.Postgres, native: true},
	{name: "mysql", title: "MySQL", dialect: &mysqlDialect, server: &testenv.MySQL, wantsMirror: true},
	{name: "mariadb", title: "MariaDB", dialect: &mysqlDialect, server: &testenv.MariaDB},
}

func (t target) unavailable() error {
	if t.server != nil && t.server.ServerURL() == "" {
		return fmt.Errorf("%s: %s is not set", t.name, t.server.Variable)
	}
	return nil
}

// dialect is what differs between the engines' SQL.
type dialect struct {
	dsnOptions, versionQuery string
	databaseExists           string
	idType, timeType         string
	timeLayout               string
	// analyze, if not empty, readies the loaded table for the planner.
	analyze   string
	nullsLast bool
	// expressionIndexes is whether the peer's NULL replacement can get an index.
	expressionIndexes bool

	// numbered spells a numbered placeholder. It is empty where there is only "?".
	numbered string
	// shapes are the ways to seek that are worth trying.
	shapes []shape
	// forceIndex is whether hand-written statements name their index.
	forceIndex bool
	// sortsNullKey is whether `k IS NULL ... ORDER BY k, id` sorts unless k is left out.
	sortsNullKey bool
	// probeFormat asks whether there is a row, given a FROM with its WHERE, and an order.
	probeFormat string

	// reads is nil if the engine does not count what it reads.
	reads readCounter

	riffle func(*sql.DB) riffle.Database
	gorm   func(*sql.DB) gorm.Dialector
}

const (
	zonedLayout = "2006-01-02 15:04:05-07:00"
	existsProbe = "EXISTS (SELECT 1 %[1]s)"
)

// SQLite is not analyzed: with samples, it plans a statement anew for each set of arguments.
var sqliteDialect = dialect{
	dsnOptions: "?_time_format=sqlite&_timezone=UTC", versionQuery: "SELECT sqlite_version()",
	idType: "INTEGER", timeType: "DATETIME", timeLayout: zonedLayout, expressionIndexes: true,
	numbered:    "?%d",
	shapes:      []shape{{"union", false, unionOrderedOnce}, {"row value", true, unionOrderedOnce}},
	probeFormat: existsProbe,
	riffle:      func(db *sql.DB) riffle.Database { return sqlite.FromDB(db) },
	gorm:        func(db *sql.DB) gorm.Dialector { return gormsqlite.New(gormsqlite.Config{Conn: db}) },
}

var postgresDialect = dialect{
	versionQuery:   "SHOW server_version",
	databaseExists: "SELECT count(*) > 0 FROM pg_database WHERE datname = $1",
	idType:         "bigint", timeType: "timestamptz", timeLayout: zonedLayout,
	analyze: "VACUUM ANALYZE orders", nullsLast: true, expressionIndexes: true,
	numbered: "$%d",
	shapes:   []shape{{"seek", true, unionOfOrderedBranches}},
	// EXISTS would drop the order, and then may scan the table.
	probeFormat: "(SELECT 1 %s ORDER BY %s LIMIT 1) IS NOT NULL",
	reads:       postgresReads,
	riffle:      func(db *sql.DB) riffle.Database { return postgres.FromDB(db) },
	gorm:        func(db *sql.DB) gorm.Dialector { return gormpostgres.New(gormpostgres.Config{Conn: db}) },
}

var mysqlDialect = dialect{
	dsnOptions: "&parseTime=true", versionQuery: "SELECT VERSION()",
	databaseExists: "SELECT COUNT(*) > 0 FROM information_schema.schemata WHERE schema_name = ?",
	idType:         "BIGINT", timeType: "DATETIME", timeLayout: "2006-01-02 15:04:05",
	analyze: "ANALYZE TABLE orders",
	shapes:  []shape{{"OR chain", false, orChain}}, forceIndex: true, sortsNullKey: true,
	probeFormat: existsProbe,
	reads:       mysqlReads,
	riffle:      func(db *sql.DB) riffle.Database { return mysql.FromDB(db) },
	gorm:        func(db *sql.DB) gorm.Dialector { return gormmysql.New(gormmysql.Config{Conn: db}) },
}

// nullStandIn is a time that sorts where the engine puts NULL.
func (d *dialect) nullStandIn() string {
	if d.nullsLast {
		return opening.AddDate(1000, 0, 0).Format(d.timeLayout)
	}
	return opening.AddDate(-1000, 0, 0).Format(d.timeLayout)
}

func (d *dialect) createTable() string {
	return fmt.Sprintf(`CREATE TABLE orders (
		id %s PRIMARY KEY, customer_id BIGINT NOT NULL, status VARCHAR(16) NOT NULL, total_cents BIGINT NOT NULL,
		note VARCHAR(200) NOT NULL, created_at %[2]s NOT NULL, shipped_at %[2]s)`, d.idType, d.timeType)
}
