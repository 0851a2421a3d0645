package policytest

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

var (
	typeError    = regexp.MustCompile(`^line (\d+): (.*)$`)
	unknownField = regexp.MustCompile(`^field (\S+) not found in type (\S+)`)
	wrongShape   = regexp.MustCompile(`^cannot unmarshal .* into (\[\]|string$|bool$)?`)

	// These are keyed by what the patterns above capture.
	fieldsOf = map[string][]string{
		"policytest.document":    fieldNames[document](),
		"policytest.metadata":    fieldNames[metadata](),
		"policytest.spec":        fieldNames[spec](),
		"policytest.expectation": fieldNames[expectation](),
	}
	shapes = map[string]string{"[]": "a list", "string": "text", "bool": "true or false", "": "a map"}
)

func fieldNames[T any]() []string { return yamldoc.FieldNames(reflect.TypeFor[T]()) }

// explain words each of the YAML library's complaints as a policy's problems are worded.
func explain(name string, err *yaml.TypeError) error {
	var problems []error
	for _, complaint := range err.Errors {
		place, message := name, complaint
		if m := typeError.FindStringSubmatch(complaint); m != nil {
			place, message = name+":"+m[1], m[2]
		}
		if m := unknownField.FindStringSubmatch(message); m != nil {
			message = fmt.Sprintf("unknown field %q; %s", m[1], hint.Choose(m[1], fieldsOf[m[2]]))
		} else if m := wrongShape.FindStringSubmatch(message); m != nil {
			message = "this must be " + shapes[m[1]] + "; check its indentation and dashes"
		}
		problems = append(problems, fmt.Errorf("%s: %s", place, message))
	}
	return errors.Join(problems...)
}
