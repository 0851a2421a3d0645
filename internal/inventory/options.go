package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/metadrift/metadrift/policies"
)

// Options say what to count. The zero value counts the default kinds by namespace.
type Options struct {
	// Kinds are as a policy names them, categories too. Without any: Namespaces, Nodes, workloads, Services and volume claims.
	Kinds    []string
	AllKinds bool
	// Require has the keys that an object needs to be covered: a label's name, or annotation:NAME.
	Require []string
	// By is namespace (the default), kind or label:KEY.
	By string
	// AllKeys includes system and tracking keys.
	AllKeys bool
	// Suggest asks for the policies that would close the gap.
	Suggest bool
}

const (
	byNamespace      = "namespace"
	byKind           = "kind"
	labelPrefix      = "label:"
	annotationPrefix = "annotation:"
)

// Check returns what is wrong with the options, in the words of the command's flags.
func (o Options) Check() error {
	var errs []error
	if o.AllKinds && len(o.Kinds) > 0 {
		errs = append(errs, errors.New("kinds are named and --all-kinds is given; keep one of the two"))
	}
	if slices.ContainsFunc(o.Kinds, func(name string) bool { return strings.TrimSpace(name) == "" }) {
		errs = append(errs, errors.New("one of the kinds is empty; write them as for kubectl, such as deploy,svc"))
	}
	if o.Suggest && len(o.Require) == 0 {
		errs = append(errs, errors.New("--suggest needs to know which keys objects must have; add, for example, --require team"))
	}
	for _, text := range o.Require {
		if !isValid(parseKey(text)) {
			errs = append(errs, fmt.Errorf("--require: %.200q is not a key; give one such as team, example.com/team or annotation:contact, with no value", text))
		}
	}
	if label, isLabel := o.byLabel(); !isValid(label) && (isLabel || o.by() != byNamespace && o.by() != byKind) {
		errs = append(errs, fmt.Errorf("--by: cannot group by %.200q; use namespace, kind or label:KEY, such as label:team", o.By))
	}
	return errors.Join(errs...)
}

func (o Options) by() string { return cmp.Or(o.By, byNamespace) }

func (o Options) byLabel() (policies.Key, bool) {
	if name, ok := strings.CutPrefix(o.By, labelPrefix); ok {
		return policies.Key{Field: policies.Labels, Name: name}, true
	}
	return policies.Key{}, false
}

func (o Options) required() (keys []policies.Key) {
	for _, text := range o.Require {
		if k := parseKey(text); !slices.Contains(keys, k) {
			keys = append(keys, k)
		}
	}
	return keys
}

func parseKey(text string) policies.Key {
	if name, ok := strings.CutPrefix(text, annotationPrefix); ok {
		return policies.Key{Field: policies.Annotations, Name: name}
	}
	return policies.Key{Field: policies.Labels, Name: strings.TrimPrefix(text, labelPrefix)}
}

// keyText is a key as --require takes it.
func keyText(k policies.Key) string {
	if k.Field == policies.Annotations {
		return annotationPrefix + k.Name
	}
	return k.Name
}

// isValid reports whether the server would accept a key. A dump's objects may have others.
func isValid(k policies.Key) bool {
	if k.Field == policies.Annotations {
		k.Name = strings.ToLower(k.Name) // as the server does
	}
	return len(validation.IsQualifiedName(k.Name)) == 0
}
