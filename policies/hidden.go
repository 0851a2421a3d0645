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

var errLastApplied = errors.New("the value of " + LastApplied.Name + " can hold a Secret's data, so it is not kept; " +
	"to test whether it is there, use in")

// holdsObject reports whether a key is one in which a tool keeps a copy of the object that carries it.
func holdsObject(k Key) bool {
	return k == LastApplied || k.Field == Annotations && slices.Contains(secretCopies, k.Name)
}

// Hides reports whether a key's value is never shown, copied or handed to an expression, because it can hold a Secret's data.
func (o *Object) Hides(k Key) bool { return k == LastApplied || o.Kind == "Secret" && holdsObject(k) }

// celAnnotations lets an expression see that a hidden annotation is there. To read it is an error, so that nothing is
// judged by a mask. With copying, last-applied is blank instead: it is never copied, and must not fail the whole map.
func (o *Object) celAnnotations(copying bool) any {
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
		switch {
		case k != LastApplied:
			visible[name] = types.WrapErr(wrapped{errHidden})
		case copying:
			visible[name] = ""
		default:
			visible[name] = types.WrapErr(wrapped{errLastApplied})
		}
	}
	if visible == nil {
		return o.Annotations
	}
	return visible
}
