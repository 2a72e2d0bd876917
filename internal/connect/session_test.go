package connect

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/riffle-db/riffle/internal/testdb"
)

func emptySQLite(t testing.TB) testdb.Database {
	path := filepath.Join(t.TempDir(), "empty.db")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	return testdb.Database{URL: "sqlite:" + path}
}

type executor interface {
	Exec(string, ...any) (sql.Result, error)
}

func executorOf(db Database) executor {
	switch db := db.(type) {
	case sqliteDatabase:
		return db.pool
	case mysqlDatabase:
		return db.pool
	}
	postgres := db.(*postgresDatabase)
	if postgres.tx != nil {
		return postgres.tx
	}
	return postgres.pool
}

func TestOnlyAWritePoolWrites(t *testing.T) {
	for name, create := range map[string]func(testing.TB) testdb.Database{
		"sqlite": emptySQLite, "postgres": testdb.Postgres, "mysql": testdb.MySQL, "mariadb": testdb.MariaDB,
	} {
		t.Run(name, func(t *testing.T) {
			url := create(t).URL
			write := func(options Options) error {
				options.ConnectTimeout = time.Minute
				db, err := Open(t.Context(), url, options)
				if err != nil {
					t.Fatal(err)
				}
				_, err = executorOf(db).Exec("CREATE TABLE t (id int)")
				return errors.Join(err, db.Close())
			}
			for _, options := range []Options{{StatementTimeout: time.Minute}, {Access: ReadPool}} {
				err := write(options)
				if err == nil || !strings.Contains(strings.NewReplacer("-", "", " ", "").Replace(strings.ToLower(err.Error())), "readonly") {
					t.Errorf("got %v, want a refusal to write", err)
				}
			}
			if err := write(Options{Access: WritePool}); err != nil {
				t.Error(err)
			}
		})
	}
}

// A copy of a file and its journal, taken in mid-transaction, is what a killed
// writer leaves.
func TestSQLiteIsReadableAfterAKilledWriter(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	live, dead := t.TempDir(), t.TempDir()
	writer, err := OpenSQLiteFile(filepath.Join(live, "db"), nil)
	must(err)
	defer writer.Close()
	writer.SetMaxOpenConns(1)
	_, err = writer.Exec(`PRAGMA cache_size = 1; CREATE TABLE t (b); INSERT INTO t VALUES (1); BEGIN; INSERT INTO t VALUES (randomblob(1000000))`)
	must(err)
	must(os.CopyFS(dead, os.DirFS(live)))

	db, err := Open(t.Context(), "sqlite:"+filepath.Join(dead, "db"), Options{})
	must(err)
	defer db.Close()
	var rows int
	must(db.(sqliteDatabase).pool.QueryRow("SELECT count(*) FROM t").Scan(&rows))
	if rows != 1 {
		t.Errorf("got %d rows, want the one that was committed", rows)
	}
}
