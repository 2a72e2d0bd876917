package cli

import (
	"context"
	"os"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/riffle-db/riffle"
	"github.com/riffle-db/riffle/internal/connect"
)

// exportWatch tells a person how an export is going.
type exportWatch struct {
	*exportCommand
	cmd *cobra.Command

	// The total is guessed in the background, so that the export need not wait for it.
	guess        atomic.Int64
	guessing     sync.WaitGroup
	stopGuessing context.CancelFunc

	mu   sync.Mutex
	bar  *progress
	rows int64
}

func (e *exportCommand) startWatch(cmd *cobra.Command, query preparedQuery) *exportWatch {
	ctx, cancel := context.WithCancel(cmd.Context())
	w := &exportWatch{exportCommand: e, cmd: cmd, stopGuessing: cancel, bar: newProgress(cmd.ErrOrStderr(), "Exporting")}
	if e.out.Path == "" && isTerminal(os.Stdout) {
		w.bar.terminal = nil // it would be drawn among the rows
	}
	if w.bar.terminal != nil {
		w.guessing.Go(func() { w.guess.Store(guessRows(ctx, query)) })
	}
	return w
}

func (w *exportWatch) progress(rows int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rows = rows
	w.bar.pace(rows, w.guess.Load())
}

func (w *exportWatch) retrying(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.bar.clear()
	w.cmd.PrintErrf("note: %s; trying again for up to %v\n", connect.Redact(err.Error(), w.url), w.job.RetryFor)
}

func (w *exportWatch) stop() {
	w.stopGuessing()
	w.guessing.Wait()
	w.bar.clear()
}

// guessRows returns about how many rows the query has, or 0.
func guessRows(ctx context.Context, query preparedQuery) int64 {
	for _, mode := range []riffle.TotalMode{riffle.Estimated, riffle.Exact} {
		page, err := query.Page(ctx, riffle.Request{Size: 1, Total: mode}, query.args...)
		if err != nil {
			break
		}
		if page.Total.Kind != riffle.KindAtLeast {
			return page.Total.Value
		}
	}
	return 0
}
