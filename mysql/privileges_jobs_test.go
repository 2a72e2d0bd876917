package mysql_test

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"
	"testing"

	driver "github.com/go-sql-driver/mysql"

	"github.com/riffle-db/riffle/batch"
	"github.com/riffle-db/riffle/internal/testdb"
	"github.com/riffle-db/riffle/mysql"
)

func TestArchiveRefusesWhatItCannotSee(t *testing.T) {
	for name, database := range map[string]func(testing.TB) testdb.Database{"mysql": testdb.MySQL, "mariadb": testdb.MariaDB} {
		t.Run(name, func(t *testing.T) {
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			config, err := driver.ParseDSN(database(t).DSN)
			must(err)
			open := func() *sql.DB {
				db, err := sql.Open("mysql", config.FormatDSN())
				must(err)
				t.Cleanup(func() { db.Close() })
				return db
			}
			owner, ownerAgain := open(), open()
			var host string
			must(owner.QueryRow("SELECT substring_index(user(), '@', -1)").Scan(&host))
			config.User, config.Passwd = "riffle_test_"+strings.ToLower(rand.Text()[:12]), rand.Text()
			user := "'" + config.User + "'@'" + host + "'"
			for _, statement := range []string{
				"CREATE USER " + user + " IDENTIFIED BY '" + config.Passwd + "'",
				"CREATE TABLE hot (id int PRIMARY KEY)", "CREATE TABLE cold (id int PRIMARY KEY)",
				"CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES hot (id) ON DELETE CASCADE)",
				"INSERT INTO hot VALUES (1)", "INSERT INTO cold VALUES (2)", "INSERT INTO child VALUES (1)",
				"GRANT SELECT, DELETE ON hot TO " + user, "GRANT SELECT, INSERT ON cold TO " + user,
			} {
				_, err := owner.Exec(statement)
				must(err)
			}
			t.Cleanup(func() {
				_, err := owner.Exec("DROP USER " + user)
				must(err)
			})

			_, err = batch.Run(t.Context(), mysql.FromDB(open()), batch.Job{Table: "hot", Where: "1 = 1", Action: batch.Archive{Into: "cold"}})
			if !errors.Is(err, batch.ErrRefused) {
				t.Errorf("with a hidden cascade: got %v, want a refusal", err)
			}
			_, err = batch.Run(t.Context(), mysql.FromDB(owner), batch.Job{Table: "cold", Where: "1 = 1", Action: batch.Archive{Into: "cold", DB: mysql.FromDB(ownerAgain)}})
			if !errors.Is(err, batch.ErrRefused) {
				t.Errorf("into the source by another pool: got %v, want a refusal", err)
			}
			var rows int
			must(owner.QueryRow("SELECT count(*) FROM hot, cold, child").Scan(&rows))
			if rows != 1 {
				t.Error("a row is gone")
			}
		})
	}
}
