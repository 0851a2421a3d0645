package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// verdict is what is kept of one revision's decision about one object.
type verdict struct {
	*intent
	findings []drift.Finding
}

// intent is the part of a verdict that most objects have in common, and share.
type intent struct {
	matched    []string
	hidden     map[policies.Key]bool
	remembered map[policies.Key]bool
	wanted     map[policies.Key]string // the policy that sets or removes each key or glob; only with a ledger
}

// differences compares each of the change's decisions with the base's as it comes, and keeps only what differs.
type differences struct {
	withLedger bool
	packer     *cluster.Packer
	intents    memo.Table[string, *intent]

	mu                             sync.Mutex
	base                           map[object.ID]verdict
	findings                       []report.Finding // that the change causes
	drifted, existing, noLongerDue int              // objects
	changed                        map[object.ID]*transition
	entering, leaving              map[string][]string // by policy
	preserved                      map[PreservedKey]int
	dropping                       []dropping
}

func newDifferences(packer *cluster.Packer, withLedger bool) *differences {
	return &differences{
		withLedger: withLedger, packer: packer, base: map[object.ID]verdict{}, changed: map[object.ID]*transition{},
		entering: map[string][]string{}, leaving: map[string][]string{}, preserved: map[PreservedKey]int{},
	}
}

// transition is an object that the change would write to, or would but for a gate.
type transition struct {
	object cluster.Packed
	// first and last bound the findings that it causes. existing are the object's others, which are repaired anyway.
	first, last int
	existing    []drift.Finding
	impacts     []decide.Impact
}

// states returns the object without and with the change, and the findings between the two.
func (d *differences) states(id object.ID, t *transition) (before, after *policies.Object, caused []drift.Finding) {
	for _, f := range d.findings[t.first:t.last] {
		caused = append(caused, f.Finding)
	}
	before = drift.NewChange(t.object.Unpack(id.Namespace, id.Name), t.existing).After()
	return before, drift.NewChange(before, caused).After(), caused
}

func (d *differences) verdictOf(b *revision.Binding, v decide.Decision) verdict {
	in := &intent{matched: v.Matched, hidden: v.Change.Hidden, remembered: rememberedKeys(v.Remember)}
	if d.withLedger && v.Intent != nil {
		in.wanted = wantedKeys(v.Intent, b.Revision.Set)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%q", in.matched)
	for _, keys := range []map[policies.Key]bool{in.hidden, in.remembered} {
		fmt.Fprintf(&text, "%#v", slices.SortedFunc(maps.Keys(keys), policies.Key.Compare))
	}
	for _, k := range slices.SortedFunc(maps.Keys(in.wanted), policies.Key.Compare) {
		fmt.Fprintf(&text, "%q%q%q", k.Field, k.Name, in.wanted[k])
	}
	return verdict{d.intents.Get(text.String(), func() *intent { return in }), v.Findings}
}

func (d *differences) addBase(id object.ID, was verdict) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.base[id] = was
}

// sameOutcome leaves the policy out, so that renaming one changes nothing.
func sameOutcome(f, g drift.Finding) bool {
	return f.ID() == g.ID() && f.Status == g.Status && f.Action == g.Action && f.Result == g.Result && ptr.Equal(f.Value(), g.Value())
}

// addHead comes after all of the base.
func (d *differences) addHead(id object.ID, now verdict, v decide.Decision) {
	d.mu.Lock()
	defer d.mu.Unlock()
	was := d.base[id]
	if delete(d.base, id); was.intent == nil {
		was.intent = &intent{}
	}
	var caused, existing []drift.Finding
	first := len(d.findings)
	for _, f := range now.findings {
		if was.hidden[f.ID()] { // The change may be the one that deletes the policy which hides it.
			f = f.Hide()
		}
		if slices.ContainsFunc(was.findings, func(g drift.Finding) bool { return sameOutcome(f, g) }) {
			existing = append(existing, f)
		} else {
			caused, d.findings = append(caused, f), append(d.findings, report.Finding{Finding: f})
		}
	}
	if slices.ContainsFunc(caused, func(f drift.Finding) bool { return f.Result == drift.Planned || f.Result == drift.Blocked }) {
		d.changed[id] = &transition{d.packer.Pack(v.Change.Object), first, len(d.findings), existing, v.Impacts}
	}
	d.drifted += count(slices.ContainsFunc(caused, drift.Finding.IsDrift))
	d.existing += count(slices.ContainsFunc(existing, drift.Finding.IsDrift))
	d.noLongerDue += count(slices.ContainsFunc(was.findings, func(g drift.Finding) bool {
		return g.IsDrift() && !slices.ContainsFunc(now.findings, func(f drift.Finding) bool { return f.ID() == g.ID() })
	}))
	for _, name := range without(now.matched, was.matched) {
		d.entering[name] = append(d.entering[name], id.String())
	}
	for _, name := range without(was.matched, now.matched) {
		d.leaving[name] = append(d.leaving[name], id.String())
	}
	d.countPreserved(was.intent, now.intent)
	d.noteDropping(id, v.Change.Object, was.intent, now)
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
