package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/internal/wholefile"
)

// saveEvery is the least time between two checkpoints of a job that is going well.
const saveEvery = 200 * time.Millisecond

// Outcome is how far a job with a checkpoint has come.
type Outcome struct {
	// Rows is how many the output holds, and Earlier how many of them were there.
	Rows, Earlier int64
	// WasFinished means that nothing was left to do.
	WasFinished bool
	// Resumable means that the job failed with its checkpoint and output intact.
	Resumable bool
}

// Resume writes to a file all that its checkpoint does not yet cover. Wherever the
// process dies, another call makes the same file of it.
//
// The checkpoint exists before the file holds a byte, and never covers a byte that is
// not on disk. The bytes beyond it are dropped when the job goes on.
func (j Job) Resume(ctx context.Context, out File, checkpoint *Checkpoint) (Outcome, error) {
	e, err := j.prepare(ctx)
	if err != nil {
		return Outcome{}, err
	}
	o := &output{export: e, out: out, checkpoint: checkpoint}
	defer func() { _ = o.file.Close() }() // all that counts has been synced
	if err := o.open(ctx); err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Rows: o.saved.Rows, Earlier: o.saved.Rows, WasFinished: o.saved.Finished}
	if outcome.WasFinished {
		return outcome, nil
	}
	err = o.finish(e.run(ctx, o.saved.position, o.write))
	outcome.Rows, outcome.Resumable = o.saved.Rows, err != nil && !o.spoiled
	return outcome, err
}

// output is a locked file and its checkpoint.
type output struct {
	*export
	out        File
	checkpoint *Checkpoint
	file       *os.File

	// written is the end of the file, and settled the last point that has a Rest.
	written, settled position
	lastSave         time.Time
	// saving, if not nil, gives the result of the save that is under way. That save
	// owns the fields below.
	saving chan error
	saved  record
	// spoiled means that the file may not hold what was written to it.
	spoiled bool
}

// open leaves the file ending where the checkpoint does. It changes nothing unless
// both belong to the job.
func (o *output) open(ctx context.Context) error {
	// The first look keeps a refusal from creating a file. Only the second has the lock.
	saved, err := o.load(ctx)
	if err != nil {
		return err
	}
	flags := 0
	if saved == nil || saved.Bytes == 0 {
		flags = os.O_CREATE
	}
	_, absent := os.Lstat(o.out.Path)
	if o.file, err = openLocked(o.out.Path, flags); errors.Is(err, fs.ErrNotExist) && flags == 0 {
		return o.notAsLeft("is missing")
	} else if err != nil {
		return err
	}
	if saved, err = o.load(ctx); err != nil {
		return err
	}
	if saved == nil {
		if err = o.begin(ctx); err != nil && absent != nil {
			_ = os.Remove(o.out.Path) // it is empty, and would be in nobody's way
		}
	} else {
		o.saved = *saved
		err = o.verify(ctx)
	}
	if err != nil || o.saved.Finished {
		return err
	}
	wholefile.Sweep(wholefile.Resolve(o.checkpoint.path))
	wholefile.SyncName(wholefile.Resolve(o.out.Path))
	if o.saved.Stopped {
		o.saved.Stopped = false
		if err := o.checkpoint.save(o.saved, os.Rename); err != nil {
			return err
		}
	}
	o.written, o.settled = o.saved.position, o.saved.position
	return o.file.Truncate(o.saved.Bytes)
}

// wanted is the record of this job, without a position.
func (o *output) wanted() record {
	database := o.DB.Name()
	if files := o.DB.Files(); files != nil {
		database = o.checkpoint.relative(files[0])
	}
	return record{
		Version: checkpointVersion, Database: database, Out: o.checkpoint.relative(o.out.Path),
		Format: o.Format, Columns: digest(o.readers[0].columns), Key: o.checkpoint.key,
	}
}

// rest binds a range to the query, or checks that it is. It reads no row.
func (o *output) rest(ctx context.Context, of riffle.Range) (riffle.Range, error) {
	whole, err := o.readers[0].query.Split(ctx, riffle.Walk{Range: of}, 1, o.Args...)
	if err != nil {
		return "", err
	}
	return whole[0], nil
}

// load returns the checkpoint if it is this job's, and nil if there is none.
func (o *output) load(ctx context.Context) (*record, error) {
	saved, err := o.checkpoint.load()
	if saved == nil {
		return nil, err
	}
	if saved.Key != o.checkpoint.key {
		return nil, fmt.Errorf("another export has just begun with %s", o.checkpoint.path)
	}
	difference := saved.differs(o.wanted())
	if _, err = o.rest(ctx, saved.Rest); errors.Is(err, riffle.ErrRangeForeign) {
		difference = "with another statement or other arguments"
	}
	if difference != "" {
		return nil, fmt.Errorf("%s is the checkpoint of another job, %s; nothing was changed. Repeat that job's command, or give --checkpoint the name of a new file", o.checkpoint.path, difference)
	}
	return saved, err
}

// begin creates the checkpoint. An empty file is in nobody's way: it is what a job
// leaves that is killed before this.
func (o *output) begin(ctx context.Context) error {
	info, err := o.file.Stat()
	if err != nil {
		return err
	}
	if info.Size() > 0 && !o.out.Overwrite {
		return o.out.inTheWay()
	}
	o.saved = o.wanted()
	if o.saved.Rest, err = o.rest(ctx, ""); err != nil {
		return err
	}
	return o.checkpoint.save(o.saved, wholefile.Add)
}

// verify checks that the file is the one that the checkpoint describes.
func (o *output) verify(ctx context.Context) error {
	info, err := o.file.Stat()
	switch {
	case err != nil:
		return err
	case info.Size() < o.saved.Bytes:
		return o.notAsLeft(fmt.Sprintf("has %d bytes of the %d that were written", info.Size(), o.saved.Bytes))
	case info.Size() > o.saved.Bytes && o.saved.Finished:
		return o.notAsLeft("has grown since the export finished")
	case info.Size() > o.saved.Bytes && o.saved.Stopped:
		return o.notAsLeft("has grown since the export stopped")
	case o.saved.Bytes == 0 && !o.out.Overwrite:
		opening := o.encoder().opening()
		found := make([]byte, min(info.Size(), int64(len(opening))))
		if _, err := o.file.ReadAt(found, 0); err != nil || bytes.HasPrefix(opening, found) {
			return err
		}
		return o.out.inTheWay()
	}
	sum := crc32.New(castagnoli)
	for left := o.saved.Bytes; left > 0 && err == nil; {
		var n int64
		n, err = io.CopyN(sum, o.file, min(left, 16<<20))
		left, err = left-n, errors.Join(err, ctx.Err())
	}
	if err == nil && sum.Sum32() != o.saved.CRC {
		return o.notAsLeft("has been changed")
	}
	return err
}

func (o *output) notAsLeft(how string) error {
	return fmt.Errorf("%s %s, so the job cannot go on from %s; put the file back as it was, or delete both to start again", o.out.Path, how, o.checkpoint.path)
}

// write adds a chunk. Checkpoints are saved in the background, since they wait for the disk.
func (o *output) write(c chunk) error {
	if _, err := o.file.WriteAt(c.text, o.written.Bytes); err != nil {
		return err
	}
	o.written = position{
		Rows: o.written.Rows + int64(c.rows), Bytes: o.written.Bytes + int64(len(c.text)),
		CRC: crc32.Update(o.written.CRC, castagnoli, c.text), Rest: c.rest,
	}
	if c.rest == "" {
		return nil
	}
	o.settled = o.written
	if time.Since(o.lastSave) < saveEvery || o.saving != nil && len(o.saving) == 0 {
		return nil
	}
	if err := o.awaitSave(); err != nil {
		return err
	}
	o.lastSave, o.saving = time.Now(), make(chan error, 1)
	go func(at position, done chan<- error) { done <- o.save(at) }(o.settled, o.saving)
	return nil
}

func (o *output) awaitSave() (err error) {
	if o.saving != nil {
		err, o.saving = <-o.saving, nil
	}
	return err
}

// finish saves the last checkpoint of a run that ended with failure, or with nil.
func (o *output) finish(failure error) error {
	if err := o.awaitSave(); failure == nil {
		failure = err
	}
	if o.spoiled {
		return failure
	}
	if failure == nil {
		end := o.written
		end.Rest, end.Finished = o.settled.Rest, true
		return o.save(end)
	}
	// The file ends with a whole row, and on a full disk the checkpoint may find room.
	if o.checkInPlace(o.settled) == nil && o.file.Truncate(o.settled.Bytes) == nil {
		o.settled.Stopped = true
		_ = o.save(o.settled) // the one before still holds
	}
	return failure
}

// save makes the file durable, and only then records a position in it.
func (o *output) save(at position) error {
	// A second sync can succeed though the first has lost the data, so none follows.
	if err := errors.Join(o.file.Sync(), o.checkInPlace(at)); err != nil {
		o.spoiled = true
		return err
	}
	next := o.saved
	next.position = at
	err := o.checkpoint.save(next, os.Rename)
	if err == nil {
		o.saved = next
	}
	return err
}

// checkInPlace notices a file that was deleted, replaced or cut short under the job.
func (o *output) checkInPlace(at position) error {
	open, err := o.file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(o.out.Path); err != nil || !os.SameFile(open, named) || open.Size() < at.Bytes {
		return o.notAsLeft("was moved or changed during the export")
	}
	return nil
}
