package inspect

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/metadrift/metadrift/internal/cluster"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/policies"
)

// Capture turns live keys into policies.
type Capture struct {
	Keys     []string // globs
	Managers []string // globs; if any are given, only keys that one of them owns
	Selector labels.Selector
	Adopt    bool
}

// Check validates the globs.
func (c Capture) Check() error {
	if len(c.Keys) == 0 {
		return errors.New(`--keys is missing; give globs such as --keys "team,node-role.kubernetes.io/*", or "*" for all`)
	}
	for _, pattern := range c.Keys {
		if err := names.CheckKeyGlob(pattern); err != nil {
			return err
		}
	}
	for _, pattern := range c.Managers {
		if err := names.CheckGlob(pattern); err != nil {
			return err
		}
	}
	return nil
}

// captured is one set of values on one kind.
type captured struct {
	kind   cluster.Kind
	values string // as YAML
}

// Policies returns the policies as YAML, or nothing if any object could not be read.
func (c Capture) Policies(ctx context.Context, access cluster.Access, kinds []string, namespace string) (string, error) {
	client, catalog, err := access.Connect(ctx)
	if err != nil {
		return "", err
	}
	found := map[captured]map[string][]string{} // namespace -> names
	errs := objects{client, catalog, kinds, namespace, nil}.each(ctx, func(kind cluster.Kind, o *policies.Object) error {
		values, err := c.values(o)
		if key := (captured{kind, values}); values != "" && c.Selector.Matches(labels.Set(o.Labels)) {
			if found[key] == nil {
				found[key] = map[string][]string{}
			}
			found[key][o.Namespace] = append(found[key][o.Namespace], o.Name)
		}
		return err
	})
	var documents []string
	for key, byNamespace := range found {
		// A policy matches each of its names in each of its namespaces, so only those with the same names can share one.
		namespaces := map[string][]string{}
		for namespace, names := range byNamespace {
			namespaces[globList(names)] = append(namespaces[globList(names)], namespace)
		}
		for names, in := range namespaces {
			documents = append(documents, c.document(key, in, names))
		}
	}
	slices.Sort(documents)
	if len(errs) > 0 {
		return "", errors.Join(errs...)
	}
	text := strings.Join(documents, "---\n")
	var problems policies.Problems
	if _, err := policies.Load(policies.Document{Data: []byte(text)}); errors.As(err, &problems) {
		return "", fmt.Errorf("the %s would not load (%s); capture less at a time, with -n, -l or narrower --keys, into the files of one folder",
			hint.Count(len(documents), "captured document"), problems[0].Message)
	}
	return text, nil
}

func (c Capture) values(o *policies.Object) (string, error) {
	owned, err := owners(o)
	var b strings.Builder
	var field policies.Field
	for _, k := range keysOf(o) {
		chosen := k.Matches(c.Keys...) && (len(c.Managers) == 0 || slices.ContainsFunc(owned[k], c.namesManager))
		if !chosen || o.Hides(k) || k == policies.Ignore || setBySystem(o, k, owned[k]) {
			continue
		}
		if k.Field != field {
			field = k.Field
			fmt.Fprintf(&b, "  %s:\n", field)
		}
		fmt.Fprintf(&b, "    %q: %q\n", k.Name, o.Map(field)[k.Name]) // Each of Go's escapes is also one of YAML's.
	}
	return b.String(), err
}

func (c Capture) namesManager(owner Owner) bool { return names.Match(owner.Manager, c.Managers...) }

var (
	globSpecial = regexp.MustCompile(`[*?\[\\]`)
	notInAGlob  = regexp.MustCompile(`[,{!]|[^!-~]`)
)

func globList(names []string) string {
	var b strings.Builder
	for _, name := range slices.Sorted(slices.Values(names)) {
		b.WriteString("      - " + strconv.Quote(notInAGlob.ReplaceAllString(globSpecial.ReplaceAllString(name, `\$0`), "?")) + "\n")
	}
	return b.String()
}

// document's name does not depend on the objects' names, so that capturing again after one is added changes one line.
func (c Capture) document(key captured, namespaces []string, names string) string {
	target := ""
	if key.kind.Namespaced {
		target = "    namespaces:\n" + globList(namespaces)
	}
	name := fmt.Sprintf("captured-%s-%.6x", strings.ToLower(key.kind.Name), sha256.Sum256([]byte(key.kind.String()+key.values+target)))
	text := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s\n", policies.APIVersion, policies.Kind, name) +
		fmt.Sprintf("spec:\n  target:\n    kinds: [%s]\n%s    names:\n%s%s", key.kind, target, names, key.values)
	if c.Adopt {
		text += "  adopt: true\n"
	}
	return text
}
