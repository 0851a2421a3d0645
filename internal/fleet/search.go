package fleet

import (
	"context"
	"fmt"
	"slices"

	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/internal/revision"
)

// DaemonSearch says how to tell which daemon of a cluster is meant.
type DaemonSearch struct {
	Manager      string
	ManagerGiven bool // and is not only the default
	// Origin gives the daemon's source, or is nil if that is not to be read. Its error counts as that of a source which is down.
	Origin func() (revision.Origin, error)
	Out    Output
}

// Find connects to no cluster. It fails if the field manager is known for none of them.
func (s DaemonSearch) Find(ctx context.Context, o Options) ([]Daemon, error) {
	members, err := Members(ctx, o)
	if err != nil {
		return nil, err
	}
	var byPath memo.Table[string, Daemon]
	daemons := Each(members, func(m *Member) Daemon {
		d := Daemon{Manager: s.Manager}
		if s.Origin != nil {
			d = byPath.Get(m.Origin.Path, func() Daemon { return s.readSource(ctx, m.Origin.Path) })
		}
		d.Member = m
		return d
	})
	if !slices.ContainsFunc(daemons, func(d Daemon) bool { return d.Err == nil }) {
		return nil, daemons[0].Err
	}
	return daemons, nil
}

// readSource never guesses the field manager: the default one may be another team's.
func (s DaemonSearch) readSource(ctx context.Context, path string) (d Daemon) {
	origin, err := s.Origin()
	if err == nil {
		origin.Path, origin.AllowEmpty = path, true
		err = d.ReadSource(ctx, origin)
	}
	switch {
	case err != nil && !s.ManagerGiven:
		d.Err = unknownManager(err)
	case err != nil && d.Newest == "":
		s.Out.Warn("", "the source cannot be read, so the daemon's word is taken for its newest revision: %s", ErrorLines(err)[0])
	}
	if s.ManagerGiven {
		d.Manager = s.Manager
	}
	return d
}

func unknownManager(err error) error {
	return fmt.Errorf("the source's settings cannot be read, so its field manager is not known; pass --field-manager: %s", ErrorLines(err)[0])
}
