package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/metadrift/metadrift/policies"
)

// Dump is objects from a file, which stand in for a cluster.
type Dump struct {
	name    string
	kinds   map[schema.GroupKind]Kind
	objects map[schema.GroupKind]map[[2]string]*policies.Object
	owned   bool // some object has managedFields
}

// NewDump returns an empty dump, which errors call by this name.
func NewDump(name string) *Dump {
	return &Dump{name: name, kinds: map[schema.GroupKind]Kind{}, objects: map[schema.GroupKind]map[[2]string]*policies.Object{}}
}

// ReadDump reads what kubectl get -o yaml or -o json printed. The file "-" is stdin.
func ReadDump(files []string, stdin io.Reader) (*Dump, error) {
	d := NewDump("the dump " + strings.Join(files, ", "))
	for _, file := range files {
		if err := d.readFile(file, stdin); err != nil {
			return nil, fmt.Errorf("--objects %s: %w", file, err)
		}
	}
	return d, nil
}

func (d *Dump) readFile(file string, r io.Reader) error {
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return errors.Unwrap(err)
		}
		defer f.Close()
		r = f
	}
	// PowerShell's > writes UTF-16.
	decoder := yaml.NewYAMLOrJSONDecoder(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), 4096)
	for n := 1; ; n++ {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			// The parser's message can quote the text, which may be a Secret's.
			return fmt.Errorf("document %d is not YAML or JSON; give the output of kubectl get -o yaml --show-managed-fields", n)
		}
		if len(document.Raw) > 0 {
			if err := d.Add(document.Raw); err != nil {
				return fmt.Errorf("document %d: %w", n, err)
			}
		}
	}
}

// Add takes an object or a list, as JSON.
func (d *Dump) Add(data []byte) error {
	var content map[string]any
	if json.Unmarshal(data, &content) != nil {
		return errors.New("it is not an object; give the output of kubectl get -o yaml --show-managed-fields")
	}
	return d.add(&unstructured.Unstructured{Object: content})
}

func (d *Dump) add(u *unstructured.Unstructured) error {
	if strings.HasSuffix(u.GetKind(), "List") && u.GetName() == "" {
		items, _ := u.Object["items"].([]any)
		for i, item := range items {
			content, _ := item.(map[string]any)
			if err := d.add(&unstructured.Unstructured{Object: content}); err != nil {
				return fmt.Errorf("item %d: %w", i+1, err)
			}
		}
		return nil
	}
	gvk, name := u.GroupVersionKind(), u.GetName()
	if gvk.Version == "" || gvk.Kind == "" || name == "" {
		return errors.New("it lacks apiVersion, kind or metadata.name; add what is missing")
	}
	o, err := FromUnstructured(u)
	if err != nil {
		return fmt.Errorf("%s %q: its metadata is malformed; check that every label and annotation is a quoted string", gvk.Kind, name)
	}
	d.AddKind(gvk, o.Namespace != "")
	d.objects[gvk.GroupKind()][[2]string{o.Namespace, o.Name}] = o
	d.owned = d.owned || len(o.ManagedFields) > 0
	return nil
}

// AddKind makes a kind known even if it has no objects.
func (d *Dump) AddKind(gvk schema.GroupVersionKind, namespaced bool) {
	if id := gvk.GroupKind(); d.objects[id] == nil {
		resource, _ := meta.UnsafeGuessKindToResource(gvk)
		d.kinds[id] = Kind{resource, gvk.Kind, namespaced}
		d.objects[id] = map[[2]string]*policies.Object{}
	}
}

// Catalog has only the kinds in the dump: one that is missing was not read, and must not pass for empty.
func (d *Dump) Catalog() *Catalog {
	c := &Catalog{dump: d.name}
	known := BuiltinCatalog().entries
	for _, kind := range d.kinds {
		e := entry{kind, []string{strings.ToLower(kind.Name), kind.Resource.Resource}, []string{"list"}}
		if i := slices.IndexFunc(known, func(e entry) bool { return e.ID() == kind.ID() }); i >= 0 {
			e.aliases = known[i].aliases
		}
		c.entries = append(c.entries, e)
	}
	return c
}

// Warnings says if ownership cannot be told from the dump.
func (d *Dump) Warnings() []string {
	if d.owned {
		return nil
	}
	return []string{d.name + " has no managedFields, so ownership is unknown: our own keys look like conflicts, and no orphan shows; " +
		"make it with --show-managed-fields"}
}

// List calls visit with the objects.
func (d *Dump) List(_ context.Context, q Query, visit func([]*policies.Object)) error {
	visit(slices.DeleteFunc(slices.Collect(maps.Values(d.objects[q.Kind.ID()])), func(o *policies.Object) bool {
		return q.namespace() != "" && o.Namespace != q.namespace()
	}))
	return nil
}

// Get returns an object, or nil.
func (d *Dump) Get(_ context.Context, q Query, name string) (*policies.Object, error) {
	return d.objects[q.Kind.ID()][[2]string{q.namespace(), name}], nil
}
