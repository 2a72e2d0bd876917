package riffletest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/riffle-db/riffle/batch"
)

// jobRows makes {t} with the ids 1 to count. v is 0 in every third row, and n and w
// are for the job and for other writers to count in.
func jobRows(count int) string {
	return "CREATE TABLE {t} " + jobColumns + insert("{t}", count, func(id int) string { return fmt.Sprintf("%d, %d, 0, 0", id, id%3) })
}

const jobColumns = "(id integer NOT NULL PRIMARY KEY, v int, n int NOT NULL, w int NOT NULL)"

// jobKind is what a job does to the rows of {t}. The archives fill {a}.
type jobKind string

const (
	updating     jobKind = "update"
	deleting     jobKind = "delete"
	archiving    jobKind = "archive"
	transferring jobKind = "archive elsewhere"
)

var (
	archiveKinds = []jobKind{archiving, transferring}
	jobKinds     = []jobKind{updating, deleting, archiving, transferring}
)

// jobFixture is a test of one kind of job, with tables of its own.
type jobFixture struct {
	*IndexFixture
	kind jobKind
	// far is the database that holds {a}.
	far *IndexFixture
}

// jobSuite starts tests that share a second database.
type jobSuite struct {
	*fixture
	second *fixture
}

func (s jobSuite) topic(name string, test func(jobSuite)) {
	s.run(name, func(f *fixture) { test(jobSuite{f, s.second}) })
}

// each runs a test for some kinds of job.
func (s jobSuite) each(name string, test func(*jobFixture), kinds ...jobKind) {
	for _, kind := range kinds {
		s.indexTest(name+", "+string(kind), func(near *IndexFixture) {
			f := &jobFixture{near, kind, near}
			if kind == transferring {
				far := *near.fixture
				if far.address, far.pool = s.second.address, s.second.pool; s.target.DatabasePerTest {
					far.openDatabase()
				}
				f.far = &IndexFixture{fixture: &far}
			}
			test(f)
		})
	}
}

// job returns a job on {t} of the fixture's kind, in batches of four rows.
func (f *jobFixture) job(where string, args ...any) batch.Job {
	job := batch.Job{Table: f.sql("{t}"), Where: f.sql(where), Args: args, Pace: batch.Pace{Size: 4, RetryFor: forever}}
	switch f.kind {
	case updating:
		job.Action = batch.Update{Set: "n = n + 1"}
	case deleting:
		job.Action = batch.Delete{}
	default:
		job.Action = f.archive(f.far.Pool(), true)
	}
	return job
}

// archive reaches {a} through far, if that is in another database.
func (f *jobFixture) archive(far Handle, create bool) batch.Archive {
	action := batch.Archive{Into: f.sql("{a}"), Create: create}
	if f.kind == transferring {
		action.DB = far.Database
	}
	return action
}

func (f *jobFixture) try(job batch.Job) (batch.Result, error) {
	return f.tryOn(f.Context(), f.Pool(), job)
}

func (f *jobFixture) tryOn(ctx context.Context, h Handle, job batch.Job) (batch.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*forever)
	defer cancel()
	return batch.Run(ctx, h.Database, job)
}

func (f *jobFixture) finish(job batch.Job) batch.Result {
	f.Helper()
	return f.finishOn(f.Pool(), job)
}

func (f *jobFixture) finishOn(h Handle, job batch.Job) batch.Result {
	f.Helper()
	result, err := f.tryOn(f.Context(), h, job)
	f.must(err)
	f.wantEqual("finished", result.Finished, true)
	return result
}

// begin does the first batch of a job.
func (f *jobFixture) begin(job batch.Job) {
	f.Helper()
	job.Pace.MaxTime = 1
	result, err := f.try(job)
	f.must(err)
	f.wantEqual("batches, and finished", []any{result.Batches, result.Finished}, []any{int64(1), false})
}

// afterFirstBatch returns a job that calls do at that point.
func afterFirstBatch(job batch.Job, do func()) batch.Job {
	job.Progress = func(r batch.Result) {
		if r.Batches == 1 && do != nil {
			do()
			do = nil
		}
	}
	return job
}

// rows returns a result, sorted as text.
func (f *IndexFixture) rows(template string, args ...any) []string {
	f.Helper()
	result, err := f.pool.read(f.Context(), f.sql(template), args...)
	f.must(err)
	rows := []string{}
	for _, cells := range result.rows {
		rows = append(rows, strings.Join(cells, cellSeparator))
	}
	slices.Sort(rows)
	return rows
}

// account is the ids of the rows that a job must change, and of those that it must not.
type account struct{ changed, spared []string }

// expect has the engine say which rows meet a condition now.
func (f *jobFixture) expect(where string) account {
	f.Helper()
	where = "(" + cmp.Or(where, "1 = 1") + ")"
	return account{f.rows("SELECT id FROM {t} WHERE " + where), f.rows("SELECT id FROM {t} WHERE " + where + " IS NOT TRUE")}
}

// settle wants each row changed once or spared. It looks only at ids below 1,000,000.
func (f *jobFixture) settle(want account) {
	f.Helper()
	const own = " WHERE id < 1000000"
	f.wantEqual("the rows spared", f.rows("SELECT id FROM {t}"+own+" AND n = 0"), want.spared)
	switch f.kind {
	case updating:
		f.wantEqual("the rows changed once", f.rows("SELECT id FROM {t}"+own+" AND n = 1"), want.changed)
	case deleting:
	default:
		f.wantEqual("the rows archived", f.far.rows("SELECT id FROM {a}"+own), want.changed)
	}
}

// wantDone runs a job whose condition has no parameters, and accounts for every row.
func (f *jobFixture) wantDone(job batch.Job) {
	f.Helper()
	want := f.expect(job.Where)
	f.wantEqual("the count of rows", f.finish(job).Rows, int64(len(want.changed)))
	f.settle(want)
}

// wantRefused wants a job and its dry run to fail, and {t} to stay as it is.
func (f *jobFixture) wantRefused(job batch.Job, kind error) {
	f.Helper()
	before, what := f.rows("SELECT * FROM {t}"), fmt.Sprintf("%+v where %s", job.Action, job.Where)
	_, err := batch.DryRun(f.Context(), f.pool.Database, job)
	f.wantError("a dry run of "+what, err, kind)
	_, err = f.try(job)
	f.wantError(what, err, kind)
	f.wantEqual("the rows after "+what, f.rows("SELECT * FROM {t}"), before)
}
