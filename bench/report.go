package main

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"
)

const absent = "–"

func printSetting(w io.Writer, opts options) {
	caller := "a cancellable context for each page"
	if opts.background {
		caller = "context.Background"
	}
	fmt.Fprintf(w, "%d rows, pages of %d, %s. %s on %s/%s with %d CPUs.\n\n",
		opts.rows, opts.size, caller, runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
}

func printPreamble(w io.Writer, opts options) {
	printSetting(w, opts)
	fmt.Fprintf(w, "Times are milliseconds a page: the median of %d rounds of %d pages, or with (n) of only n slow pages.\n", opts.rounds, spotsPerScenario)
	fmt.Fprint(w, `The floor is the fastest hand-written prepared form that gives the rows and both flags; it makes no cursors.
"Probe" is the fastest form that asks separately for the flag behind the cursor, and "rows only" omits that flag.
The peer is gorm-cursor-paginator. Reads are the most rows and index entries that the engine counted for one page.

`)
	for _, s := range sortings {
		fmt.Fprintf(w, "- %s: `ORDER BY %s`\n", s.name, s)
	}
}

// printTarget prints the trials of one connection.
func printTarget(w io.Writer, trials []*trial, version string, verbose bool) {
	conn := trials[0].conn
	fmt.Fprintf(w, "\n### %s (%s)\n", conn.title, version)
	if conn.mirrored {
		fmt.Fprintln(w, "\nWith the mirrored index.")
	} else if conn.wantsMirror {
		fmt.Fprintln(w, "\nWithout the mirrored index the hand-written seek scans backwards in a mixed order, and is no floor there.")
	}
	printHeader(w, "Page", "Riffle", "Floor", "Riffle ÷ floor", "Probe", "Rows only", "Peer, default", "÷ Riffle", "Peer, best", "÷ Riffle", "OFFSET")
	for _, t := range trials {
		own, peer, tuned := t.best(roleRiffle), t.best(rolePeerDefault), t.peerBest()
		printRow(w, t.scenario.label(), timeCell(own), timeCell(t.floor()), ratioCell(own, t.floor()),
			timeCell(t.best(roleProbe)), timeCell(t.best(roleRowsOnly)),
			timeCell(peer), ratioCell(peer, own), timeCell(tuned), ratioCell(tuned, own), timeCell(t.best(roleOffset)))
	}
	printHeader(w, "Page", "Allocations, Riffle / floor", "Bytes", "Reads", "The floor's form", "The peer's best form")
	for _, t := range trials {
		own, floor, reads := t.best(roleRiffle), t.floor(), absent
		if conn.reads != nil {
			reads = fmt.Sprintf("%d / %d", own.reads, floor.reads)
		}
		printRow(w, t.scenario.label(), fmt.Sprintf("%.0f / %.0f", own.allocs, floor.allocs),
			fmt.Sprintf("%.0f / %.0f", own.bytes, floor.bytes), reads, nameCell(floor), nameCell(t.peerBest()))
	}
	if verbose {
		printHeader(w, "Page", "Contender", "Time")
		for _, t := range trials {
			for _, r := range t.results {
				printRow(w, t.scenario.label(), r.name, timeCell(r))
			}
		}
	}
}

func printHeader(w io.Writer, titles ...string) {
	fmt.Fprintln(w)
	printRow(w, titles...)
	fmt.Fprintln(w, "|"+strings.Repeat("---|", len(titles)))
}

func printRow(w io.Writer, cells ...string) { fmt.Fprintln(w, "| "+strings.Join(cells, " | ")+" |") }

func nameCell(r *result) string {
	if r == nil || r.fault != nil {
		return absent
	}
	return r.name
}

func timeCell(r *result) string {
	switch {
	case r == nil:
		return absent
	case r.fault != nil:
		return fmt.Sprintf("%.40s", r.fault)
	}
	milliseconds := threeDigits(float64(r.time) / float64(time.Millisecond))
	if r.slowPages > 0 {
		return fmt.Sprintf("%s (%d)", milliseconds, r.slowPages)
	}
	return milliseconds
}

func ratioCell(a, b *result) string {
	if ratio, ok := timeRatio(a, b); ok {
		return threeDigits(ratio) + "×"
	}
	return absent
}

func timeRatio(a, b *result) (ratio float64, ok bool) {
	if !sound(a) || !sound(b) {
		return 0, false
	}
	return float64(a.time) / float64(b.time), true
}

func sound(r *result) bool { return r != nil && r.fault == nil }

func threeDigits(x float64) string {
	switch {
	case x >= 100:
		return fmt.Sprintf("%.0f", x)
	case x >= 10:
		return fmt.Sprintf("%.1f", x)
	case x >= 1:
		return fmt.Sprintf("%.2f", x)
	}
	return fmt.Sprintf("%.3f", x)
}
