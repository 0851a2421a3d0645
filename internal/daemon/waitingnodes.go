package daemon

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/policies"
)

// A wait is told of after heldGrace if something holds the Node, and after usualGrace if it should pass by itself.
const heldGrace, usualGrace = time.Second, time.Minute

// retryWaiting is how often a Node that waits gets another turn. What holds it, such as a Pod, may go without any event that we watch.
const retryWaiting = 5 * time.Second

func (t *term) retryWaitingNodes(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) {
		for _, name := range t.waitingNodes.names() {
			t.reconciler.LookAgain(object.NewID(cluster.NodeKind, "", name))
		}
	}, retryWaiting)
}

// waitingNodes are those that still have a startup taint.
type waitingNodes struct {
	mu     sync.Mutex
	byName map[string]*waitingNode
}

type waitingNode struct {
	state.WaitingNode
	node  *policies.Object
	grace time.Duration
	seen  time.Time
	told  string // the last reason that was
}

// note takes what a Node's turn has left.
func (w *waitingNodes) note(node *policies.Object, findings []drift.Finding, verdicts map[policies.Key]gate.Verdict) {
	at := slices.IndexFunc(findings, func(f drift.Finding) bool { return f.Action == drift.Lift && f.Result != drift.Done })
	if at < 0 {
		w.forget(node.Name)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	lift, waiting := findings[at], w.byName[node.Name]
	if waiting == nil || waiting.node.UID != node.UID {
		waiting = &waitingNode{WaitingNode: state.WaitingNode{Name: node.Name, Since: time.Now()}}
	}
	waiting.node, waiting.Reason, waiting.grace, waiting.seen = node, lift.Reason, heldGrace, time.Now()
	switch {
	case verdicts[lift.ID()].Reason == gate.Excluded:
		waiting.Reason = "no revision is in force, so it is not known what the Node needs; metadrift status says why"
	case slices.ContainsFunc(findings, gate.IsPaused):
		waiting.Reason += "; metadrift resume ends a pause"
	case lift.Result == drift.Skipped || lift.IsPlanned():
		waiting.Reason, waiting.grace = cmp.Or(lift.Reason, "its repair has not been made yet"), usualGrace
	}
	if w.byName == nil {
		w.byName = map[string]*waitingNode{}
	}
	w.byName[node.Name] = waiting
}

// scanned takes a Node as a scan has found it. One with a startup taint is about to have its turn.
func (w *waitingNodes) scanned(node *policies.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(node.StartupTaints()) == 0 {
		delete(w.byName, node.Name)
	} else if waiting := w.byName[node.Name]; waiting != nil {
		waiting.seen = time.Now()
	}
}

func (w *waitingNodes) names() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.byName))
}

func (w *waitingNodes) forget(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.byName, name)
}

// forgetUnseenSince stands in for a watch, which would have told of the Nodes that are gone.
func (w *waitingNodes) forgetUnseenSince(t time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.byName, func(_ string, n *waitingNode) bool { return n.seen.Before(t) })
}

// overdue returns those that are past their grace, the longest wait first. It calls tell once for each reason of each.
func (w *waitingNodes) overdue(now time.Time, tell func(node *policies.Object, reason string)) (all []state.WaitingNode) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range w.byName {
		if now.Sub(n.Since) < n.grace {
			continue
		}
		if n.told != n.Reason {
			n.told = n.Reason
			tell(n.node, n.Reason)
		}
		all = append(all, state.WaitingNode{Name: n.Name, Since: n.Since.UTC().Truncate(time.Second), Reason: shorten(n.Reason, maxStatusText)})
	}
	slices.SortFunc(all, func(a, b state.WaitingNode) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name)) })
	return all
}

// count also returns the longest wait.
func (w *waitingNodes) count(now time.Time) (nodes int, longest time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range w.byName {
		longest = max(longest, now.Sub(n.Since))
	}
	return len(w.byName), longest
}
