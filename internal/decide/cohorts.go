package decide

import (
	"context"
	"sync"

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

func (e *Engine) cohortOf(ctx context.Context, b *Binding, t *Target, namespace string, p *policies.Policy) (*cohort, error) {
	key, since := cohortKey{p.Digest(), cluster.Query{Kind: t.Kind, Namespace: namespace}}, *e.lastScan.Load()
	stored, _ := e.cohorts.used.Load(key)
	if c, ok := stored.(*cohort); ok {
		return c, nil
	}
	got := e.cohorts.unused.Get(ctx, key, since, e.config.Clock.Now, func() (*cohort, error) {
		c := &cohort{LetGo: ledger.LetGo{Policy: key.policy}, key: key}
		if l := e.ledgerOf(b); l != nil && l.Load(ctx, since) == nil { // One that cannot be read holds the overwrites itself.
			if c.Newest = l.LetGoUntil(key.policy, t.Kind.Name, namespace); !c.Newest.IsZero() {
				return c, nil
			}
		}
		c.uids = map[types.UID]bool{}
		return c, cluster.Relisting(func() error {
			return e.config.Selectors.List(ctx, key.objects, func(page []*policies.Object) {
				for _, o := range page {
					c.uids[o.UID], c.Newest = true, later(c.Newest, o.CreationTimestamp.Time)
				}
			})
		})
	})
	if got.Err != nil {
		e.cohorts.unused.Forget(key)
	}
	return got.Value, got.Err
}
