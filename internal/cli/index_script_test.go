package cli

import (
	"database/sql"
	"encoding/json"
	"errors"
	"net/url"
	"os/exec"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

const (
	sqliteObjects   = `SELECT name FROM sqlite_schema`
	postgresObjects = `SELECT relname FROM pg_class UNION ALL SELECT proname FROM pg_proc UNION ALL SELECT tgname FROM pg_trigger`
	mysqlObjects    = `
		SELECT CAST(table_name AS BINARY) FROM information_schema.tables WHERE table_schema = database()
		UNION ALL SELECT CAST(routine_name AS BINARY) FROM information_schema.routines WHERE routine_schema = database()
		UNION ALL SELECT CAST(trigger_name AS BINARY) FROM information_schema.triggers WHERE trigger_schema = database()`
)

func sqliteClient(url string) []string {
	return []string{"sqlite3", "-bail", strings.TrimPrefix(url, "sqlite:")}
}

func postgresClient(url string) []string {
	return []string{"psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", url}
}

func mysqlClient(location string) []string {
	u, _ := url.Parse(location) // testdb has parsed it
	password, _ := u.User.Password()
	command := []string{"mysql", "--no-defaults", "--host=" + u.Hostname(), "--user=" + u.User.Username(), "--password=" + password}
	if socket := u.Query().Get("socket"); socket != "" {
		command = append(command, "--socket="+socket)
	} else if u.Port() != "" {
		command = append(command, "--protocol=tcp", "--port="+u.Port())
	}
	return append(command, strings.TrimPrefix(u.Path, "/"))
}

// hasClient is the script condition [client].
func hasClient(engine testEngine, url string) bool {
	_, err := exec.LookPath(engine.client(url)[0])
	return err == nil
}

// runClient is the script command "client". It feeds the last standard output to
// the engine's own client.
func runClient(engine testEngine, url string) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Check(feedClient(engine, url, ts.ReadFile("stdout")))
	}
}

func feedClient(engine testEngine, url, script string) error {
	command := engine.client(url)
	client := exec.Command(command[0], command[1:]...)
	client.Stdin = strings.NewReader(script)
	if output, err := client.CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(output)))
	}
	return nil
}

// migrate is the script command that runs the JSON array of statements in the last
// standard output.
func migrate(db *sql.DB) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, _ []string) {
		var statements []string
		ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &statements))
		for _, statement := range statements {
			_, err := db.Exec(statement)
			ts.Check(err)
		}
	}
}

// pristine is the script command that checks that the database holds no part of
// any page index.
func pristine(engine testEngine, db *sql.DB) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, _ []string) {
		parts, err := indexParts(engine, db)
		ts.Check(err)
		if (len(parts) > 0) != negated {
			ts.Fatalf("the database has these parts of page indexes: %q", parts)
		}
	}
}

func indexParts(engine testEngine, db *sql.DB) (parts []string, err error) {
	rows, err := db.Query(engine.objects)
	if err != nil {
		return nil, err
	}
	for err == nil && rows.Next() {
		var name string
		if err = rows.Scan(&name); strings.Contains(name, "riffle_") {
			parts = append(parts, name)
		}
	}
	return parts, errors.Join(err, rows.Err(), rows.Close())
}

// capture is the script command "capture VARIABLE PATTERN". It sets the variable to
// the first match in the last standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindString(ts.ReadFile("stdout"))
	if match == "" {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match)
}
