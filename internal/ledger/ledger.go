package ledger

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/metadrift/metadrift/internal/cmstore"
)

// requestTimeout is short, since destructive writes wait for the ledger, and their workers with them.
const requestTimeout = 10 * time.Second

// Ledger is one field manager's. It is safe for concurrent use.
type Ledger struct {
	configMaps cmstore.Set // of the entries
	store      *cmstore.Store
	index      index
	preserved  *Preserved
	clock      clock.WithTicker

	// These belong to whoever has the store's turn.
	lastWrite, tidiedAt time.Time

	mu        sync.Mutex
	lastID    uint64
	pending   pending
	retention retention
}

// New returns a ledger. It does not connect. Its requests do not count against config's rate limit, which they would hold up.
func New(config *rest.Config, manager string, place Place, c clock.WithTicker) (*Ledger, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.Timeout = requestTimeout
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := corev1client.NewForConfig(config)
	entries, values := place.configMaps(client, manager)
	return &Ledger{
		configMaps: entries, store: cmstore.New(entries, check, c), preserved: newPreserved(values, c), clock: c,
		lastID:  rand.Uint64N(1 << 52), // Each process counts up from a point of its own. JavaScript can hold the result.
		pending: pending{open: map[write]*Record{}, waiting: map[write]Entry{}},
	}, err
}

// Preserved returns the part of the ledger that remembers values for preserve. l may be nil, and then so is that.
func (l *Ledger) Preserved() *Preserved {
	if l == nil {
		return nil
	}
	return l.preserved
}

// Namespace finds where the ledger is, or would be.
func (l *Ledger) Namespace(ctx context.Context) (string, error) { return l.configMaps.Namespace(ctx) }

// Err returns why the last use of the ledger failed, or nil.
func (l *Ledger) Err() error { return l.store.Err() }

// Load reads the ledger, unless that was done at since or later. Usage, LastWrite and LetGoUntil go by what was last read.
func (l *Ledger) Load(ctx context.Context, since time.Time) error { return l.store.Read(ctx, since) }

// Usage is how full a ledger is.
type Usage struct {
	Entries int
	// Used is the share of its room, from 0 to 1, that overwrites and removals take. Additions give way to them.
	Used float64
}

// Usage returns how full the ledger was when it was last read or written. It is zero while that is not known.
func (l *Ledger) Usage() (u Usage) {
	if _, err := l.store.LastRead(); err != nil {
		return u
	}
	for _, m := range l.store.Seen() {
		if s := summaryOf(m); s.Entries > 0 {
			u.Entries += s.Entries
			u.Used += float64(len(dataOf(m))) * float64(s.Destructive) / float64(s.Entries) / ((parts - 1) * maxPartBytes)
		}
	}
	u.Used = min(u.Used, 1)
	return u
}
