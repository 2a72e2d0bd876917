package cli

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// english groups the digits of the numbers it prints.
var english = message.NewPrinter(language.English)

// counted spells a number of things, as in "1 row" and "1,200 rows".
func counted[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return english.Sprintf("%d %s", n, noun)
}

// progress is a bar that shows only on a terminal and leaves no trace. Failing
// to draw it is no reason to stop the work, so it reports no errors.
type progress struct {
	terminal io.Writer
	label    string
	bar      *progressbar.ProgressBar
	total    int64
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func newProgress(w io.Writer, label string) *progress {
	p := &progress{label: label}
	if isTerminal(w) && os.Getenv("TERM") != "dumb" {
		p.terminal = w
	}
	return p
}

func (p *progress) update(done, total int) {
	if total > 0 {
		p.draw(int64(done), int64(total))
	}
}

// estimate is update for a total that is a guess, or 0. Once the guess is passed,
// the bar gives way to a count.
func (p *progress) estimate(done, guess int64) {
	if done >= guess {
		guess = unknownTotal
	}
	p.draw(done, guess)
}

// unknownTotal makes progressbar draw a spinner.
const unknownTotal = -1

func (p *progress) draw(done, total int64) {
	if p.terminal == nil {
		return
	}
	if total != p.total {
		p.clear()
	}
	if p.bar == nil {
		p.total = total
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.terminal),
			progressbar.OptionSetDescription(p.label),
			progressbar.OptionSetWidth(30),
			progressbar.OptionThrottle(50*time.Millisecond),
			progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionSetSpinnerChangeInterval(0), // no goroutine that outlives clear
			progressbar.OptionClearOnFinish(),
		)
	}
	if total == unknownTotal {
		p.bar.Describe(english.Sprintf("%s: %d", p.label, done))
	}
	_ = p.bar.Set64(done)
}

// clear erases the bar. A later update draws a new one.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
