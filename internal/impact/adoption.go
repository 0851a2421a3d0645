package impact

import (
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/policies"
)

// member is what is kept of an object that a controller may count as one of its own.
type member struct {
	name       string
	labels     map[string]string
	controller string // "" if it has none
	created    time.Time
}

// joiners are the objects that checks have found room for, so that two are not given the same place.
type joiners struct {
	mu    sync.Mutex
	names map[joiner]bool
}

type joiner struct {
	controller Selector
	name       string
}

func (j *joiners) clear() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.names = nil
}

// isFull reports whether a controller would have one too many with the object that is being changed.
func (x *check) isFull(named Selector, c *controller) bool {
	o, kind := x.change.Object, x.change.Kind
	var room int64
	var after time.Time
	switch {
	case strings.HasSuffix(kind.Kind, "Set") && strings.HasSuffix(named.Kind, "Deployment"):
		room = 1 // It scales down all but one.
		if controllerOf(o) != nil {
			after = o.CreationTimestamp.Time // The earlier ones are its history, and no replacements.
		}
	case c.replicas != nil && (kind == podKind || strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io")):
		room = *c.replicas
	default:
		return false // Its replicas do not count objects of this kind.
	}
	members := read(x, kind.Kind+"."+kind.Group,
		cluster.Digest[[]member]{Purpose: "members", Query: cluster.Query{Namespace: o.Namespace}, Add: addMember}, x.recently())
	if members.Err != nil {
		x.Gaps = append(x.Gaps, x.gap(kind.Kind, named.Ref(), Controllers, members.Err))
		return true
	}
	x.joiners.mu.Lock()
	defer x.joiners.mu.Unlock()
	for _, m := range members.Value {
		selected := c.selector.Matches(labels.Set(m.labels)) && (m.controller == "" || m.controller == named.Kind+"/"+named.Name)
		if m.name != o.Name && !m.created.Before(after) && (selected || x.joiners.names[joiner{named, m.name}]) {
			room--
		}
	}
	if room <= 0 {
		return true
	}
	if x.joiners.names == nil {
		x.joiners.names = map[joiner]bool{}
	}
	x.joiners.names[joiner{named, o.Name}] = true
	return false
}

func addMember(all *[]member, o *policies.Object) error {
	m := member{name: o.Name, labels: o.Labels, created: o.CreationTimestamp.Time}
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
		m.controller = owner.Kind + "/" + owner.Name
	}
	if o.DeletionTimestamp == nil {
		*all = append(*all, m)
	}
	return nil
}
