package testdb

import (
	"database/sql"
	"testing"
)

func TestDatabaseIsPrivateAndDropped(t *testing.T) {
	for _, c := range []struct {
		name, driver, parameter string
		create                  func(testing.TB) Database
	}{
		{"postgres", "pgx", "&application_name=x", Postgres},
		{"mysql", "mysql", "&parseTime=true", MySQL},
		{"mariadb", "mysql", "&parseTime=true", MariaDB},
	} {
		t.Run(c.name, func(t *testing.T) {
			run := func(db Database, statement string) error {
				pool, err := sql.Open(c.driver, db.DSN+c.parameter)
				if err != nil {
					t.Fatal(err)
				}
				defer pool.Close()
				_, err = pool.Exec(statement)
				return err
			}
			databases := []Database{c.create(t)}
			t.Run("second", func(t *testing.T) {
				databases = append(databases, c.create(t))
				for _, db := range databases {
					if err := run(db, "CREATE TABLE t (id int)"); err != nil {
						t.Error(err)
					}
				}
			})
			if run(databases[len(databases)-1], "SELECT 1") == nil {
				t.Error("the database outlived its test")
			}
		})
	}
}
