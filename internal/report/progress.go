package report

import (
	"io"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// quietFor keeps the bar away from work that is over before it could be read.
const quietFor = 400 * time.Millisecond

// Progress draws a bar on a terminal. A nil Progress draws nothing. It is safe for concurrent use.
type Progress struct {
	terminal io.Writer
	start    time.Time

	mu          sync.Mutex
	phase       string
	done, total int
	bar         *progressbar.ProgressBar
}

// NewProgress returns a bar that draws on terminal.
func NewProgress(terminal io.Writer) *Progress {
	return &Progress{terminal: terminal, start: time.Now()}
}

// Begin starts a phase of total steps, or of an unknown number if total is -1.
func (p *Progress) Begin(phase string, total int) {
	if p == nil {
		return
	}
	p.End()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.phase, p.done, p.total = phase, 0, total
}

// Add counts n steps as done.
func (p *Progress) Add(n int) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += n
	if p.bar == nil && time.Since(p.start) > quietFor {
		p.bar = progressbar.NewOptions(p.total, progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription(p.phase),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(),
			progressbar.OptionSetWidth(30), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if p.bar != nil {
		_ = p.bar.Set(p.done) // A bar that cannot be drawn must not stop the work.
	}
}

// End clears the bar.
func (p *Progress) End() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bar != nil {
		_ = p.bar.Clear() // As above.
		p.bar = nil
	}
}
