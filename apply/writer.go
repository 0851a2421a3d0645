package apply

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/sideeffect"
	"github.com/metadrift/metadrift/policies"
)

// Options configure a Writer. The zero value is valid.
type Options struct {
	// Manager is our field manager; by default drift.DefaultManager.
	Manager string
	// DryRun has the server check each change and store none.
	DryRun bool
	// AllowSideEffects lists fields that the guard lets admission change, with all
	// below them: spec.replicas, spec.containers[*].image, metadata.annotations.example.com/stamp.
	AllowSideEffects []string
}

// Validate checks the options without connecting to anything.
func (o Options) Validate() error {
	_, err := sideeffect.Parse(o.AllowSideEffects...)
	return cmp.Or(names.CheckManager(o.Manager), err)
}

// Writer writes changes. It is safe for concurrent use.
type Writer struct {
	metadata metadata.Interface
	dynamic  dynamic.Interface
	opts     Options
	excuses  sideeffect.Excuses
}

// New returns a Writer for the cluster that config names.
func New(config *rest.Config, opts Options) (*Writer, error) {
	w, err := new(Writer).WithOptions(opts)
	if err != nil {
		return nil, err
	}
	if w.metadata, err = metadata.NewForConfig(config); err != nil {
		return nil, err
	}
	if w.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	return w, nil
}

// WithOptions returns a Writer that has other options, and shares this one's connections.
func (w *Writer) WithOptions(opts Options) (*Writer, error) {
	opts.Manager = cmp.Or(opts.Manager, drift.DefaultManager)
	excuses, err := sideeffect.Parse(opts.AllowSideEffects...)
	if err := cmp.Or(names.CheckManager(opts.Manager), err); err != nil {
		return nil, err
	}
	return &Writer{metadata: w.metadata, dynamic: w.dynamic, opts: opts, excuses: excuses}, nil
}

// Request is one change to one object.
type Request struct {
	Resource schema.GroupVersionResource
	Change   drift.Change
	// Guard dry-runs the change first, and blocks it if anything else would change.
	Guard bool
	// Busy makes the uid the write's only precondition and does not force it, for an object
	// that changes too often for a resourceVersion. The change must only add keys.
	Busy bool
}

// Outcome is what became of a request.
type Outcome struct {
	// Errors has an entry for each key of the change that was not put right:
	// ErrStale, a *BlockedError, or a failure.
	Errors map[policies.Key]error
	// Latest is the object's metadata after the last write that was stored, or nil if none was.
	Latest *metav1.ObjectMeta
	// Body is set if a Node's taints were written, and is the rest of the Node after that.
	Body map[string]any
	// ClaimsLeft says that claims which should yield do not. The next decision about the object finds them.
	ClaimsLeft bool
}

// Write makes the change: first the apply, then a patch for what is put back and, if both fully succeeded, one for the removals.
// What is put back gets the field manager NAME-restored. Where another tool applies to the object, a last patch makes our claims yield to it.
// A Node's taints are added before all that, and removed after it.
func (w *Writer) Write(ctx context.Context, r Request) Outcome {
	x := w.begin(ctx, r)
	x.run()
	x.yield()
	return x.out
}

func (w *Writer) begin(ctx context.Context, r Request) *write {
	x := &write{Writer: w, ctx: ctx, request: r, object: r.Change.Object, body: r.Change.Object.Body, out: Outcome{Errors: map[policies.Key]error{}}}
	x.taints, x.change = splitTaints(r.Change)
	return x
}
