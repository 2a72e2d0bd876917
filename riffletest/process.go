package riffletest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/riffle-db/riffle"
)

// resumeVariable holds a resumeJob in the process that is to carry it out.
const resumeVariable = "RIFFLETEST_RESUME"

type resumeJob struct{ Address, Statement, Cursor, Output string }

// testNewProcess hands a cursor to another process, in another time zone.
func testNewProcess(f *fixture) {
	f.isolate()
	f.exec("CREATE TABLE {t} (id int PRIMARY KEY, at {Timestamp} NOT NULL)" +
		insert("{t}", 9, func(id int) string { return fmt.Sprintf("%d, '2025-03-01 0%d:00:00'", id, id%3+1) }))
	const query = "SELECT id FROM {t} ORDER BY at"
	q := f.prepare(query)
	all := f.page(q, riffle.Request{})
	job := resumeJob{f.address, f.sql(query), f.cursor(all, 3), filepath.Join(f.TempDir(), "rows")}
	encoded, err := json.Marshal(job)
	f.must(err)

	binary, err := os.Executable()
	f.must(err)
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(f.root), "/", "$/^") + "$"
	child := exec.CommandContext(f.Context(), binary, "-test.run="+only)
	child.Env = append(os.Environ(), resumeVariable+"="+string(encoded), "TZ=Asia/Tokyo")
	if output, err := child.CombinedOutput(); err != nil {
		f.Fatalf("%v\n%s", err, output)
	}
	rows, err := os.ReadFile(job.Output)
	f.must(err)
	f.wantEqual("the rest of the walk", strings.Fields(string(rows)), all.Rows[4:])
}

// resumeWalk is the other process's part of testNewProcess.
func resumeWalk(f *fixture, encoded string) {
	var job resumeJob
	f.must(json.Unmarshal([]byte(encoded), &job))
	f.address = job.Address
	q := f.prepareOn(f.connect(1).Handle, job.Statement)
	var rows []string
	for _, page := range collect(f, q.Pages(f.Context(), riffle.Request{Size: 2, After: job.Cursor})) {
		rows = append(rows, page.Rows...)
	}
	f.must(os.WriteFile(job.Output, []byte(strings.Join(rows, " ")), 0o600))
}
