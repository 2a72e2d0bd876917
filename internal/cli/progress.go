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
	speed    speedometer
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

// pace shows a long job's rows, rate and time left. guess is the expected total,
// or 0. The rows of the first call count as an earlier run's, so make it before
// the work begins.
func (p *progress) pace(done, guess int64) {
	if p.terminal != nil {
		p.spin(done, describePace(done, guess, p.speed.rate(time.Now(), done)))
	}
}

func describePace(done, guess int64, rate float64) string {
	text := counted(done, "row")
	if guess > done {
		text += english.Sprintf(" (%d%%)", done*100/guess)
	}
	if rate >= 1 {
		text += english.Sprintf(", %d/s", int64(rate))
		if guess > done {
			text += ", " + (time.Duration(min(float64(guess-done)/rate, 1e9)+1) * time.Second).String() + " left"
		}
	}
	return text
}

// speedometer measures a rate over the last 10 to 20 seconds.
type speedometer struct {
	older, newer struct {
		at   time.Time
		done int64
	}
}

func (s *speedometer) rate(now time.Time, done int64) float64 {
	if now.Sub(s.newer.at) > 10*time.Second {
		s.older, s.newer.at, s.newer.done = s.newer, now, done
	}
	if s.older.at.IsZero() {
		s.older = s.newer
	}
	return float64(done-s.older.done) / max(now.Sub(s.older.at), time.Millisecond).Seconds()
}

// unknownTotal makes progressbar draw a spinner.
const unknownTotal = -1

func (p *progress) draw(done, total int64) {
	switch {
	case p.terminal == nil:
	case total == unknownTotal:
		p.spin(done, english.Sprintf("%d", done))
	default:
		_ = p.barFor(total).Set64(done)
	}
}

func (p *progress) spin(done int64, status string) {
	bar := p.barFor(unknownTotal)
	bar.Describe(p.label + ": " + status)
	_ = bar.Set64(done)
}

func (p *progress) barFor(total int64) *progressbar.ProgressBar {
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
	return p.bar
}

// clear erases the bar. A later update draws a new one.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
