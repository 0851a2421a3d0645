package policies

import (
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/yamldoc"
)

// The apiVersion and kind of a policy document.
const (
	APIVersion = "metadrift.dev/v1"
	Kind       = "MetadataPolicy"
)

// These types are the file format. The decoder, Set.YAML and the JSON Schema all follow from them.

type document struct {
	APIVersion text     `yaml:"apiVersion"`
	Kind       text     `yaml:"kind"`
	Metadata   metadata `yaml:"metadata"`
	Spec       spec     `yaml:"spec"`
}

type metadata struct {
	Name        text    `yaml:"name" doc:"Unique in the source."`
	Namespace   ignored `yaml:"namespace,omitempty" doc:"Has no effect; see spec.target.namespaces."`
	Labels      ignored `yaml:"labels,omitempty" doc:"The policy's own labels, for kustomize to select on; see spec.labels."`
	Annotations ignored `yaml:"annotations,omitempty" doc:"The policy's own annotations; see spec.annotations."`
}

type spec struct {
	Target       targetSpec   `yaml:"target" doc:"The objects that the policy applies to. All given conditions must hold."`
	Labels       values       `yaml:"labels,omitempty" doc:"Labels to set: text, or {expr: CEL}."`
	Annotations  values       `yaml:"annotations,omitempty" doc:"Annotations to set: text, or {expr: CEL}."`
	Taints       values       `yaml:"taints,omitempty" doc:"Taints to set on a Node, each as \"KEY:EFFECT\": value. The value is text, which may be empty, or {expr: CEL}."`
	Copy         copySpec     `yaml:"copy,omitempty" doc:"Keys to take from another object."`
	Remove       removeSpec   `yaml:"remove,omitempty" doc:"Keys that must be absent, whoever set them."`
	Require      keysSpec     `yaml:"require,omitempty" doc:"Keys that must exist with any value. Only reported."`
	Preserve     preserveSpec `yaml:"preserve,omitempty" doc:"Keys whose values are not in Git. The ledger remembers them, and a lost one is put back."`
	Mode         text         `yaml:"mode,omitempty" doc:"audit reports, fill sets missing keys, restore (the default) also updates metadrift's own values, and enforce overwrites any value."`
	TakeOverFrom list         `yaml:"takeOverFrom,omitempty" doc:"Globs. In restore mode, metadrift may overwrite a value that only these field managers own."`
	HandOverTo   list         `yaml:"handOverTo,omitempty" doc:"Globs. Once one of these managers owns a key too, metadrift stops owning it."`
	Own          *bool        `yaml:"own,omitempty" doc:"With false, in fill mode, metadrift does not own a key that it fills in, so it is never pruned."`
	AllowImpact  list         `yaml:"allowImpact,omitempty" doc:"Globs on Kind/namespace/name or Kind/name. These may stop matching an object because of this policy."`
	Record       *bool        `yaml:"record,omitempty" doc:"With false, the values of this policy's keys are hidden in every output and kept out of the ledger, so they cannot be put back."`
	Lock         text         `yaml:"lock,omitempty" doc:"warn or deny. metadrift locks prints admission policies that do that when anyone else removes one of the keys."`
	Adopt        bool         `yaml:"adopt,omitempty" doc:"Also co-own keys that are already right."`
	Priority     int32        `yaml:"priority,omitempty" doc:"The highest wins a key that several policies name."`
	Suspend      bool         `yaml:"suspend,omitempty" doc:"Neither write nor prune this policy's keys."`
	SuspendWhen  text         `yaml:"suspendWhen,omitempty" doc:"A CEL condition. The policy is suspended for each object that meets it."`
}

type targetSpec struct {
	Kinds             list         `yaml:"kinds" doc:"As kubectl takes them: Node, deploy, Machine.cluster.x-k8s.io. Also a category such as all, or *.example.com."`
	Names             list         `yaml:"names,omitempty" doc:"Globs."`
	Namespaces        list         `yaml:"namespaces,omitempty" doc:"Globs. On a Namespace they test its own name."`
	Selector          selectorSpec `yaml:"selector,omitempty" doc:"On the object's labels."`
	NamespaceSelector selectorSpec `yaml:"namespaceSelector,omitempty" doc:"On the labels of the object's Namespace."`
	Exclude           excludeSpec  `yaml:"exclude,omitempty" doc:"Any one of these excludes an object."`
	When              text         `yaml:"when,omitempty" doc:"A CEL condition."`
	Percent           *int32       `yaml:"percent,omitempty" doc:"Only this share of the objects, chosen by their names. Raising it only adds objects."`
	Optional          bool         `yaml:"optional,omitempty" doc:"A kind that the cluster lacks is not an error."`
}

type excludeSpec struct {
	Names      list         `yaml:"names,omitempty" doc:"Globs."`
	Namespaces list         `yaml:"namespaces,omitempty" doc:"Globs."`
	Selector   selectorSpec `yaml:"selector,omitempty" doc:"On the object's labels."`
}

type copySpec struct {
	From        text `yaml:"from" doc:"CEL that gives something with labels and annotations, such as namespaceObject.metadata."`
	Labels      list `yaml:"labels,omitempty" doc:"Globs."`
	Annotations list `yaml:"annotations,omitempty" doc:"Globs."`
	Exclude     list `yaml:"exclude,omitempty" doc:"Globs of keys to leave out."`
	Prune       bool `yaml:"prune,omitempty" doc:"A key that leaves the other object is orphaned here."`
}

type preserveSpec struct {
	Labels          list  `yaml:"labels,omitempty" doc:"Globs."`
	Annotations     list  `yaml:"annotations,omitempty" doc:"Globs."`
	Taints          list  `yaml:"taints,omitempty" doc:"Globs of KEY or KEY:EFFECT. A glob spares the taints that Kubernetes, a cloud or an autoscaler sets."`
	Exclude         list  `yaml:"exclude,omitempty" doc:"Globs of keys to leave out."`
	ExcludeManagers list  `yaml:"excludeManagers,omitempty" doc:"Globs. A key that only these field managers own is left out."`
	Identity        value `yaml:"identity,omitempty" doc:"What makes a new object the same as an old one: uid (the default), name, or {expr: CEL}."`
	Removals        text  `yaml:"removals,omitempty" doc:"restore (the default) puts back a key that someone removes. accept lets it go, and only gives a new object what the old one had."`
	For             text  `yaml:"for,omitempty" doc:"How long the values of an object that is gone are kept. 168h by default."`
}

type removeSpec struct {
	Labels      list `yaml:"labels,omitempty" doc:"Keys or globs. A glob spares the keys that a policy names, and those that Kubernetes sets."`
	Annotations list `yaml:"annotations,omitempty" doc:"Keys or globs. A glob spares the keys that a policy names, and those that Kubernetes sets."`
	Taints      list `yaml:"taints,omitempty" doc:"KEY or KEY:EFFECT, or globs of them. A glob spares the taints that Kubernetes, a cloud or an autoscaler sets."`
}

type keysSpec struct {
	Labels      list `yaml:"labels,omitempty" doc:"Exact keys."`
	Annotations list `yaml:"annotations,omitempty" doc:"Exact keys."`
	Taints      list `yaml:"taints,omitempty" doc:"KEY:EFFECT, or KEY for any effect."`
}

type matchSpec struct {
	MatchLabels      literals          `yaml:"matchLabels,omitempty" doc:"Labels that must have these values."`
	MatchExpressions []requirementSpec `yaml:"matchExpressions,omitempty" doc:"Requirements that must all hold."`
}

type requirementSpec struct {
	Key      text `yaml:"key" doc:"A label."`
	Operator text `yaml:"operator" doc:"In and NotIn take values; Exists and DoesNotExist take none."`
	Values   list `yaml:"values,omitempty" doc:"For In and NotIn."`
}

type exprSpec struct {
	Expr text `yaml:"expr" doc:"CEL that gives a string, or null or an empty optional for no opinion."`
}

// text is a scalar as it was typed. Line is 0 if the field was not given.
type text struct {
	Value string
	Line  int
}

// list also accepts one scalar.
type list []text

// ignored accepts anything.
type ignored struct{}

// selectorSpec is kubectl's string or the map form.
type selectorSpec struct {
	Text  text
	Match matchSpec
}

// value is a literal or an expression.
type value struct {
	Literal text
	Expr    exprSpec
	KeyLine int
}

type (
	values   map[string]value
	literals map[string]text
)

var plainWord = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9./_-]*$`)

func (t text) IsZero() bool { return t.Value == "" }

func (t text) MarshalYAML() (any, error) {
	if plainWord.MatchString(t.Value) {
		return t.Value, nil // The encoder quotes those that look like booleans or null.
	}
	return yamldoc.String(t.Value), nil
}

func (l list) strings() []string {
	out := make([]string, len(l))
	for i, t := range l {
		out[i] = t.Value
	}
	return out
}

func (l list) MarshalYAML() (any, error) {
	n := &yaml.Node{}
	err := n.Encode([]text(l))
	n.Style = yaml.FlowStyle
	return n, err
}

func (s selectorSpec) MarshalYAML() (any, error) {
	if s.Text.Value != "" {
		return s.Text, nil
	}
	return s.Match, nil
}

func (v value) MarshalYAML() (any, error) {
	if v.Expr.Expr.Line != 0 {
		return v.Expr, nil
	}
	return v.Literal, nil
}
