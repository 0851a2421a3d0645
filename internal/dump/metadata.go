package dump

import (
	"cmp"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// maxFieldSets is how many a metadataReader remembers.
const maxFieldSets = 1024

// metadataReader lets objects share the field sets of their managedFields, which are most of a dump and are often the same.
type metadataReader struct {
	options   jsonv2.Options
	fieldSets map[string][]byte // sorted, by how they were written
}

func newMetadataReader() *metadataReader {
	r := &metadataReader{fieldSets: map[string][]byte{}}
	r.options = jsonv2.WithUnmarshalers(jsonv2.UnmarshalFunc(r.readFieldSet))
	return r
}

func (r *metadataReader) readFieldSet(data []byte, into *metav1.FieldsV1) (err error) {
	sorted, known := r.fieldSets[string(data)]
	if !known {
		sorted, err = jsontext.AppendFormat(nil, data, jsontext.ReorderRawObjects(true), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))
		if err != nil {
			return err
		}
		if len(r.fieldSets) == maxFieldSets {
			clear(r.fieldSets)
		}
		r.fieldSets[string(data)] = sorted
	}
	into.Raw = sorted //nolint:staticcheck // SetRawBytes would make a copy.
	return nil
}

// read returns the name even of metadata that is malformed. It is the generateName if there is no other, as for a chart's hook.
func (r *metadataReader) read(value gjson.Result) (meta metav1.ObjectMeta, wellFormed bool) {
	data := []byte(cmp.Or(value.Raw, "null"))
	if jsonv2.Unmarshal(data, &meta, r.options) == nil {
		meta.Name = cmp.Or(meta.Name, meta.GenerateName)
		return meta, true
	}
	// Kubernetes' own converter is slower, but takes more, such as a repeated key.
	var fields any
	if json.Unmarshal(data, &fields) != nil {
		return metav1.ObjectMeta{}, false
	}
	u := unstructured.Unstructured{Object: map[string]any{"metadata": fields}}
	if u.GetName() == "" && u.GetGenerateName() != "" {
		u.SetName(u.GetGenerateName())
	}
	var partial metav1.PartialObjectMetadata
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &partial)
	partial.Name = u.GetName()
	return partial.ObjectMeta, err == nil
}
