package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/memo"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

// snapshot reads each thing once, so that the base and the change are judged on the same objects.
type snapshot struct {
	cluster.Reader
	// whole are the kinds that either side may, and does, read whole.
	whole map[schema.GroupKind]bool

	packer  cluster.Packer
	lists   memo.Table[cluster.Query, listing]
	objects memo.Table[cluster.Query, cluster.Read]
}

type listing struct {
	objects []listed
	err     error
}

type listed struct {
	namespace, name string
	cluster.Packed
}

// pageSize is how many objects are unpacked at once.
const pageSize = 500

func (s *snapshot) widen(q cluster.Query) cluster.Query {
	if q.BeyondKeys() || s.whole[q.Kind.ID()] {
		q.Whole, q.Fields = true, ""
	}
	return q.WithKeys()
}

func (s *snapshot) List(ctx context.Context, q cluster.Query, visit func([]*policies.Object)) error {
	q = s.widen(q)
	l := s.lists.Get(q, func() (l listing) {
		l.err = cluster.Relisting(func() error {
			l.objects = nil
			return s.Reader.List(ctx, q, func(page []*policies.Object) {
				for _, o := range page {
					l.objects = append(l.objects, listed{o.Namespace, o.Name, s.packer.Pack(o)})
				}
			})
		})
		return l
	})
	if l.err != nil {
		return l.err
	}
	for packed := range slices.Chunk(l.objects, pageSize) {
		page := make([]*policies.Object, len(packed))
		for i, o := range packed {
			page[i] = o.Unpack(o.namespace, o.name)
		}
		visit(page)
	}
	return nil
}

func (s *snapshot) Get(ctx context.Context, q cluster.Query, name string) (*policies.Object, error) {
	q = s.widen(q)
	q.Name = name
	got := s.objects.Get(q, func() (got cluster.Read) {
		got.Object, got.Err = s.Reader.Get(ctx, q, name)
		return got
	})
	return got.Object, got.Err
}

// restricted is what a pull request's expressions read through. They can print whatever
// they read into a comment, so they may read whole only what the base already does.
type restricted struct {
	cluster.Reader
	allowed map[schema.GroupKind]bool
}

// wholeReadError is a read that restricted refused.
type wholeReadError struct{ kind cluster.Kind }

func (e wholeReadError) Error() string {
	return fmt.Sprintf("the change reads more of %s than its metadata, which the base does not; "+
		"review the expression, then pass --allow-whole %[1]s", e.kind)
}

func (r restricted) check(q cluster.Query) error {
	if q.BeyondKeys() && !r.allowed[q.Kind.ID()] {
		return wholeReadError{q.Kind}
	}
	return nil
}

// excuseWholeReads keeps a base with no policies, which allows no whole read, from failing the change.
func (p *Plan) excuseWholeReads() {
	p.Errors = slices.DeleteFunc(p.Errors, func(e report.Error) bool {
		refused := errors.As(e.Cause, &wholeReadError{})
		if refused {
			p.Unchecked = append(p.Unchecked, e.Message)
		}
		return refused
	})
}

func (r restricted) List(ctx context.Context, q cluster.Query, visit func([]*policies.Object)) error {
	if err := r.check(q); err != nil {
		return err
	}
	return r.Reader.List(ctx, q, visit)
}

func (r restricted) Get(ctx context.Context, q cluster.Query, name string) (*policies.Object, error) {
	if err := r.check(q); err != nil {
		return nil, err
	}
	return r.Reader.Get(ctx, q, name)
}

// wholeKinds returns the kinds that a binding reads whole.
func wholeKinds(b *revision.Binding) (kinds []cluster.Kind) {
	for kind, q := range b.Related {
		if q.BeyondKeys() {
			kinds = append(kinds, kind)
		}
	}
	for _, t := range b.Targets {
		if t.BeyondKeys() {
			kinds = append(kinds, t.Kind)
		}
	}
	return kinds
}
