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
func counted(n int, noun string) string {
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
}

func newProgress(w io.Writer, label string) *progress {
	p := &progress{label: label}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		p.terminal = w
	}
	return p
}

func (p *progress) update(done, total int) {
	if p.terminal == nil || total == 0 {
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(p.terminal),
			progressbar.OptionSetDescription(p.label),
			progressbar.OptionSetWidth(30),
			progressbar.OptionThrottle(50*time.Millisecond),
			progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionClearOnFinish(),
		)
	}
	_ = p.bar.Set(done)
}

// clear erases the bar. A later update draws a new one.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
