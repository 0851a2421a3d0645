package source_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/policies"
	"github.com/metadrift/metadrift/source"
)

type files = map[string]string

// policy has its labels from line 9 on.
func policy(name string, labels ...string) string {
	return fmt.Sprintf("apiVersion: metadrift.dev/v1\nkind: MetadataPolicy\nmetadata:\n  name: %s\nspec:\n  target:\n    kinds: [Pod]\n  labels:\n    %s\n",
		name, strings.Join(labels, "\n    "))
}

func compile(s *source.Source) (*source.Revision, *policies.Set, error) {
	revision, err := s.Load(context.Background())
	if err != nil {
		return nil, nil, err
	}
	var documents []policies.Document
	for _, d := range revision.Documents {
		documents = append(documents, policies.Document(d))
	}
	set, err := policies.Load(documents...)
	return revision, set, err
}

// outcome is the names of the policies that load, or the error.
func outcome(s *source.Source) string {
	_, set, err := compile(s)
	if err != nil {
		return "error: " + err.Error()
	}
	var names []string
	for _, p := range set.Policies() {
		names = append(names, p.Name())
	}
	return strings.Join(names, " ")
}

func open(t testing.TB, location string, opts source.Options) *source.Source {
	t.Helper()
	s, err := source.New(location, opts)
	sandbox.Must(t, err)
	return s
}

// folder writes the files, and makes their folder the current one.
func folder(t *testing.T, content files) {
	t.Helper()
	t.Chdir(sandbox.WriteFiles(t, t.TempDir(), content))
}

// expect compares an outcome; an expected error need only hold the text after "error: ".
func expect(t testing.TB, got, want string) {
	t.Helper()
	if part, isError := strings.CutPrefix(want, "error: "); got != want && (!isError || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
		t.Errorf("got  %.700s\nwant %s", got, want)
	}
}
