// Package kubeproto reads some fields of Kubernetes' own kinds from protobuf, as the server would have sent them in JSON.
// It steps over all other fields.
//
// Protobuf has numbers in place of names, and the server may be older or newer than the Go types that explain them.
// So wherever the bytes leave any doubt about the JSON, the answer is ErrNeedsJSON, and never a guess.
package kubeproto

import (
	"bytes"
	"errors"
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/metadrift/metadrift/internal/fieldpath"
)

// ErrNeedsJSON means that only the server's JSON can tell what the fields hold.
var ErrNeedsJSON = errors.New("the fields cannot be read from protobuf")

// These are the same for every kind.
const (
	envelopePrefix                  = "k8s\x00"
	contentNumber  protowire.Number = 2 // in the envelope
	metadataNumber protowire.Number = 1 // in a list, and in an object
	itemsNumber    protowire.Number = 2
)

// Decoder reads lists of one kind. It is safe for concurrent use.
type Decoder struct {
	body *message
	kept fieldpath.Tree
}

// NewDecoder returns one for these fields of the example's kind, which are outside its metadata.
// It returns nil for whole objects, and if the Go type lacks one of the fields, which a newer server may have.
func NewDecoder(example runtime.Object, kept fieldpath.Tree) *Decoder {
	body := describe(reflect.TypeOf(example).Elem(), kept, map[reflect.Type]*message{})
	if kept == nil || !body.complete {
		return nil
	}
	return &Decoder{body, kept}
}

// Item is one object of a list.
type Item struct {
	Meta metav1.ObjectMeta
	Body map[string]any
}

// List reads the server's answer to a list request. What it returns shares no memory with that.
func (d *Decoder) List(answer []byte) (items []Item, meta metav1.ListMeta, err error) {
	envelope, isProtobuf := bytes.CutPrefix(answer, []byte(envelopePrefix))
	if !isProtobuf {
		return nil, meta, ErrNeedsJSON
	}
	list, err := find(envelope, contentNumber)
	if err != nil {
		return nil, meta, err
	}
	err = walk(list, func(v wireValue) error {
		switch v.number {
		case metadataNumber:
			return meta.Unmarshal(v.bytes)
		case itemsNumber:
			item, err := d.item(v.bytes)
			items = append(items, item)
			return err
		}
		return nil
	})
	return items, meta, err
}

func (d *Decoder) item(data []byte) (item Item, err error) {
	meta, err := find(data, metadataNumber)
	if err != nil {
		return item, err
	}
	body := map[string]any{}
	if err := d.body.decode(data, body); err != nil {
		return item, err
	}
	item.Body = d.kept.Keep(body) // Of a map, all keys were read.
	return item, item.Meta.Unmarshal(meta)
}
