package connect

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestMalformedURLsAreRefusedUnquoted(t *testing.T) {
	locations := []string{
		"app:hunter2/shop",
		"app:hunter2%zz@db.invalid/shop",
		"app:hunter2 x@db.invalid/shop",
		"app:12/hunter2@db.invalid/shop",
		"app:12?hunter2@db.invalid/shop",
		"app:12?a=hunter2@db.invalid/shop",
		"app:12#hunter2@db.invalid/shop",
		"app:x@hunter2/y@db.invalid/shop",
		"app:hunter2@db.invalid:port/shop",
		"app:hunter2@[::1/shop",
		"app:hunter2@db.invalid/shop?sslmode=bogus&tls=bogus",
		"app@db.invalid/shop?password=hunter2&sslmode=bogus&strict=true",
	}
	for _, location := range locations {
		_, postgresErr := postgresConfig(location)
		_, mysqlErr := mysqlConfig(location)
		for _, err := range []error{postgresErr, mysqlErr} {
			if !errors.Is(err, ErrURL) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v, want ErrURL without the password", location, err)
			}
		}
	}
}

func TestServerURLs(t *testing.T) {
	for location, want := range map[string]string{
		"app:p%40ss%2F@db.invalid:99/shop":                "app p@ss/ shop",
		"app:p@s:s@db.invalid/my%20shop":                  "app p@s:s my shop",
		"db.invalid/shop?user=me@example.com&password=pw": "me@example.com pw shop",
	} {
		pg, pgErr := postgresConfig(location)
		my, myErr := mysqlConfig(location)
		if err := errors.Join(pgErr, myErr); err != nil {
			t.Fatalf("%s: %v", location, err)
		}
		for _, got := range []string{pg.User + " " + pg.Password + " " + pg.Database, my.User + " " + my.Passwd + " " + my.DBName} {
			if got != want {
				t.Errorf("%s: got %q, want %q", location, got, want)
			}
		}
		if len(my.Params) > 0 {
			t.Errorf("%s: the driver would SET %v", location, my.Params)
		}
	}
}

func TestMySQLParameters(t *testing.T) {
	for location, want := range map[string]string{
		"db.invalid/shop?tls=skip-verify":         "tcp(db.invalid:3306)/shop?tls=skip-verify",
		"[::1]:99/shop?charset=utf8mb4,utf8":      "tcp([::1]:99)/shop?charset=utf8mb4,utf8",
		"/shop?socket=/run/a.sock&parseTime=true": "unix(/run/a.sock)/shop",
		"db.invalid/?time_zone='Europe/Oslo'":     "tcp(db.invalid:3306)/?time_zone=%27Europe%2FOslo%27",
	} {
		config, err := mysqlConfig(location)
		if err != nil {
			t.Fatalf("%s: %v", location, err)
		}
		if got := config.FormatDSN(); got != want {
			t.Errorf("%s: got %s, want %s", location, got, want)
		}
	}
}

func TestRedact(t *testing.T) {
	for source, want := range map[string]string{
		"postgres://app:hunter2@db/shop":    "postgres://app:xxxxx@db/shop",
		`--db=x://app:a "b"@c/d:e@db/shop`:  "--db=x://app:xxxxx@db/shop",
		"app:hunter2@tcp(db:3306)/shop":     "app:xxxxx@tcp(db:3306)/shop",
		"mysql://db/?Password=a b&tls=true": "mysql://db/?Password=xxxxx&tls=true",
		"postgres://app@db:5432/shop":       "postgres://app@db:5432/shop",
		"postgres://app:app@app/app":        "postgres://app:xxxxx@app/app",
	} {
		const format = "bad %[1]s, bad %[1]q"
		if got := Redact(fmt.Sprintf(format, source), source); got != fmt.Sprintf(format, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
