package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/riffle-db/riffle/internal/demo"
)

type demoCommand struct {
	rows int
	keep string
}

func newDemoCommand() *cobra.Command {
	d := &demoCommand{rows: 1_000_000}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Time Riffle beside OFFSET on a million rows; needs no server",
		Long: `Build a temporary SQLite file of orders, then time the same pages with OFFSET and
with Riffle at growing depths, and check that both give the same rows.`,
		Example: `  riffle demo
  riffle demo --keep shop.db    # keep the file, to try riffle page on it`,
		Args: noArguments,
		RunE: action(d.run),
	}
	cmd.Flags().Var((*count)(&d.rows), "rows", "orders to build")
	cmd.Flags().StringVar(&d.keep, "keep", "", "build the database in `FILE`, which must be new, and keep it")
	complete(cmd, "rows", oneOf("100000", "1000000", "10000000"))
	complete(cmd, "keep", fileNames)
	return cmd
}

func (d *demoCommand) run(cmd *cobra.Command) (err error) {
	path := d.keep
	switch {
	case d.rows > demo.MaxRows:
		return usagef("--rows %d is above the limit of %d", d.rows, demo.MaxRows)
	case cmd.Flags().Changed("keep") && path == "":
		return usagef("--keep needs the name of a file")
	case path == "":
		directory, mkdirErr := os.MkdirTemp("", "riffle-demo-")
		if mkdirErr != nil {
			return fmt.Errorf("cannot make a temporary directory: %w; name a file with --keep", mkdirErr)
		}
		defer func() { err = errors.Join(err, os.RemoveAll(directory)) }()
		path = filepath.Join(directory, "shop.db")
	}
	if err := d.build(cmd, path); err != nil {
		return err
	}
	if err := d.compare(cmd, path); err != nil {
		return err
	}
	if d.keep == "" {
		cmd.PrintErrln("\nTo page this data yourself, keep the file: riffle demo --keep shop.db")
	} else {
		cmd.PrintErrf("\nNow try:\n  riffle page --db %s --sql %s\n", shellQuote("sqlite:"+path), shellQuote(demo.Statement))
	}
	return nil
}

func (d *demoCommand) build(cmd *cobra.Command, path string) error {
	bar := newProgress(cmd.ErrOrStderr(), "Building "+counted(d.rows, "order"))
	start := time.Now()
	err := demo.Build(cmd.Context(), path, d.rows, bar.update)
	bar.clear()
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists; give --keep a new name", path)
	}
	if err != nil {
		return fmt.Errorf("cannot build the database: %w", err)
	}
	cmd.PrintErrf("Built %s in SQLite in %.1f s.\n\n", counted(d.rows, "order"), time.Since(start).Seconds())
	return nil
}

// compare prints each line of timings as soon as it is measured.
func (d *demoCommand) compare(cmd *cobra.Command, path string) error {
	const line = "%9v  %12v  %11v  %11v  %15v\n"
	out := cmd.OutOrStdout()
	if _, err := fmt.Fprintf(out, "%s\n\n"+line, demo.Statement, "Page", "Rows before", "OFFSET", "Riffle", "OFFSET / Riffle"); err != nil {
		return err
	}
	bar := newProgress(cmd.ErrOrStderr(), "Walking to the next cursor")
	defer bar.clear()
	err := demo.Compare(cmd.Context(), path, newKey(), bar.update, func(t demo.Timing) error {
		bar.clear()
		ratio := english.Sprintf("%.1fx", float64(t.Offset)/float64(max(t.Riffle, 1)))
		_, err := english.Fprintf(out, line, t.Page, t.RowsBefore, milliseconds(t.Offset), milliseconds(t.Riffle), ratio)
		return err
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "\nBoth gave the same rows on every page, from the same index.\n"+
		"Each time is the median of %d or more runs, for %d rows. Riffle starts from the\n"+
		"cursor of the page before, and its time includes opening and sealing cursors.\n", demo.Runs, demo.PageSize)
	return err
}

func milliseconds(d time.Duration) string {
	return english.Sprintf("%.2f ms", d.Seconds()*1000)
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// shellQuote makes text one word for a POSIX shell.
func shellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
