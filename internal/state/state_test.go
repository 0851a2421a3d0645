package state

import (
	"crypto/rand"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/cmstore"
)

// The fixture is what format 1 wrote. Every later release has to read it whole.
func TestFormat1(t *testing.T) {
	var m corev1.ConfigMap
	data, err := os.ReadFile("testdata/format-1.yaml")
	if err = errors.Join(err, yaml.Unmarshal(data, &m)); err != nil {
		t.Fatal(err)
	}
	s, err := decode(&m)
	if err != nil {
		t.Fatal(err)
	}
	policies, err := s.Revision.Policies()
	if err != nil || string(policies) != "kind: MetadataPolicy\n" || s.Kinds[0] != "Node" || s.LastSweep.Summary.Written != 1 || s.Pauses.String() != "everything and Node n1" {
		t.Fatalf("got %+v, %q, %v", s, policies, err)
	}
	var written corev1.ConfigMap
	err = s.encode(&written)
	again, decodeErr := decode(&written)
	if err = errors.Join(err, decodeErr); err != nil || !reflect.DeepEqual(again, s) {
		t.Fatalf("read again as %+v, %v", again, err)
	}
	written.Data[pausesKey] = m.Data[pausesKey] // The fixture's leave out the fields that are empty.
	if !reflect.DeepEqual(written.Data, m.Data) || !reflect.DeepEqual(written.BinaryData, m.BinaryData) {
		t.Fatalf("written again as %v", written.Data)
	}
}

func TestPausesThatCannotBeReadPauseEverything(t *testing.T) {
	s, err := decode(&corev1.ConfigMap{Data: map[string]string{cmstore.VersionKey: "1", pausesKey: "{"}})
	if err == nil || !s.Pauses.All {
		t.Fatalf("got %+v, %v", s, err)
	}
}

func TestPausesCountWhenTheRestIsCorrupt(t *testing.T) {
	s, err := decode(&corev1.ConfigMap{Data: map[string]string{cmstore.VersionKey: "1", kindsKey: "{", pausesKey: `{"policies":["p"]}`}})
	if err == nil || s.Pauses.String() != "policy p" {
		t.Fatalf("got %+v, %v", s, err)
	}
}

func TestPoliciesThatDoNotFitReplaceTheOldOnes(t *testing.T) {
	huge := make([]byte, 1<<20)
	_, _ = rand.Read(huge) // It never fails.
	revision, err := NewSaved("id", "source", huge)
	m := corev1.ConfigMap{Data: map[string]string{cmstore.VersionKey: "1"}, BinaryData: map[string][]byte{policiesKey: []byte("old")}}
	err = errors.Join(err, State{Revision: revision}.encode(&m))
	s, decodeErr := decode(&m)
	if err = errors.Join(err, decodeErr); err != nil || len(m.BinaryData) > 0 {
		t.Fatalf("%v, %v", err, m.BinaryData)
	}
	if _, err := s.Revision.Policies(); !errors.Is(err, ErrTooLarge) {
		t.Fatalf("got %v", err)
	}
}

func TestEachManagerHasANameOfItsOwn(t *testing.T) {
	seen := map[string]bool{}
	for _, manager := range []string{"metadrift", "team-a", "Team A", "team_a", "é", strings.Repeat("x", 128), strings.Repeat("x", 127)} {
		name := InstallName(manager)
		if seen[name] || len(validation.IsDNS1035Label(name)) > 0 || len(name) > 52 { // a CronJob's limit
			t.Errorf("%q gives %q", manager, name)
		}
		seen[name] = true
	}
}
