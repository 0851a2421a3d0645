package reconcile

import (
	"reflect"
	"testing"

	"github.com/metadrift/metadrift/drift"
)

func TestFindingsAreSharedOnlyIfNothingButTheirObjectDiffers(t *testing.T) {
	var s sharedFindings
	plain := s.share([]drift.Finding{{}})
	for i := range reflect.TypeFor[drift.Finding]().NumField() {
		if !reflect.TypeFor[drift.Finding]().Field(i).IsExported() { // The next test has these.
			continue
		}
		var f drift.Finding
		switch field := reflect.ValueOf(&f).Elem().Field(i); {
		case field.Kind() == reflect.String:
			field.SetString("x")
		case field.Kind() == reflect.Pointer:
			field.Set(reflect.ValueOf(new("")))
		default:
			field.Set(reflect.ValueOf([]string{"x"}))
		}
		got := s.share([]drift.Finding{f})
		if namesObject := f.Namespace+f.Name != ""; namesObject != (&got[0] == &plain[0]) || !namesObject && !reflect.DeepEqual(got[0], f) {
			t.Errorf("%+v is kept as %+v", f, got)
		}
	}
}

func TestFindingsThatHideDifferentValuesAreNotShared(t *testing.T) {
	var shared sharedFindings
	for _, value := range []string{"a", "b", drift.Hidden} {
		if got := shared.share([]drift.Finding{drift.Finding{Want: &value}.Hide()}); *got[0].Value() != value {
			t.Errorf("%s would be written in the place of %s", *got[0].Value(), value)
		}
	}
}
