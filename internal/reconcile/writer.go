package reconcile

import (
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/apply"
	"github.com/metadrift/metadrift/internal/cluster"
)

// Writer writes by each revision's own settings. Its requests can be withdrawn until the moment that they are sent.
type Writer struct {
	base *apply.Writer
	last atomic.Pointer[revisionWriters]
}

type revisionWriters struct {
	revision          *Revision
	writer, dryRunner *apply.Writer
}

// NewWriter returns a Writer for the cluster that config names.
func NewWriter(config *rest.Config) (*Writer, error) {
	base, err := apply.New(cluster.RouteWarnings(cluster.AskPermits(config)), apply.Options{})
	return &Writer{base: base}, err
}

func (w *Writer) of(revision *Revision, dryRun bool) (*apply.Writer, error) {
	writers := w.last.Load()
	if writers == nil || writers.revision != revision {
		writers = &revisionWriters{revision: revision}
		options := apply.Options{Manager: revision.Settings.Manager, AllowSideEffects: revision.Settings.AllowSideEffects}
		var err error
		if writers.writer, err = w.base.WithOptions(options); err != nil {
			return nil, err
		}
		options.DryRun = true
		if writers.dryRunner, err = w.base.WithOptions(options); err != nil {
			return nil, err
		}
		w.last.Store(writers)
	}
	if dryRun {
		return writers.dryRunner, nil
	}
	return writers.writer, nil
}
