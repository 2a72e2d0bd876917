package connect

import (
	"database/sql"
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

func TestSessionsAreReadOnly(t *testing.T) {
	mysqlPool := func(db Database) executor { return db.(mysqlDatabase).pool }
	for name, engine := range map[string]struct {
		create func(testing.TB) testdb.Database
		pool   func(Database) executor
	}{
		"sqlite":   {emptySQLite, func(db Database) executor { return db.(sqliteDatabase).pool }},
		"postgres": {testdb.Postgres, func(db Database) executor { return db.(*postgresDatabase).tx }},
		"mysql":    {testdb.MySQL, mysqlPool},
		"mariadb":  {testdb.MariaDB, mysqlPool},
	} {
		t.Run(name, func(t *testing.T) {
			db, err := Open(t.Context(), engine.create(t).URL, Options{ConnectTimeout: time.Minute, StatementTimeout: time.Minute})
			if err != nil {
				t.Fatal(err)
			}
			_, err = engine.pool(db).Exec("CREATE TABLE t (id int)")
			if err == nil || !strings.Contains(strings.NewReplacer("-", "", " ", "").Replace(strings.ToLower(err.Error())), "readonly") {
				t.Errorf("got %v, want a refusal to write", err)
			}
			if err := db.Close(); err != nil {
				t.Error(err)
			}
		})
	}
}
