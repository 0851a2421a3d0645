package policytest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/dump"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/yamldoc"
	"github.com/metadrift/metadrift/policies"
)

// Run runs the tests at or below path, and prints how each went. With update it rewrites the expectations of those that differ.
func Run(ctx context.Context, w io.Writer, path string, update bool) (failed int, err error) {
	files, err := find(path)
	if err != nil {
		return 0, err
	}
	total := 0
	loaders := map[string]*revision.Loader{}
	for _, f := range files {
		rewrite := false
		for _, t := range f.tests {
			total++
			actual, err := t.outcome(ctx, loaders)
			verdict, differences := "ok  ", t.compare(actual)
			switch {
			case err != nil:
				verdict = "FAIL"
				differences = strings.Split(err.Error(), "\n")
			case len(differences) > 0 && update:
				if err := t.setExpect(t.updated(actual)); err != nil {
					return failed, err
				}
				verdict, rewrite = "updated", true
			case len(differences) > 0:
				verdict = "FAIL"
			}
			fmt.Fprintln(w, report.Line(fmt.Sprintf("%s %s:%d: %s", verdict, f.name, t.node.Content[0].Line, t.Metadata.Name)))
			if verdict == "FAIL" {
				failed++
				for _, line := range differences {
					fmt.Fprintln(w, "    ", report.Line(line))
				}
			}
		}
		if rewrite {
			if err := f.write(); err != nil {
				return failed, err
			}
		}
	}
	fmt.Fprintf(w, "%d passed, %d failed.\n", total-failed, failed)
	return failed, nil
}

// outcome is each object after a sync, by its name in expectations.
func (t *test) outcome(ctx context.Context, loaders map[string]*revision.Loader) (map[string]expectation, error) {
	location := filepath.Join(filepath.Dir(t.file), t.Spec.Source)
	if loaders[location] == nil {
		loader, err := revision.NewLoader(revision.Origin{Location: location})
		if err != nil {
			return nil, err
		}
		loaders[location] = loader
	}
	loaded, err := loaders[location].Load(ctx)
	if err != nil {
		return nil, err
	}
	loaded, err = t.withSettings(*loaded)
	if err != nil {
		return nil, err
	}
	if problems := loaded.LacksLedger(); len(problems) > 0 {
		return nil, fmt.Errorf("%s: preserve needs the ledger; leave out ledger: false in the source's settings, and under the test's spec.settings",
			problems[0].Position)
	}
	earlier, binding, err := t.bind(loaded, t.Spec.EarlierObjects)
	if err != nil {
		return nil, err
	}
	config := reconcile.Reading(earlier)
	config.Preserved = ledger.Unstored()
	reconcile.New(config).Remember(ctx, binding)
	dump, binding, err := t.bind(loaded, t.Spec.Objects)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	actual := map[string]expectation{}
	config.Reads = cluster.NewReads(dump)
	config.Decided = func(t *revision.Target, v decide.Decision) {
		mu.Lock()
		defer mu.Unlock()
		e := outcomeOf(t.ID(v.Change.Object), v)
		actual[e.Object] = e
	}
	scan := reconcile.New(config).Scan(ctx, binding)
	if config.Gates.Exceeded = scan.Caps(); config.Gates.Exceeded != (caps.Exceeded{}) {
		scan = reconcile.New(config).Scan(ctx, binding)
	}
	if lines := scan.Report().ErrorLines(); len(lines) > 0 {
		return nil, errors.New(strings.Join(lines, "\n"))
	}
	return actual, nil
}

func (t *test) bind(loaded *revision.Revision, objects []yaml.Node) (*dump.Dump, *revision.Binding, error) {
	d, err := t.dump(loaded, objects)
	if err != nil {
		return nil, nil, err
	}
	scope := revision.Scope{Vars: t.Spec.Vars}
	for _, kind := range d.Catalog().Kinds() {
		scope.AlsoScan = append(scope.AlsoScan, kind.String())
	}
	binding := revision.Bind(loaded, d.Catalog(), scope)
	return d, binding.Reporting(nil, nil), nil // A test need not have objects of every kind.
}

func outcomeOf(id object.ID, v decide.Decision) expectation {
	after, findings, blocked, impacts := v.Change.After(), []string{}, []string{}, []string{}
	var unknown []string
	for _, f := range v.Findings {
		if f.Status == drift.Unknown {
			unknown = append(unknown, fmt.Sprintf("  %s is unknown: %s", report.Key(f.Field, f.Key), f.Reason))
		}
		if f.Status != drift.Kept && f.Status != drift.Claimed { // Those are about keys that stay as they are, which the labels and annotations show.
			findings = append(findings, fmt.Sprintf("%s is %s", report.Key(f.Field, f.Key), f.Status))
		}
		if f.Result == drift.Blocked {
			blocked = append(blocked, report.Key(f.Field, f.Key))
		}
	}
	for _, i := range v.Impacts {
		if i.Via == impact.ViaTolerations {
			impacts = append(impacts, i.Ref()+" is evicted")
		} else {
			impacts = append(impacts, i.Ref()+" "+i.On(id).Effect+" matching")
		}
	}
	slices.Sort(impacts)
	impacts = slices.Compact(impacts)
	return expectation{
		path.Join(id.Kind, id.Namespace, id.Name), &after.Labels, &after.Annotations, new(after.Map(policies.Taints)),
		&findings, &blocked, &impacts, &unknown, v.Change.Hides,
	}
}

// withSettings has the test's own settings win over the source's.
func (t *test) withSettings(loaded revision.Revision) (*revision.Revision, error) {
	if loaded.Set.Settings().MaxRemovals == nil {
		loaded.Settings.MaxRemovals = caps.None // A test has only the caps that are stated.
	}
	if !t.Spec.Settings.IsZero() {
		type settings struct {
			APIVersion string     `yaml:"apiVersion"`
			Kind       string     `yaml:"kind"`
			Metadata   metadata   `yaml:"metadata"`
			Spec       *yaml.Node `yaml:"spec"`
		}
		data, err := yamldoc.Encode(settings{policies.APIVersion, policies.SettingsKind, metadata{"settings"}, &t.Spec.Settings})
		if err != nil {
			return nil, err
		}
		set, err := policies.Load(policies.Document{Data: data, Locate: func(int) (string, int) { return t.file, t.Spec.Settings.Line }})
		if err != nil {
			return nil, err
		}
		loaded.Settings = loaded.Settings.With(set.Settings())
	}
	loaded.Settings = loaded.Settings.With(policies.Settings{Prune: t.Spec.Prune, FieldManager: t.Spec.FieldManager})
	return &loaded, nil
}

func (t *test) dump(loaded *revision.Revision, objects []yaml.Node) (*dump.Dump, error) {
	d := dump.New("the test")
	for _, n := range objects {
		data, err := t.objectJSON(&n)
		if err != nil {
			return nil, err
		}
		if err := d.Add(data); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", t.file, n.Line, err)
		}
	}
	// A related kind with no objects here has none, as in a cluster.
	given := d.Catalog()
	for _, p := range loaded.Set.Policies() {
		for name := range p.Related() {
			if given.Resolve(name).Err != nil {
				d.AddKind(schema.ParseGroupKind(name).WithVersion("v1"), name != "Namespace")
			}
		}
	}
	return d, nil
}
