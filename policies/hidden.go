package policies

import (
	"errors"
	"slices"

	"cel.dev/cel-go/common/types"
)

// secretCopies are where other tools keep a copy of a Secret's data.
var secretCopies = []string{
	"kapp.k14s.io/original", "objectset.rio.cattle.io/applied", "banzaicloud.com/last-applied", "openshift.io/token-secret.value",
}

var errHidden = errors.New("this annotation holds a Secret's data, so its value is never read or written; leave it out")

// holdsObject reports whether a key is one in which a tool keeps a copy of the object that carries it.
func holdsObject(k Key) bool {
	return k == LastApplied || k.Field == Annotations && slices.Contains(secretCopies, k.Name)
}

// Hides reports whether a key's value is never shown, copied or handed to an expression, because it can hold a Secret's data.
func (o *Object) Hides(k Key) bool { return k == LastApplied || o.Kind == "Secret" && holdsObject(k) }

// celAnnotations lets an expression see that a hidden annotation is there. last-applied is blank, and
// to read any other is an error, so that its mask cannot be written anywhere as a value.
func (o *Object) celAnnotations() any {
	var visible map[string]any
	for name := range o.Annotations {
		k := Key{Annotations, name}
		if !o.Hides(k) {
			continue
		}
		if visible == nil {
			visible = make(map[string]any, len(o.Annotations))
			for name, value := range o.Annotations {
				visible[name] = value
			}
		}
		visible[name] = types.WrapErr(wrapped{errHidden})
		if k == LastApplied {
			visible[name] = ""
		}
	}
	if visible == nil {
		return o.Annotations
	}
	return visible
}
