package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cmstore"
	"github.com/metadrift/metadrift/policies"
)

// Preserved remembers the values that policies preserve. Changes take effect at once, and are stored by the next flush.
// It is safe for concurrent use.
type Preserved struct {
	configMaps cmstore.Set // has no names if nothing is stored
	shards     [shards]*shard
	clock      clock.WithTicker

	mu       sync.Mutex
	byObject map[object][]*slot
}

// slot is one identity's values, as they are stored and as they are now. Either may be nil.
type slot struct {
	stored, current *remembered
	// seenAt is the newest resourceVersion that was observed since the last scan began.
	seenAt string
	// awaited says that a scan has yet to come across the object.
	awaited bool
	// writesUntil spaces out the writes for values that keep changing.
	writesUntil time.Time
	// beside marks the shards of the object's other identities, past ones too. Forget may have found the values there.
	beside [shards]bool
	// lost are the keys that were not on the object when it was last observed.
	lost []policies.Key
	// dropped are the values that another process has dropped, and that have not been on the object since.
	dropped map[policies.Key]string
}

// object is one that has had an identity.
type object struct {
	kind, namespace, name string
	uid                   types.UID
}

func objectOf(o *policies.Object) object {
	return object{o.GroupVersionKind().GroupKind().String(), o.Namespace, o.Name, o.UID}
}

func (r *remembered) object() object { return object{r.Kind, r.Namespace, r.Name, r.UID} }

const ownIdentity = "uid:"

// identity takes a policies.Preserver's.
func (o object) identity(given string) identity {
	return identity{o.kind, o.namespace, cmp.Or(given, ownIdentity+o.name+":"+string(o.uid))}
}

// newPreserved gives each ConfigMap a store of its own, so that one that fails does not hold up the others.
func newPreserved(all cmstore.Set, clock clock.WithTicker) *Preserved {
	p := &Preserved{configMaps: all, clock: clock, byObject: map[object][]*slot{}}
	for i := range p.shards {
		p.shards[i] = &shard{slots: map[identity]*slot{}}
	}
	for i, name := range all.Names {
		s, one := p.shards[i], all
		one.Names = []string{name}
		s.store = cmstore.New(one, func(m *corev1.ConfigMap) error { return p.load(s, m) }, clock)
	}
	return p
}

// Unstored returns a Preserved that has no cluster behind it, for a policy test.
func Unstored() *Preserved { return newPreserved(cmstore.Set{}, clock.RealClock{}) }

// slot makes one if there is none.
func (p *Preserved) slot(id identity) *slot {
	slots := p.shards[id.shard()].slots
	if slots[id] == nil {
		slots[id] = &slot{}
	}
	return slots[id]
}

// find returns nil unless there are values that an object could have or inherit.
func (p *Preserved) find(id identity) *slot {
	if s := p.shards[id.shard()].slots[id]; s != nil && s.current != nil && !s.current.expired(p.clock.Now()) {
		return s
	}
	return nil
}

func (p *Preserved) set(s *slot, r *remembered) {
	if before := s.current; before != nil {
		others := slices.DeleteFunc(slices.Clone(p.byObject[before.object()]), func(other *slot) bool { return other == s })
		if p.byObject[before.object()] = others; len(others) == 0 {
			delete(p.byObject, before.object())
		}
	}
	if s.current = r; r != nil {
		p.byObject[r.object()] = append(p.byObject[r.object()], s)
	}
}

// Rival is another object that has the identity which an object claims, and that is not known to be gone.
type Rival struct {
	Name string
	UID  types.UID
}

// rival returns nil if the object may take the values over. Two objects of one name cannot both exist.
func (s *slot) rival(o object) *Rival {
	if s == nil || s.current.Name == o.name || !s.current.Gone.IsZero() {
		return nil
	}
	return &Rival{s.current.Name, s.current.UID}
}

// Recall returns the values that were last seen on an object, and unless there is a rival, those that it inherits by an identity.
func (p *Preserved) Recall(ctx context.Context, o *policies.Object, given string) (map[policies.Key]string, *Rival, error) {
	self := objectOf(o)
	id := self.identity(given)
	if err := p.know(ctx, p.shards[id.shard()]); err != nil {
		return nil, nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	values, s := map[policies.Key]string{}, p.find(id)
	rival := s.rival(self)
	for _, own := range p.byObject[self] {
		maps.Copy(values, own.current.values())
	}
	if s != nil && rival == nil {
		for k, inherited := range s.current.values() {
			if _, own := values[k]; !own || s.current.object() == self {
				values[k] = inherited
			}
		}
	}
	return values, rival, nil
}

// Had reports whether a remembered key was on this very object, before the state that it is in.
func (p *Preserved) Had(o *policies.Object, k policies.Key) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.byObject[objectOf(o)], func(s *slot) bool {
		return s.current.saw(k) && compareVersions(o.ResourceVersion, s.current.ResourceVersion) >= 0
	})
}

func (r *remembered) saw(k policies.Key) bool {
	_, remembered := r.values()[k]
	return remembered && !slices.Contains(r.Inherited, storedKey(k))
}

// Wrote notes which inherited keys a write has left on an object, since a sync does not look at it again.
func (p *Preserved) Wrote(o *policies.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.byObject[objectOf(o)] {
		r := *s.current
		r.Inherited = slices.Clone(r.Inherited)
		for k := range r.values() {
			if _, present := o.Value(k); present {
				r.Inherited = slices.DeleteFunc(r.Inherited, func(stored string) bool { return stored == storedKey(k) })
			}
		}
		if len(r.Inherited) < len(s.current.Inherited) && !s.knowsBetter(o) {
			r.ResourceVersion, s.seenAt = o.ResourceVersion, o.ResourceVersion
			p.set(s, &r)
		}
	}
}

// Observe takes what a decision about an object says to remember.
func (p *Preserved) Observe(o *policies.Object, remember *drift.Remember) {
	p.mu.Lock()
	defer p.mu.Unlock()
	self, wanted := objectOf(o), map[identity]drift.Values{}
	for _, s := range p.byObject[self] {
		wanted[s.current.identity] = drift.Values{Keys: map[policies.Key]string{}, For: time.Duration(s.current.ForSeconds) * time.Second}
	}
	for given, values := range remember.ByIdentity {
		id := self.identity(given)
		if p.find(id).rival(self) != nil { // It took the identity while this object was being decided about.
			id = self.identity("")
		}
		keys := map[policies.Key]string{}
		maps.Copy(keys, wanted[id].Keys)
		maps.Copy(keys, values.Keys)
		wanted[id] = drift.Values{Keys: keys, For: values.For}
	}
	outdated := false
	for id := range wanted {
		if s := p.shards[id.shard()].slots[id]; s != nil {
			s.awaited = false
			outdated = outdated || s.knowsBetter(o)
		}
	}
	if outdated {
		return
	}
	var own []*remembered
	for _, s := range p.byObject[self] {
		own = append(own, s.current)
	}
	for id, values := range wanted {
		p.observe(o, id, values, remember, own)
	}
	for _, s := range p.byObject[self] {
		for id := range wanted {
			s.beside[id.shard()] = true
		}
	}
}

// knowsBetter reports whether a newer state of the object has been observed, or forget is at work on this one.
func (s *slot) knowsBetter(o *policies.Object) bool {
	r := s.current
	return compareVersions(o.ResourceVersion, s.seenAt) < 0 ||
		r != nil && r.UID == o.UID && r.ForgottenAt != "" && compareVersions(o.ResourceVersion, r.ForgottenAt) <= 0
}

// observe takes, in own, all that was remembered of the object until now.
func (p *Preserved) observe(o *policies.Object, id identity, values drift.Values, remember *drift.Remember, own []*remembered) {
	s := p.shards[id.shard()].slots[id]
	var before *remembered
	if s != nil && s.current != nil && (s.current.UID == o.UID || !s.current.expired(p.clock.Now())) {
		before = s.current
		for k, value := range before.values() {
			if _, decided := values.Keys[k]; !decided && remember.Stays(k) {
				if live, present := o.Value(k); present && (remember.FromGit == nil || !remember.FromGit(k)) {
					value = live
				}
				values.Keys[k] = value
			}
		}
	}
	if before == nil && len(values.Keys) == 0 {
		return
	}
	s = p.slot(id)
	s.seenAt = o.ResourceVersion
	s.checkAgainst(o, values.Keys)
	next := remembered{identity: id, Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion, ForSeconds: int64(values.For.Seconds())}
	if before != nil && before.UID == o.UID {
		next.ForgottenAt = before.ForgottenAt
	}
	for _, k := range s.lost {
		if !slices.ContainsFunc(own, func(r *remembered) bool { return r.saw(k) }) {
			next.Inherited = append(next.Inherited, storedKey(k))
		}
	}
	switch r := next.with(values.Keys); {
	case r.equal(before):
	case len(values.Keys) == 0:
		p.set(s, nil)
	default:
		p.set(s, r)
	}
}

// Gone notes that an object no longer exists.
func (p *Preserved) Gone(kind schema.GroupKind, namespace, name string, uid types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.byObject[object{kind.String(), namespace, name, uid}] {
		p.gone(s)
	}
}

func (p *Preserved) gone(s *slot) {
	if strings.HasPrefix(s.current.Identity, ownIdentity) {
		p.set(s, nil) // Nothing can inherit them.
	} else {
		p.startExpiry(s)
	}
}

func (p *Preserved) startExpiry(s *slot) {
	if r := *s.current; r.Gone.IsZero() {
		r.Gone = p.clock.Now().UTC().Truncate(time.Millisecond)
		p.set(s, &r)
	}
}

// each visits the values in a namespace, or in all if it is "".
func (p *Preserved) each(namespace string, visit func(*slot)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.shards {
		for _, s := range p.shards[i].slots {
			if s.current != nil && (namespace == "" || s.current.Namespace == namespace) {
				visit(s)
			}
		}
	}
}

// BeginScan is called before a kind is listed. If all of it is then read and observed, end notes which objects are gone.
func (p *Preserved) BeginScan(kind schema.GroupKind, namespace string) (end func()) {
	name := kind.String()
	p.each(namespace, func(s *slot) {
		if s.current.Kind == name {
			s.awaited, s.seenAt = true, "" // After a restore of etcd, resourceVersions start lower.
		}
	})
	return func() {
		p.each(namespace, func(s *slot) {
			if s.current.Kind == name && s.awaited {
				p.gone(s)
			}
		})
	}
}

// Expire drops the values whose time is up, and starts the time of every kind but those that policies still preserve.
func (p *Preserved) Expire(namespace string, preserved func(schema.GroupKind) bool) {
	now := p.clock.Now()
	p.each(namespace, func(s *slot) {
		if s.current.expired(now) {
			p.set(s, nil)
		} else if !preserved(schema.ParseGroupKind(s.current.Kind)) {
			p.startExpiry(s)
		}
	})
}
