package decide

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

const (
	// letGoWithin is how soon after a write of ours an object has to lose its controller for the write to be blamed.
	letGoWithin   = 30 * time.Second
	maxWatchedFor = 10_000
)

// lostControllers stands in for the impact check where a controller's selector cannot be read. It notices an
// object that loses its controller right after our write, and stops that write to the controller's other objects.
type lostControllers struct {
	written *cache.LRUExpireCache // of an object's uid to its []labelWrite

	mu     sync.RWMutex
	blamed map[labelWrite]bool
}

// labelWrite is one label being set to a value, or removed, under one controller.
type labelWrite struct {
	controller   types.UID
	label, value string
	removes      bool
}

func newLostControllers(c clock.PassiveClock) *lostControllers {
	return &lostControllers{written: cache.NewLRUExpireCacheWithClock(maxWatchedFor, c), blamed: map[labelWrite]bool{}}
}

func newLabelWrite(controller types.UID, f drift.Finding) labelWrite {
	return labelWrite{controller, f.Key, ptr.Deref(f.Value(), ""), f.Action == drift.Remove}
}

// writing is called before the request, since the controller may act before the answer is here.
// If the write overwrites or removes any label, those are the suspects, and not the labels that it adds.
func (l *lostControllers) writing(o *policies.Object, findings []drift.Finding) {
	controller := metav1.GetControllerOfNoCopy(o)
	destructive := slices.ContainsFunc(findings, func(f drift.Finding) bool { return plannedLabel(f) && isDestructive(f) })
	var writes []labelWrite
	for _, f := range findings {
		if plannedLabel(f) && (isDestructive(f) || !destructive) {
			writes = append(writes, newLabelWrite(controller.UID, f))
		}
	}
	if len(writes) > 0 {
		l.written.Add(o.UID, writes, letGoWithin)
	}
}

// changed takes a watch event.
func (l *lostControllers) changed(before, now *policies.Object) {
	if before == nil || now == nil {
		return
	}
	had, has := metav1.GetControllerOfNoCopy(before), metav1.GetControllerOfNoCopy(now)
	if had == nil || has != nil && has.UID == had.UID {
		return
	}
	remembered, _ := l.written.Get(now.UID)
	writes, _ := remembered.([]labelWrite)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range writes {
		if value, present := now.Labels[w.label]; present != w.removes && value == w.value {
			l.blamed[w] = true
		}
	}
}

func (l *lostControllers) blames(o *policies.Object, f drift.Finding) bool {
	controller := metav1.GetControllerOfNoCopy(o)
	l.mu.RLock()
	defer l.mu.RUnlock()
	return controller != nil && plannedLabel(f) && l.blamed[newLabelWrite(controller.UID, f)]
}

// effects returns what the impact check would have found, for the writes that allowImpact has let past the gate.
func (l *lostControllers) effects(scope impact.Scope, o *policies.Object, findings []drift.Finding) []impact.Effect {
	var labels []string
	for _, f := range findings {
		if l.blames(o, f) {
			labels = append(labels, f.Key)
		}
	}
	if labels == nil {
		return nil
	}
	return []impact.Effect{{Selector: scope.ControllerOf(o), Severity: impact.LeavesController, Labels: labels}}
}

func (l *lostControllers) gate(b *Binding) Gate {
	return func(p Planned) Hold {
		if p.Revision.Settings.Impact == ImpactOff || !l.blames(p.Object, p.Finding) {
			return Hold{}
		}
		named, policy := b.impactScope().ControllerOf(p.Object), p.Revision.Set.Policy(p.Finding.Policy)
		if b.excuses(p.Finding, named.Ref()) {
			return Hold{}
		}
		return Hold{Reason: LostController, Objection: &Objection{Effects: []impact.Effect{{Selector: named}}, policy: policy}}
	}
}

// lostController words the objection of that gate.
func (o *Objection) lostController() string {
	c := o.Effects[0]
	return "its controller, " + c.Kind + " " + report.ObjectName(c.Namespace, c.Name) +
		", let another object go right after the same change; " + o.excuse([]string{c.Ref()})
}
