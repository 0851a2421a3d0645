package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/policies"
)

// amendTries is how often others may undo an amendment before it fails. Each time takes a change of the object.
const amendTries = 10

var errChanging = errors.New("another process is changing what is remembered of this object; try again")

// Named returns the values that were last seen on an object of this name, whether or not that still exists.
func (p *Preserved) Named(kind schema.GroupKind, namespace, name string) map[policies.Key]string {
	values := map[policies.Key]string{}
	p.eachNamed(kind, namespace, name, func(s *slot) { maps.Copy(values, s.current.values()) })
	return values
}

func (p *Preserved) eachNamed(kind schema.GroupKind, namespace, name string, visit func(*slot)) {
	p.each(namespace, func(s *slot) {
		if r := s.current; r.Name == name && r.Kind == kind.String() {
			visit(s)
		}
	})
}

// Forget drops keys that are remembered under an object's name, and stores that. If they are about to be removed
// from the object, resourceVersion is its last with them. Should that removal fail, call takeBack.
func (p *Preserved) Forget(
	ctx context.Context, kind schema.GroupKind, namespace, name string, keys []policies.Key, resourceVersion string,
) (takeBack func(context.Context, []policies.Key) error, err error) {
	dropped := map[identity]map[policies.Key]string{}
	err = p.amend(ctx, kind, namespace, name, func(r remembered) *remembered {
		values := r.values()
		if dropped[r.identity] == nil {
			dropped[r.identity] = map[policies.Key]string{}
		}
		maps.Copy(dropped[r.identity], values)
		maps.DeleteFunc(values, func(k policies.Key, _ string) bool { return slices.Contains(keys, k) })
		r.ForgottenAt = cmp.Or(resourceVersion, r.ForgottenAt)
		return r.with(values)
	})
	if err == nil && len(dropped) == 0 && resourceVersion != "" { // They may be on their way to another identity's ConfigMap.
		err = errChanging
	}
	return func(ctx context.Context, keys []policies.Key) error {
		return p.amend(ctx, kind, namespace, name, func(r remembered) *remembered {
			values := r.values()
			for _, k := range keys {
				if value, found := dropped[r.identity][k]; found {
					values[k] = value
				}
			}
			r.ForgottenAt = ""
			return r.with(values)
		})
	}, err
}

// amend edits what is remembered under a name, until the stored values need no more editing.
// One pass is not enough: a lost swap merges in what another process has stored, and that may be under another identity.
func (p *Preserved) amend(ctx context.Context, kind schema.GroupKind, namespace, name string, edit func(remembered) *remembered) error {
	for range amendTries {
		if err := p.Read(ctx, p.clock.Now()); err != nil {
			return err
		}
		settled := true
		p.eachNamed(kind, namespace, name, func(s *slot) {
			if r := edit(*s.current); !r.equal(s.current) {
				settled = false
				p.set(s, r)
			}
		})
		if err := p.Flush(ctx); err != nil || settled {
			return err
		}
	}
	return errChanging
}

// takeIn merges what another process has stored. The keys that it has dropped do not come back by what we knew before.
func (p *Preserved) takeIn(s *slot, theirs *remembered) {
	base, ours := s.stored, s.current
	p.set(s, merge(base, ours, theirs))
	s.stored = theirs
	if theirs == nil {
		return
	}
	dropped, at := base.values(), theirs.ForgottenAt
	byForget := at != "" && (base == nil || base.ForgottenAt != at) && (ours == nil || ours.ForgottenAt != at)
	if byForget {
		// It does not say which keys it took. Of those that we have not stored, only one that was on a later object is safe.
		for k, value := range ours.values() {
			if compareVersions(ours.ResourceVersion, at) <= 0 || slices.Contains(s.lost, k) {
				dropped[k] = value
			}
		}
	}
	for k := range theirs.values() {
		delete(dropped, k)
		delete(s.dropped, k) // It has been taken back.
	}
	p.drop(s, dropped)
	if byForget { // It may not have seen the object's newest identity.
		for _, other := range p.byObject[theirs.object()] {
			p.drop(other, dropped)
		}
	}
}

func (p *Preserved) drop(s *slot, dropped map[policies.Key]string) {
	if len(dropped) == 0 || s.current == nil {
		return
	}
	if s.dropped == nil {
		s.dropped = map[policies.Key]string{}
	}
	values := s.current.values()
	for k, value := range dropped {
		s.dropped[k] = value
		delete(values, k)
	}
	p.set(s, s.current.with(values))
}

// checkAgainst notes which of the values that a decision wants remembered are lost from the object.
// It takes out those that have been dropped since the decision recalled them.
func (s *slot) checkAgainst(o *policies.Object, values map[policies.Key]string) {
	s.lost = nil
	for k, value := range values {
		_, present := o.Value(k)
		switch dropped, wasDropped := s.dropped[k]; {
		case present:
			delete(s.dropped, k)
		case wasDropped && dropped == value:
			delete(values, k)
		default:
			s.lost = append(s.lost, k)
		}
	}
}
