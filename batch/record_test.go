package batch_test

import (
	"database/sql"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/riffle-db/riffle/batch"
	"github.com/riffle-db/riffle/sqlite"
)

// Format 1, as a release leaves it after the first batch of surcharge. Every later
// release must go on from it.
const (
	jobsTable1 = "CREATE TABLE `riffle_jobs` (name TEXT NOT NULL PRIMARY KEY, step BIGINT NOT NULL, record TEXT NOT NULL)"
	record1    = `{"format":1,"definition":"26e6946f06df920f69d67b23643725e6","about":"rows of orders where status = ? are updated",` +
		`"id":"RANDOM","order":"AHDWkc0Cku3gEA==","after":"AQQ=","end":"AQg=","rows":2,"finished":false}`
)

var surcharge = batch.Job{
	Name: "surcharge", Table: "orders", Action: batch.Update{Set: "total = total + ?"}, Where: "status = ?", Args: []any{5, "paid"},
	Pace: batch.Pace{Size: 2},
}

func text(t *testing.T, db *sql.DB, query string) (text string) {
	t.Helper()
	if err := db.QueryRow(query).Scan(&text); err != nil {
		t.Fatal(err)
	}
	return text
}

func TestFormat1IsWritten(t *testing.T) {
	db, job := openShop(), surcharge
	defer db.Close()
	job.Pace.MaxTime = 1
	if _, err := batch.Run(t.Context(), sqlite.FromDB(db), job); err != nil {
		t.Fatal(err)
	}
	if got := text(t, db, "SELECT sql FROM sqlite_schema WHERE name = 'riffle_jobs'"); got != jobsTable1 {
		t.Errorf("the table is\n%s, want\n%s", got, jobsTable1)
	}
	stored := text(t, db, "SELECT record FROM riffle_jobs WHERE name = 'surcharge' AND step = 1")
	if got := regexp.MustCompile(`"id":"\w+"`).ReplaceAllString(stored, `"id":"RANDOM"`); got != record1 {
		t.Errorf("the record is\n%s, want\n%s", got, record1)
	}
}

func TestFormat1IsRead(t *testing.T) {
	for _, c := range []struct {
		name, record, totals string
		err                  error
	}{
		{"as written", record1, "30,10,20,35,50", nil},
		{"a later format", strings.Replace(record1, `"format":1`, `"format":2`, 1), "30,10,20,30,50", batch.ErrOtherJob},
		{"cut short", record1[:len(record1)-1], "30,10,20,30,50", batch.ErrOtherJob},
		{"empty", "", "30,10,20,30,50", batch.ErrOtherJob},
	} {
		t.Run(c.name, func(t *testing.T) {
			db := openShop()
			defer db.Close()
			if _, err := db.Exec(jobsTable1+"; INSERT INTO riffle_jobs VALUES ('surcharge', 1, ?)", c.record); err != nil {
				t.Fatal(err)
			}
			if _, err := batch.Run(t.Context(), sqlite.FromDB(db), surcharge); !errors.Is(err, c.err) {
				t.Errorf("got the error %v, want %v", err, c.err)
			}
			if got := text(t, db, "SELECT group_concat(total) FROM orders"); got != c.totals {
				t.Errorf("the totals are %s, want %s", got, c.totals)
			}
		})
	}
}
