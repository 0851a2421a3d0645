package cluster

import (
	"hash/maphash"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/metadrift/metadrift/internal/fieldpath"
	"github.com/metadrift/metadrift/internal/ownership"
	"github.com/metadrift/metadrift/policies"
)

// store is a Watch's copy of the objects.
type store struct {
	mu      sync.RWMutex
	objects map[string]map[string]stored // by namespace, then name
	list    int                          // counts the lists
	listed  bool                         // one has been completed
	packer  Packer
	keep    fieldpath.Tree // of each Body
	indexes []*index
	// recent lets all who read one object, such as their Namespace, share a copy of it.
	recent [256]atomic.Pointer[policies.Object]
}

var recentSeed = maphash.MakeSeed()

type stored struct {
	Packed
	list int // the last that it was seen in or after
}

// Get returns an object, or nil.
func (s *store) Get(namespace, name string) *policies.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	slot := s.recentSlot(namespace, name)
	o := slot.Load()
	if o == nil || o.Namespace != namespace || o.Name != name {
		o = s.get(namespace, name)
		slot.Store(o)
	}
	return o
}

func (s *store) recentSlot(namespace, name string) *atomic.Pointer[policies.Object] {
	return &s.recent[maphash.Comparable(recentSeed, [2]string{namespace, name})%uint64(len(s.recent))]
}

func (s *store) get(namespace, name string) *policies.Object {
	return s.objects[namespace][name].Unpack(namespace, name)
}

// Names returns the names of the objects in a namespace.
func (s *store) Names(namespace string) []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.AppendSeq(make([]string, 0, len(s.objects[namespace])), maps.Keys(s.objects[namespace]))
}

// all yields the objects in one namespace, or in all for "". Each is as it is when its turn comes, and
// those that are created meanwhile may be left out.
func (s *store) all(namespace string) iter.Seq[*policies.Object] {
	return func(yield func(*policies.Object) bool) {
		namespaces := []string{namespace}
		if namespace == "" {
			s.mu.RLock()
			namespaces = slices.Collect(maps.Keys(s.objects))
			s.mu.RUnlock()
		}
		for _, namespace := range namespaces {
			for _, name := range s.Names(namespace) {
				if o := s.Get(namespace, name); o != nil && !yield(o) {
					return
				}
			}
		}
	}
}

type putMode int

const (
	always putMode = iota
	unlessOlder
	onlyIfNewer // and keep the Body, if o lacks one
)

// put stores o, and reports whether a policy could tell it from what was there.
func (s *store) put(o *policies.Object, mode putMode) (before *policies.Object, changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier := s.objects[o.Namespace][o.Name].Packed
	before = earlier.Unpack(o.Namespace, o.Name)
	if mode == unlessOlder && Newer(before, o) || mode == onlyIfNewer && !Newer(o, before) {
		return before, false
	}
	if mode == onlyIfNewer && (o.Body == nil || before.Body == nil) {
		o.Body = before.Body
	} else if o.Body != nil {
		o.Body = s.keep.Keep(o.Body)
	}
	packed := s.packer.packLike(o, earlier)
	o.ManagedFields = packed.family.managedFields
	if s.objects == nil {
		s.objects = map[string]map[string]stored{}
	}
	if s.objects[o.Namespace] == nil {
		s.objects[o.Namespace] = map[string]stored{}
	}
	s.objects[o.Namespace][o.Name] = stored{packed, s.list}
	s.recentSlot(o.Namespace, o.Name).Store(nil)
	s.reindex(before, o)
	return before, !Alike(before, o)
}

// Alike reports whether no policy could tell two states of an object apart. Either may be nil.
// It ignores what a status update changes: the resourceVersion, and which other fields a manager owns.
// It does not go by generation alone, which misses edits of metadata.
func Alike(a, b *policies.Object) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	return a.UID == b.UID && a.Generation == b.Generation && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		a.DeletionTimestamp.Equal(b.DeletionTimestamp) && slices.Equal(a.Finalizers, b.Finalizers) &&
		reflect.DeepEqual(a.OwnerReferences, b.OwnerReferences) &&
		slices.Equal(keyOwners(a), keyOwners(b)) && reflect.DeepEqual(a.Body, b.Body)
}

func keyOwners(o *policies.Object) (owners []string) {
	for _, e := range o.ManagedFields {
		if fields := e.FieldsV1.GetRawString(); strings.Contains(fields, `"f:labels"`) || strings.Contains(fields, `"f:annotations"`) {
			owners = append(owners, e.Manager+string(e.Operation)+e.Subresource+fields)
		} else if ownership.IsApply(e) {
			owners = append(owners, e.Manager) // Our claims have to yield to it.
		}
	}
	slices.Sort(owners)
	return owners
}

func (s *store) remove(o *policies.Object) (before *policies.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.forget(o.Namespace, o.Name)
}

func (s *store) forget(namespace, name string) (before *policies.Object) {
	before = s.get(namespace, name)
	s.reindex(before, nil)
	s.recentSlot(namespace, name).Store(nil)
	delete(s.objects[namespace], name)
	if len(s.objects[namespace]) == 0 {
		delete(s.objects, namespace)
	}
	return before
}

// beginList reports whether there has been a list before.
func (s *store) beginList() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list++
	return s.listed
}

// endList drops, and returns, the objects that the list did not have.
func (s *store) endList() (gone []*policies.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = true
	for namespace, names := range s.objects {
		for name, o := range names {
			if o.list != s.list {
				gone = append(gone, s.forget(namespace, name))
			}
		}
	}
	return gone
}

// Newer reports whether a is known to be a later state of the same object as b.
func Newer(a, b *policies.Object) bool {
	if a == nil || b == nil || a.UID != b.UID {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion)
	return err == nil && order > 0
}
