package reconcile

import (
	"slices"
	"sync"

	"github.com/metadrift/metadrift/drift"
)

// recentFindings is how many different lists of findings are remembered.
const recentFindings = 32

// sharedFindings lets the objects of one kind that have the same findings, as most do in a back-fill, keep one list of them.
type sharedFindings struct {
	mu     sync.Mutex
	recent [][]drift.Finding // the last used first
}

// share returns the findings without their object's namespace and name. The result must not be changed.
func (s *sharedFindings) share(findings []drift.Finding) []drift.Finding {
	if len(findings) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.IndexFunc(s.recent, func(known []drift.Finding) bool {
		return slices.EqualFunc(known, findings, drift.Finding.SameButForObject)
	})
	if at < 0 {
		nameless := slices.Clone(findings)
		for i := range nameless {
			nameless[i].Namespace, nameless[i].Name = "", ""
		}
		s.recent = append(s.recent[:min(len(s.recent), recentFindings-1)], nameless)
		at = len(s.recent) - 1
	}
	shared := s.recent[at]
	copy(s.recent[1:], s.recent[:at])
	s.recent[0] = shared
	return shared
}
