package decide

import (
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/impact"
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

func newLostControllers() *lostControllers {
	return &lostControllers{written: cache.NewLRUExpireCache(maxWatchedFor), blamed: map[labelWrite]bool{}}
}

func newLabelWrite(controller types.UID, f drift.Finding) labelWrite {
	return labelWrite{controller, f.Key, ptr.Deref(f.Value(), ""), f.Action == drift.Remove}
}

// writing notes the suspects: the labels that a write overwrites or removes, or if there are none, those that it adds.
func (l *lostControllers) writing(o *policies.Object, findings []drift.Finding) {
	controller := metav1.GetControllerOfNoCopy(o)
	destructive := slices.ContainsFunc(findings, func(f drift.Finding) bool { return f.ChangesLabel() && f.IsDestructive() })
	var writes []labelWrite
	for _, f := range findings {
		if f.ChangesLabel() && (f.IsDestructive() || !destructive) {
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

// seenToLetGo stands in an effect where the selector's field would.
const seenToLetGo = "what it was seen to do"

// effects returns what the impact check would have found of these changes of labels.
func (l *lostControllers) effects(scope impact.Scope, o *policies.Object, findings []drift.Finding) []impact.Effect {
	effect := impact.Effect{Selector: scope.ControllerOf(o), Severity: impact.LeavesController}
	effect.Via = seenToLetGo
	l.mu.RLock()
	defer l.mu.RUnlock()
	for _, f := range findings {
		if f.ChangesLabel() && l.blamed[newLabelWrite(metav1.GetControllerOfNoCopy(o).UID, f)] {
			effect.Keys = append(effect.Keys, f.Key)
		}
	}
	if effect.Keys == nil {
		return nil
	}
	return []impact.Effect{effect}
}
