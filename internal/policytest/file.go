// Package policytest runs the tests that users keep beside their policies. They need no cluster.
package policytest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/yamldoc"
	"github.com/metadrift/metadrift/policies"
)

const testKind = policies.Kind + "Test"

// document is the file format. A string takes a scalar as it was typed.
type document struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Metadata   metadata `yaml:"metadata"`
	Spec       spec     `yaml:"spec"`
}

type metadata struct {
	Name string `yaml:"name"`
}

type spec struct {
	Source         string            `yaml:"source"` // relative to the file; by default its folder
	Vars           map[string]string `yaml:"vars"`
	Prune          *bool             `yaml:"prune"`
	FieldManager   string            `yaml:"fieldManager"`
	Settings       yaml.Node         `yaml:"settings"`       // a MetadataSettings' spec
	EarlierObjects []yaml.Node       `yaml:"earlierObjects"` // as an earlier sync saw them, for preserve
	Objects        []yaml.Node       `yaml:"objects"`
	Expect         []expectation     `yaml:"expect"`
}

// expectation is an object after a sync. What is left out is not checked.
type expectation struct {
	Object      string             `yaml:"object"` // Kind/name or Kind/namespace/name
	Labels      *map[string]string `yaml:"labels,omitempty"`
	Annotations *map[string]string `yaml:"annotations,omitempty"`
	Taints      *map[string]string `yaml:"taints,omitempty"` // by KEY:EFFECT
	Findings    *[]string          `yaml:"findings,omitempty"`
	Blocked     *[]string          `yaml:"blocked,omitempty"` // as "label app"
	Impacts     *[]string          `yaml:"impacts,omitempty"` // as "Service/shop/web stops matching"

	// unknown says why keys could not be evaluated, for when a test fails.
	unknown *[]string
	// hides reports whether a failure must not show a key's value.
	hides func(policies.Key) bool
}

type test struct {
	document
	file string
	node *yaml.Node // with its comments
}

type file struct {
	name      string
	documents []*yaml.Node
	tests     []*test
}

// find reads the files with tests in them, at or below path.
func find(path string) (files []*file, err error) {
	err = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != path && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || !entry.Type().IsRegular() || !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		f, err := readFile(name)
		if f != nil && len(f.tests) > 0 {
			files = append(files, f)
		}
		return err
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no %s; metadrift init writes an example", path, testKind)
	}
	return files, err
}

func readFile(name string) (*file, error) {
	data, err := os.ReadFile(name)
	if err != nil || !bytes.Contains(bytes.ReplaceAll(data, []byte{0}, nil), []byte(testKind)) {
		return nil, err
	}
	// This holds the file to the limits, and words its syntax errors.
	_, err = new(yamldoc.Parser).Parse(data)
	if fault := (*yamldoc.Error)(nil); errors.As(err, &fault) {
		return nil, fmt.Errorf("%s:%d: %s", name, fault.Line, fault.Message)
	}
	if data, err = yamldoc.Text(data); err != nil {
		return nil, err
	}
	f := &file{name: name}
	nodes := yaml.NewDecoder(bytes.NewReader(data))
	strict := yaml.NewDecoder(bytes.NewReader(data))
	for strict.KnownFields(true); ; {
		t := &test{file: name, node: &yaml.Node{}}
		if err := nodes.Decode(t.node); errors.Is(err, io.EOF) {
			return f, nil
		} else if err != nil {
			return nil, syntaxError(name, 1, err, data)
		}
		f.documents = append(f.documents, t.node)
		err := strict.Decode(&t.document)
		var fields *yaml.TypeError
		switch {
		case yamldoc.Scalar(t.node.Content[0], "kind") != testKind:
		case errors.As(err, &fields):
			return nil, explain(name, fields)
		case err != nil:
			return nil, syntaxError(name, t.node.Content[0].Line, err, nil)
		case t.APIVersion != policies.APIVersion || len(t.Spec.Objects) == 0:
			return nil, fmt.Errorf("%s:%d: a test needs apiVersion: %s, and objects under spec",
				name, t.node.Content[0].Line, policies.APIVersion)
		default:
			for _, n := range slices.Concat(t.Spec.EarlierObjects, t.Spec.Objects) {
				if _, err := t.objectJSON(&n); err != nil {
					return nil, err
				}
			}
			f.tests = append(f.tests, t)
		}
	}
}

// syntaxError words a YAML library's error about a text that starts on a line of a file.
func syntaxError(name string, line int, err error, text []byte) error {
	d := yamldoc.Diagnose(err, text)
	return fmt.Errorf("%s:%d: %s; %s", name, line+d.Line-1, d.Cause, d.Fix)
}

// objectJSON words its errors itself: a decoder's would quote the object, which may be a copy of a real Secret.
func (t *test) objectJSON(n *yaml.Node) ([]byte, error) {
	var object map[string]any
	var typed struct {
		Metadata struct{ Labels, Annotations map[string]string }
	}
	err := cmp.Or(n.Decode(&object), n.Decode(&typed))
	if metadata, ok := object["metadata"].(map[string]any); ok {
		metadata["labels"] = typed.Metadata.Labels // These are taken as typed, so any scalar will do.
		metadata["annotations"] = typed.Metadata.Annotations
	}
	var node struct {
		Spec struct{ Taints []map[string]string }
	}
	if spec, ok := object["spec"].(map[string]any); ok && n.Decode(&node) == nil && object["kind"] == "Node" && node.Spec.Taints != nil {
		spec["taints"] = node.Spec.Taints // And so are these.
	}
	data, notJSON := json.Marshal(object)
	_, misshapen := errors.AsType[*yaml.TypeError](err)
	switch repeated := yamldoc.Duplicates(n, yamldoc.MaxDepth); {
	case err != nil && len(repeated) > 0:
		return nil, fmt.Errorf("%s:%d: %s", t.file, repeated[0].Line, repeated[0].Message)
	case misshapen:
		return nil, fmt.Errorf("%s:%d: an object and its metadata must be maps, and its labels and annotations maps of text; "+
			"check the indentation and dashes", t.file, n.Line)
	case err != nil:
		return nil, syntaxError(t.file, n.Line, err, nil)
	case notJSON != nil:
		return nil, fmt.Errorf("%s:%d: the object has a key that is not text, or a number that JSON lacks; put it in quotes", t.file, n.Line)
	}
	return data, nil
}

// setExpect replaces a test's expectations, and leaves the rest of its text.
func (t *test) setExpect(expect []expectation) error {
	s := yamldoc.Get(t.node.Content[0], "spec")
	if yamldoc.Get(s, "expect") == nil {
		s.Content = append(s.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "expect"}, &yaml.Node{})
	}
	return yamldoc.Get(s, "expect").Encode(expect)
}

func (f *file) write() error {
	data, err := yamldoc.Encode(f.documents...)
	if err != nil {
		return err
	}
	return os.WriteFile(f.name, data, 0o600) // It exists, and keeps its mode.
}
