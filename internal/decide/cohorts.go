package decide

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/policies"
)

// cohort is the objects that were there when a policy first took one of them away from its controller.
// Its allowImpact covers those and no replacement, or the policy and the controller would take turns without end.
type cohort struct {
	ledger.LetGo
	key  cohortKey
	uids map[types.UID]bool // nil if another process began it
}

type cohortKey struct {
	policy  string // its digest, so that an edit begins anew
	objects cluster.Query
}

// has goes by the uids for the last second, in which a replacement may have been created too.
func (c *cohort) has(o *policies.Object) bool {
	return c.uids[o.UID] || o.CreationTimestamp.Time.Before(c.Newest)
}

type cohorts struct {
	// unused are read again for each sweep, since a change can wait long for its approval.
	unused memo.Recent[cohortKey, *cohort]
	used   sync.Map // of cohortKey to *cohort
}

// use is called before an object is let go.
func (all *cohorts) use(byLabel map[string]*cohort) {
	for _, c := range byLabel {
		all.used.LoadOrStore(c.key, c)
	}
}

func (x *decision) cohortOf(p *policies.Policy) (*cohort, error) {
	ctx, w, t, namespace := x.ctx, x.World, x.target, x.write.ID.Namespace
	key, since := cohortKey{p.Digest(), cluster.Query{Kind: t.Kind, Namespace: namespace}}, *w.lastScan.Load()
	stored, _ := w.cohorts.used.Load(key)
	if c, ok := stored.(*cohort); ok {
		return c, nil
	}
	got := w.cohorts.unused.Get(ctx, key, since, time.Now, func() (*cohort, error) {
		c := &cohort{LetGo: ledger.LetGo{Policy: key.policy}, key: key}
		if l := w.LedgerOf(x.Binding); l != nil && l.Load(ctx, since) == nil { // One that cannot be read holds the overwrites itself.
			if c.Newest = l.LetGoUntil(key.policy, t.Kind.Name, namespace); !c.Newest.IsZero() {
				return c, nil
			}
		}
		c.uids = map[types.UID]bool{}
		return c, cluster.Relisting(func() error {
			return w.Selectors.Live.List(ctx, key.objects, func(page []*policies.Object) {
				for _, o := range page {
					c.uids[o.UID], c.Newest = true, cluster.Later(c.Newest, o.CreationTimestamp.Time)
				}
			})
		})
	})
	if got.Err != nil {
		w.cohorts.unused.Forget(key)
	}
	return got.Value, got.Err
}
