package dump

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/types"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/fieldpath"
	"github.com/metadrift/metadrift/policies"
)

// dumpedObject has its Body put away unparsed, since most policies never read it.
type dumpedObject struct {
	metadata *policies.Object
	body     bodyAt
}

type objectsByName map[types.NamespacedName]dumpedObject

// inOrder returns the objects of a namespace, or of all for "", in the order of their bodies.
func (objects objectsByName) inOrder(namespace string) (sorted []dumpedObject) {
	for _, o := range objects {
		if namespace == "" || o.metadata.Namespace == namespace {
			sorted = append(sorted, o)
		}
	}
	slices.SortFunc(sorted, func(a, b dumpedObject) int { return cmp.Compare(a.body.block, b.body.block) })
	return sorted
}

// keep takes the Body from the JSON of the whole object.
func (b *bodies) keep(o *policies.Object, whole gjson.Result) (dumpedObject, error) {
	if !cluster.MayHaveBody(o) {
		return dumpedObject{metadata: o}, nil
	}
	parts := []string{"{"}
	for key, value := range whole.ForEach {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata"}, key.Str) {
			parts = append(parts, key.Raw, ":", value.Raw, ",")
		}
	}
	at, err := b.add(append(parts[:max(len(parts)-1, 1)], "}")...)
	return dumpedObject{o, at}, err
}

// whole returns an object with these fields of its Body, or with all for nil.
func (b *bodies) whole(o dumpedObject, kept fieldpath.Tree) (*policies.Object, error) {
	if o.body == (bodyAt{}) {
		return o.metadata, nil
	}
	text, err := b.get(o.body)
	if err != nil {
		return nil, err
	}
	body, err := parse(gjson.Parse(text), kept)
	if err != nil {
		return nil, err
	}
	whole := *o.metadata
	whole.Body, _ = body.(map[string]any)
	if kept == nil {
		whole.Body["apiVersion"], whole.Body["kind"] = whole.APIVersion, whole.Kind
	}
	return &whole, nil
}

// groupByNode leaves out the Pods that have ended.
func (b *bodies) groupByNode(pods objectsByName) (map[string]objectsByName, error) {
	groups, placement := map[string]objectsByName{}, fieldpath.NewTree([]string{"spec.nodeName", "status.phase"})
	for _, dumped := range pods.inOrder("") {
		pod, err := b.whole(dumped, placement)
		if err != nil {
			return nil, err
		}
		if phase, _ := cluster.FieldText(pod, "status.phase"); phase == "Succeeded" || phase == "Failed" {
			continue
		}
		node, _ := cluster.FieldText(pod, "spec.nodeName")
		if groups[node] == nil {
			groups[node] = objectsByName{}
		}
		groups[node][types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = dumped
	}
	return groups, nil
}
