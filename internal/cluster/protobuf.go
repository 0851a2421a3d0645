package cluster

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/metadrift/metadrift/internal/kubeproto"
	"github.com/metadrift/metadrift/policies"
)

// protobufLister lists some fields of built-in kinds. That costs the server, and us, a small part of what JSON does.
type protobufLister struct {
	client *rest.RESTClient
	// needJSON has each Query, without its place, that protobuf has once failed to answer, so that no page is fetched twice again.
	needJSON sync.Map
}

func newProtobufLister(config *rest.Config, h *http.Client) (*protobufLister, error) {
	config = metadata.ConfigFor(config) // It can read an error in either format.
	config.GroupVersion = &schema.GroupVersion{}
	client, err := rest.RESTClientForConfigAndClient(config, h)
	return &protobufLister{client: client}, err
}

// page returns kubeproto.ErrNeedsJSON unless it has exactly what the same page has in JSON. It overwrites answer.
func (l *protobufLister) page(ctx context.Context, q Query, options metav1.ListOptions, answer *bytes.Buffer) (page, error) {
	anywhere := Query{Kind: q.Kind, Fields: q.Fields}
	example, err := scheme.Scheme.New(q.Kind.Resource.GroupVersion().WithKind(q.Kind.Name))
	if _, failed := l.needJSON.Load(anywhere); failed || err != nil {
		return page{}, kubeproto.ErrNeedsJSON
	}
	decoder := kubeproto.NewDecoder(example, q.Kept())
	if decoder == nil {
		return page{}, kubeproto.ErrNeedsJSON
	}
	if err := l.fetch(ctx, q, options, answer); err != nil {
		return page{}, err
	}
	items, meta, err := decoder.List(answer.Bytes())
	if errors.Is(err, kubeproto.ErrNeedsJSON) {
		l.needJSON.Store(anywhere, true)
	}
	objects := make([]*policies.Object, len(items))
	for i, item := range items {
		if objects[i] = FromMetadata(q.Kind, item.Meta); MayHaveBody(objects[i]) {
			objects[i].Body = item.Body
		}
	}
	return page{meta, objects, answer.Len()}, err
}

func (l *protobufLister) fetch(ctx context.Context, q Query, options metav1.ListOptions, answer *bytes.Buffer) error {
	root := "/apis"
	if q.Kind.Resource.Group == "" {
		root = "/api"
	}
	body, err := l.client.Get().AbsPath(root, q.Kind.APIVersion()).
		NamespaceIfScoped(q.namespace(), q.namespace() != "").Resource(q.Kind.Resource.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON).Stream(ctx)
	if err != nil {
		return err
	}
	defer body.Close()
	answer.Reset()
	_, err = answer.ReadFrom(body)
	return err
}
