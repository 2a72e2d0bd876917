//go:build cgo

package sqlite_test

import (
	"database/sql"
	"testing"

	mattn "github.com/mattn/go-sqlite3"

	"github.com/riffle-db/riffle/riffletest"
)

func init() {
	sql.Register("mattn", &mattn.SQLiteDriver{ConnectHook: func(conn *mattn.SQLiteConn) error {
		return conn.RegisterFunc("visit", visit, false)
	}})
	registerCounting("mattn")
}

func TestConformanceMattn(t *testing.T) {
	riffletest.Run(t, target("mattn", "_busy_timeout=10000&_synchronous=OFF"))
}
