package reconcile

import (
	"maps"
	"sync"
	"time"

	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/policies"
)

// longestRightOfWay keeps a Node whose writes hang from holding up a sweep.
const longestRightOfWay = 500 * time.Millisecond

// arrivals are the new Nodes that have a startup taint, until their first turn has ended. A sweep starts no write meanwhile:
// such a Node needs several requests in a row, and each would wait in the server behind a back-fill's.
type arrivals struct {
	mu    sync.Mutex
	until map[object.ID]time.Time
}

func isArrival(before, now *policies.Object) bool {
	return now != nil && (before == nil || before.UID != now.UID) && len(now.StartupTaints()) > 0
}

func (a *arrivals) begin(id object.ID, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.until == nil {
		a.until = map[object.ID]time.Time{}
	}
	a.until[id] = now.Add(longestRightOfWay)
}

func (a *arrivals) end(id object.ID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.until, id)
}

func (a *arrivals) any(now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.until, func(_ object.ID, until time.Time) bool { return now.After(until) })
	return len(a.until) > 0
}
