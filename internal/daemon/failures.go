package daemon

import (
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
)

// maxMarks bounds what the state holds of the failures on single objects.
const maxMarks = 2000

// failure is a write that is blocked, failing or contested, whichever object it is for: its policy, its key and a hash of its value.
type failure string

const failureSeparator = "\x01"

func newFailure(policy, field, key, value string) failure {
	return failure(strings.Join([]string{policy, field + "/" + key, fmt.Sprint(markOf(value))}, "\x00"))
}

func failureOf(f drift.Finding) failure {
	return newFailure(f.Policy, string(f.Field), f.Key, ptr.Deref(f.Value(), ""))
}

// failureSorter tells the failures that a revision has brought from those that were there before it. A failure was there before
// if the same write failed on the same object, or if the same key failed anywhere under the same policy, unedited. So neither
// an edit of the policy's other keys nor a Pod's replacement makes an old failure new.
type failureSorter struct {
	revision *revision.Revision
	before   []state.Mark // sorted
	digests  map[string]string

	ofPolicies, ofObjects map[state.Mark]bool
}

func newFailureSorter(r *revision.Revision, before []state.Mark) *failureSorter {
	return &failureSorter{r, before, map[string]string{}, map[state.Mark]bool{}, map[state.Mark]bool{}}
}

// wasThere also notes the failure, for marks.
func (s *failureSorter) wasThere(id object.ID, f failure) bool {
	policy, write, _ := strings.Cut(string(f), "\x00")
	key, _, _ := strings.Cut(write, "\x00")
	if p := s.revision.Set.Policy(policy); p != nil && s.digests[policy] == "" {
		s.digests[policy] = p.Digest()
	}
	ofPolicy, ofObject := markOf(s.digests[policy], key), markOf(id.Group, id.Kind, id.Namespace, id.Name, write)
	s.ofPolicies[ofPolicy], s.ofObjects[ofObject] = true, true
	_, policyFailed := slices.BinarySearch(s.before, ofPolicy)
	_, objectFailed := slices.BinarySearch(s.before, ofObject)
	return policyFailed || objectFailed
}

// marks returns the failures that it has been asked about, as the next revision needs them.
func (s *failureSorter) marks() (marks []state.Mark) {
	for _, set := range []map[state.Mark]bool{s.ofPolicies, s.ofObjects} {
		marks = append(marks, slices.Sorted(maps.Keys(set))[:min(len(set), maxMarks)]...)
	}
	slices.Sort(marks)
	return marks
}

func markOf(parts ...string) state.Mark {
	h := fnv.New32a()
	h.Write([]byte(strings.Join(parts, "\x00")))
	return state.Mark(h.Sum32())
}

// observeFailures counts them, and notes which of them the revision in force has brought.
func (t *term) observeFailures(p *published, r *revision.Revision) {
	o, sorter := &p.observed, newFailureSorter(r, p.failures.Before)
	o.Contested, o.Failing, o.FailingBefore = t.fights.Contested(), 0, 0
	for i, c := range o.Contested {
		o.Contested[i].Before = sorter.wasThere(c.ID, newFailure(c.Policy, c.Field, c.Key, "contested"))
	}
	t.drifted.eachFailing(func(id object.ID, failures string) {
		allBefore := true
		for f := range strings.SplitSeq(failures, failureSeparator) {
			allBefore = sorter.wasThere(id, failure(f)) && allBefore
		}
		if o.Failing++; allBefore {
			o.FailingBefore++
		}
	})
	p.failures.Now = sorter.marks()
}

// beginRevision makes the failures so far those that were there before. They stay as they are through a restart.
func (t *term) beginRevision(before *revision.Binding, r *revision.Revision) {
	t.want(func(p *published) {
		if p.failures.Revision == r.ID {
			return
		}
		if before != nil && !p.findingsAt.IsZero() {
			t.observeFailures(p, before.Revision)
		}
		p.failures = state.Failures{Revision: r.ID, Now: p.failures.Now, Before: p.failures.Now}
	})
}
