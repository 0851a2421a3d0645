package plan

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/yamldoc"
	"github.com/metadrift/metadrift/policies"
)

// definition is what a plan compares of one policy. It is read from the canonical
// form, so that neither layout nor comments make a difference.
type definition struct {
	text       string
	exclusions []string // each as "field: value"
}

type exclude struct {
	Names      []string     `json:"names"`
	Namespaces []string     `json:"namespaces"`
	Selector   selectorText `json:"selector"`
}

// definitions returns those of a set, by name.
func definitions(set *policies.Set) (map[string]definition, error) {
	rendered, err := set.YAML()
	if err != nil {
		return nil, err
	}
	byName := map[string]definition{}
	for text := range yamldoc.Split(rendered) {
		var policy struct {
			Metadata struct{ Name string }
			Spec     struct{ Target struct{ Exclude exclude } }
		}
		if err := yaml.Unmarshal(text, &policy); err != nil {
			return nil, fmt.Errorf("comparing the policies: %w", err)
		}
		byName[policy.Metadata.Name] = definition{string(text), policy.Spec.Target.Exclude.entries()}
	}
	return byName, nil
}

func (e exclude) entries() []string {
	var out []string
	for _, name := range e.Names {
		out = append(out, "names: "+name)
	}
	for _, name := range e.Namespaces {
		out = append(out, "namespaces: "+name)
	}
	if e.Selector != "" {
		out = append(out, "selector: "+string(e.Selector))
	}
	return out
}

// selectorText is a selector in one spelling, whichever of the two forms it was written in.
type selectorText string

func (s *selectorText) UnmarshalJSON(data []byte) error {
	selector, err := parseSelector(data)
	if err == nil {
		*s = selectorText(selector.String())
	}
	return err
}

func parseSelector(data []byte) (labels.Selector, error) {
	var text string
	if json.Unmarshal(data, &text) == nil {
		return labels.Parse(text)
	}
	var match metav1.LabelSelector
	if err := json.Unmarshal(data, &match); err != nil {
		return nil, err
	}
	return metav1.LabelSelectorAsSelector(&match)
}
