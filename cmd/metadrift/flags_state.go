package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/fleet"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/internal/report"
)

const stateNamespaceHelp = "where the state and the ledger are (default: the install's namespace, else that of -n, metadrift, kube-system or the context)"

// stateFlags find the daemon of one cluster, or of several.
type stateFlags struct {
	cluster            clusterFlags
	source             sourceFlags
	contexts           []string
	manager, namespace string
	// wantsNewest has the source read even if the field manager is given.
	wantsNewest bool
}

func (s *stateFlags) add(cmd *cobra.Command) {
	s.cluster.add(cmd)
	s.cluster.addContexts(cmd, &s.contexts)
	s.source.add(cmd)
	cmd.Flags().StringVar(&s.source.Location, "source", "", "the daemon's source, whose settings name its field manager")
	cmd.Flags().StringVar(&s.manager, "field-manager", drift.DefaultManager, "the daemon's field manager")
	cmd.Flags().StringVar(&s.namespace, "state-namespace", "", stateNamespaceHelp)
}

// daemons connects to no cluster.
func (s *stateFlags) daemons(cmd *cobra.Command) ([]fleet.Daemon, error) {
	if err := cmp.Or(s.cluster.check(), checkNamespace("--state-namespace", s.namespace)); err != nil {
		return nil, err
	}
	options := fleet.Options{Access: s.cluster.Access, Contexts: s.contexts, StateNamespace: s.namespace, NamesObject: namesObject(cmd)}
	options.Scope.Namespace = s.cluster.namespace()
	managerGiven := cmd.Flags().Changed("field-manager")
	readsSource := s.source.Location != "" && (!managerGiven || s.wantsNewest)
	if readsSource {
		options.Origin.Path = s.source.Path
	}
	members, err := fleet.Members(cmd.Context(), options)
	if err != nil {
		return nil, err
	}
	var byPath memo.Table[string, fleet.Daemon]
	out := newLines(cmd)
	daemons := fleet.Each(members, func(m *fleet.Member) fleet.Daemon {
		d := fleet.Daemon{Manager: s.manager}
		if readsSource {
			d = byPath.Get(m.Origin.Path, func() fleet.Daemon { return s.readSource(cmd.Context(), m.Origin.Path, managerGiven, out) })
		}
		d.Member = m
		return d
	})
	if !slices.ContainsFunc(daemons, func(d fleet.Daemon) bool { return d.Err == nil }) {
		return nil, daemons[0].Err
	}
	return daemons, nil
}

// readSource never guesses the field manager: the default one may be another team's.
func (s *stateFlags) readSource(ctx context.Context, path string, managerGiven bool, out *lines) (d fleet.Daemon) {
	origin, err := s.source.origin(s.source.Location)
	if err == nil {
		origin.Path, origin.AllowEmpty = path, true
		err = d.ReadSource(ctx, origin)
	}
	switch {
	case err != nil && !managerGiven:
		d.Err = fmt.Errorf("the source's settings cannot be read, so its field manager is not known; pass --field-manager: %s", errorLines(err)[0])
	case err != nil && d.Newest == "":
		out.warn("", "the source cannot be read, so the daemon's word is taken for its newest revision: %s", errorLines(err)[0])
	}
	if managerGiven {
		d.Manager = s.manager
	}
	return d
}

// eachDaemon works on all at once, and returns the errors of all.
func eachDaemon(daemons []fleet.Daemon, work func(fleet.Daemon) error) error {
	return errors.Join(fleet.Each(daemons, func(d fleet.Daemon) error { return d.InContext(work(d)) })...)
}

// lines prints whole lines as each cluster gets to them, with its name if there are several.
type lines struct {
	mu             sync.Mutex
	stdout, stderr io.Writer
}

func newLines(cmd *cobra.Command) *lines {
	return &lines{stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr()}
}

func (l *lines) say(context, format string, args ...any) {
	l.print(l.stdout, "", context, format, args)
}

func (l *lines) warn(context, format string, args ...any) {
	l.print(l.stderr, "warning: ", context, format, args)
}

func (l *lines) print(w io.Writer, prefix, context, format string, args []any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintln(w, prefix+report.InContext(context, report.Line(fmt.Sprintf(format, args...))))
}
