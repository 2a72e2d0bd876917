package batch

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/internal/cursor"
	"github.com/riffle-db/riffle/internal/engine"
	"github.com/riffle-db/riffle/internal/sqlengine"
)

// operation is an [Action] that is ready to run.
type operation interface {
	// about completes "rows of the table are", and is the same whenever the job is.
	about() string
	// needsRecord reports that doing a batch twice would do harm.
	needsRecord() bool
	// setUp creates what the batches need.
	setUp(ctx context.Context) error
	// apply changes the rows of a run, which may be empty, in the transaction of the
	// record's next step. It returns their number.
	apply(s sqlengine.Session, run sqlengine.Run, rec *record) (int64, error)
	// statements spells what setUp and apply would run.
	statements(run sqlengine.Run) ([]string, error)
	// finish follows the last batch.
	finish(ctx context.Context, rec *record) error
}

// runner is one run of a job.
type runner struct {
	Job
	walker *sqlengine.Walker
	op     operation
	pacer  *pacer

	// ledger is nil for a job that keeps its record in memory alone.
	ledger     *ledger
	definition string
	// unsure is the record of a batch whose commit went unanswered.
	unsure *record
	result Result
}

// maxName is the longest name of a job, in bytes.
const maxName = 200

func newRunner(ctx context.Context, db riffle.Database, job Job) (*runner, error) {
	update, isUpdate := job.Action.(Update)
	switch {
	case db == nil || job.Action == nil:
		return nil, engine.Errorf(riffle.ErrConfig, "a job needs a database and an Action")
	case len(job.Name) > maxName:
		return nil, engine.Errorf(riffle.ErrLimit, "the job's name has %d bytes and the limit is %d", len(job.Name), maxName)
	case isUpdate && job.OrderBy != "":
		return nil, engine.Errorf(ErrRefused, "an update walks the primary key, since a row that moved in another order could be changed twice")
	}
	table, err := sqlengine.Locate(ctx, db, job.Table)
	if err != nil {
		return nil, err
	}
	r := &runner{Job: job}
	if r.pacer, err = newPacer(ctx, job.Pace, table.Dialect.Bulk().Target, r.note); err != nil {
		return nil, err
	}
	if r.walker, err = table.Walk(ctx, sqlengine.WalkSpec{Set: update.Set, Where: job.Where, Args: job.Args, OrderBy: job.OrderBy}); err != nil {
		return nil, err
	}
	if err := checkRollsBack(table.Session(ctx), table); err != nil {
		return nil, err
	}
	if r.op, err = job.Action.prepare(ctx, r); err != nil {
		return nil, err
	}
	binding, err := cursor.Bind(r.walker.Identity, table.Table+"\x00"+r.op.about()+"\x00"+job.OrderBy, r.walker.Args)
	if r.definition = fmt.Sprintf("%x", binding); job.Name != "" || r.op.needsRecord() {
		r.ledger = &ledger{table, cmp.Or(job.Name, "unnamed "+r.definition)}
	}
	return r, err
}

func checkRollsBack(s sqlengine.Session, table *sqlengine.Located) error {
	rollsBack, err := table.Dialect.RollsBack(s, table.Home)
	if err == nil && !rollsBack {
		return engine.Errorf(ErrRefused, "%s is not a plain table that transactions cover, so a crash could leave a batch half done", table.Table)
	}
	return err
}

func (r *runner) note(format string, args ...any) {
	if r.Note != nil {
		r.Note(fmt.Sprintf(format, args...))
	}
}

// stored returns the job's record, or nil if it has none.
func (r *runner) stored(ctx context.Context) (*record, error) {
	if r.ledger == nil {
		return nil, nil
	}
	s := r.walker.Session(ctx)
	if exists, err := r.ledger.exists(s); !exists || err != nil {
		return nil, err
	}
	rec, err := r.ledger.read(s)
	if rec == nil || err != nil {
		return nil, err
	}
	return rec, r.adopt(ctx, rec)
}

// adopt checks that a record is this job's, and keeps to its order.
func (r *runner) adopt(ctx context.Context, rec *record) error {
	if rec.Definition != r.definition {
		return engine.Errorf(ErrOtherJob, "under %q, %s; give this job another name", r.ledger.name, rec.About)
	}
	if rec.Finished {
		return nil
	}
	return r.replan(ctx, rec.Order)
}

// replan plans the walk for the schema as it is now, in the given order if there is one.
func (r *runner) replan(ctx context.Context, order []byte) error {
	update, _ := r.Action.(Update)
	walker, err := r.walker.Walk(ctx, sqlengine.WalkSpec{Set: update.Set, Where: r.Where, Args: r.Args, OrderBy: r.OrderBy, Order: string(order)})
	if errors.Is(err, riffle.ErrSchemaChanged) {
		return engine.Errorf(riffle.ErrSchemaChanged, "the key of %s has changed since the job began, so its place is lost; its record is in %s", r.walker.Table, jobsTable)
	} else if err == nil {
		*r.walker = *walker
	}
	return err
}

// open returns the job's record, beginning one if there is none.
func (r *runner) open(ctx context.Context) (*record, error) {
	s := r.walker.Session(ctx)
	if err := s.Transact(func(sqlengine.Session) error { return nil }); err != nil {
		return nil, err
	}
	rec, err := r.stored(ctx)
	if r.result.Resumed = rec != nil; err != nil || rec != nil && rec.Finished {
		return rec, err
	}
	if err = r.op.setUp(ctx); err == nil && r.ledger != nil {
		err = r.ledger.ensure(s)
	}
	if rec != nil || err != nil {
		return rec, err
	}
	if err := r.replan(ctx, nil); err != nil { // a rowid is tied to the schema, which may have just grown
		return nil, err
	}
	rec = &record{
		Definition: r.definition, ID: rand.Text(), Order: r.walker.Order(),
		About: fmt.Sprintf("rows of %s where %s are %s", r.walker.Table, r.Where, r.op.about()),
	}
	if rec.End, err = r.walker.End(ctx); err != nil || r.ledger == nil {
		return rec, err
	}
	if rec, err = r.ledger.begin(s, rec); err != nil {
		return nil, err
	}
	return rec, r.adopt(ctx, rec)
}

func (r *runner) run(ctx context.Context) error {
	rec, err := r.open(ctx)
	if err == nil && !rec.Finished {
		r.result.Expected, err = r.walker.Estimate(ctx)
	}
	if err != nil {
		return err
	}
	for r.report(rec); !rec.Finished; r.report(rec) {
		if goOn, err := r.pacer.wait(ctx); !goOn {
			return err
		}
		if rec, err = r.persist(ctx, rec); err != nil {
			return err
		}
	}
	if err := r.op.finish(ctx, rec); err != nil || !r.Analyze || r.result.Batches == 0 {
		return err
	}
	return analyze(ctx, r.walker.Located)
}

func analyze(ctx context.Context, table *sqlengine.Located) error {
	_, err := table.Session(ctx).Exec(table.Dialect.Bulk().Analyze + " " + table.Qualified())
	return err
}

func (r *runner) report(rec *record) {
	if r.result.Earlier, r.result.Finished = rec.Rows-r.result.Rows, rec.Finished; r.Progress != nil {
		r.Progress(r.result)
	}
}

// persist does the next batch, trying again while the cause of a failure may pass.
// It returns the record that follows it, whoever did it.
func (r *runner) persist(ctx context.Context, rec *record) (*record, error) {
	var retry retries
	for replanned := false; ; {
		next, err := r.step(ctx, rec)
		if errors.Is(err, errMoved) {
			next, err = r.catchUp(ctx, rec)
		}
		_, stale := errors.AsType[engine.Suspect](err)
		switch {
		case err == nil:
			return next, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case stale && !replanned:
			if replanned, err = true, r.replan(ctx, rec.Order); err != nil {
				return nil, err
			}
		case !errors.Is(err, riffle.ErrUnavailable) && !errors.Is(err, errUneven) && !r.walker.Dialect.Transient(err):
			return nil, err
		default:
			if r.unsure = cmp.Or(next, r.unsure); !r.pacer.retry(ctx, &retry, err) {
				return nil, cmp.Or(ctx.Err(), err)
			}
		}
	}
}

// catchUp reads a record that has moved on. If a commit went unanswered, this run
// may be what moved it.
func (r *runner) catchUp(ctx context.Context, rec *record) (*record, error) {
	now, err := r.ledger.read(r.walker.Session(ctx))
	if err != nil {
		return nil, err
	}
	if now == nil || now.ID != rec.ID {
		// Only the last batch of an unnamed job removes its record.
		now = &record{ID: rec.ID, Rows: rec.Rows, Finished: true}
	}
	if r.unsure != nil && r.unsure.step == now.step && r.unsure.Rows == now.Rows {
		r.count(rec, now)
	}
	r.unsure = nil
	return now, nil
}

func (r *runner) count(before, after *record) {
	if r.result.Rows += after.Rows - before.Rows; !after.Finished {
		r.result.Batches++
	}
}

// step does one batch. If only its commit fails, it also returns the record that
// the batch would leave.
func (r *runner) step(ctx context.Context, rec *record) (next *record, err error) {
	run, err := r.walker.Next(ctx, rec.After, rec.End, r.pacer.size)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	err = transact(r.walker.Session(ctx), r.walker.Located, func(s sqlengine.Session) error {
		after := *rec
		after.step, after.After, after.Finished = rec.step+1, run.Last, run.First == nil
		if r.ledger != nil {
			if err := r.ledger.claim(s, rec); err != nil {
				return err
			}
		}
		rows, err := r.op.apply(s, run, &after)
		switch after.Rows += rows; {
		case err != nil || r.ledger == nil:
		case after.Finished && r.Name == "":
			err = r.ledger.forget(s)
		default:
			err = r.ledger.write(s, &after)
		}
		if err == nil {
			next = &after
		}
		return err
	})
	if err == nil {
		r.unsure = nil
		r.count(rec, next)
		r.pacer.done(next.Rows-rec.Rows, time.Since(start))
	}
	return next, err
}

// transact calls fn in a transaction that is set up for bulk work.
func transact(s sqlengine.Session, table *sqlengine.Located, fn func(sqlengine.Session) error) error {
	return s.Transact(func(s sqlengine.Session) error {
		if err := execAll(s, table.Dialect.Bulk().Begin); err != nil {
			return err
		}
		return fn(s)
	})
}

func execAll(s sqlengine.Session, statements []string) error {
	for _, text := range statements {
		if _, err := s.Exec(text); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) preview(ctx context.Context) (p Preview, err error) {
	rec, err := r.stored(ctx)
	if err != nil {
		return p, err
	}
	if p.Order = r.walker.OrderText(); rec != nil && rec.Finished {
		return p, nil
	} else if rec == nil {
		rec = new(record)
		if rec.End, err = r.walker.End(ctx); err != nil {
			return p, err
		}
	}
	run, err := r.walker.Next(ctx, rec.After, rec.End, r.pacer.size)
	if err != nil {
		return p, err
	}
	if p.Statements, err = r.op.statements(run); err != nil {
		return p, err
	}
	p.Rows, err = r.walker.Count(ctx, rec.After)
	return p, err
}
