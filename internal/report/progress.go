package report

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// quietFor keeps the bar away from work that is over before it could be read.
const quietFor = 400 * time.Millisecond

// Progress draws a bar on a terminal, with the rate and the time left. A nil Progress draws nothing. It is safe for concurrent use.
type Progress struct {
	terminal io.Writer

	mu    sync.Mutex
	phase string
	total int
	bar   *progressbar.ProgressBar

	done, expected int // in the whole phase, which may take several bars
}

// NewProgress returns a bar that draws on terminal.
func NewProgress(terminal io.Writer) *Progress {
	return &Progress{terminal: quietWriter{terminal, time.Now().Add(quietFor)}}
}

// quietWriter drops what is written before a certain time.
type quietWriter struct {
	next  io.Writer
	until time.Time
}

func (w quietWriter) Write(p []byte) (int, error) {
	if time.Now().Before(w.until) {
		return len(p), nil
	}
	return w.next.Write(p)
}

// Begin starts a phase. Until Expect is called, its length is not known.
func (p *Progress) Begin(phase string) {
	if p == nil {
		return
	}
	p.End()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.phase, p.done, p.expected = phase, 0, 0
	p.newBar()
}

func (p *Progress) newBar() {
	p.total = 0
	p.bar = progressbar.NewOptions(-1, progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription(p.phase),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("objects"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
		progressbar.OptionSetWidth(20), progressbar.OptionSetSpinnerChangeInterval(0))
}

// Expect makes the phase longer by n objects.
func (p *Progress) Expect(n int) {
	if n == 0 {
		return
	}
	p.draw(func() {
		if p.bar.IsFinished() { // It cannot be made longer.
			p.newBar()
		}
		p.total += n
		p.expected += n
		p.bar.ChangeMax(p.total)
	})
}

// Add counts n objects as done.
func (p *Progress) Add(n int) {
	p.draw(func() {
		p.done += n
		_ = p.bar.Add(n) // A bar that cannot be drawn must not stop the work.
	})
}

// Count returns how many objects of the phase under way are done, and how many are expected so far.
func (p *Progress) Count() (done, expected int) {
	p.draw(func() { done, expected = p.done, p.expected })
	return done, expected
}

// End clears the bar.
func (p *Progress) End() {
	p.draw(func() {
		_ = p.bar.Clear() // As above.
		p.bar = nil
	})
}

func (p *Progress) draw(f func()) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		f()
	}
}
