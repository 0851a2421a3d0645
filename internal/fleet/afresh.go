package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/metadrift/metadrift/internal/revision"
)

// pollSharedFor is how long one read of a source answers for all the members that have it.
const pollSharedFor = 3 * time.Second

// polls lets members share a Loader, which only one may use at a time.
type polls struct {
	mu    sync.Mutex
	last  *revision.Revision
	err   error
	ended time.Time
}

func (p *polls) load(ctx context.Context, loader *revision.Loader) (*revision.Revision, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.ended) > pollSharedFor {
		loaded, err := loader.Load(ctx)
		if ctx.Err() != nil { // That one caller gave up says nothing to the others.
			return loaded, err
		}
		p.last, p.err, p.ended = loaded, err, time.Now()
	}
	return p.last, p.err
}

// Afresh returns a copy that reads the source, and looks for the home, again. It is for a command that runs for long.
// Such copies may be used at the same time, and the original's policies then may not.
func (m *Member) Afresh(ctx context.Context) *Member {
	fresh := &Member{Options: m.Options, Name: m.Name, Loader: m.Loader, polls: m.polls}
	fresh.revision = sync.OnceValues(func() (*revision.Revision, error) { return m.polls.load(ctx, m.Loader) })
	return fresh
}

// Daemon returns the way to the daemon of the member's field manager. As a DaemonSearch, it never guesses that name.
func (m *Member) Daemon() Daemon {
	d := Daemon{Member: m, Manager: revision.Defaults().With(*m.Origin.Flags).Manager, source: m.Loader, origin: m.Origin}
	if m.Loader == nil {
		return d
	}
	loaded, err := m.Revision()
	if err == nil {
		d.Manager, d.Newest = loaded.Settings.Manager, loaded.ID
	} else if d.Newest, _ = revision.Refusal(err); m.Origin.Flags.FieldManager == "" {
		d.Err = unknownManager(err)
	}
	return d
}
