package ui

import (
	"io/fs"
	"reflect"
	"regexp"
	"testing"
)

// A template fails on a method, or on a field that is gone, only once it reaches that branch.
func TestTheTemplatesNameOnlyFields(t *testing.T) {
	fields, seen := map[string]bool{"Page": true, "Data": true}, map[reflect.Type]bool{}
	var collect func(reflect.Type)
	collect = func(of reflect.Type) {
		if seen[of] {
			return
		}
		seen[of] = true
		switch of.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			collect(of.Elem())
		case reflect.Struct:
			for f := range of.Fields() {
				if f.IsExported() || f.Anonymous {
					fields[f.Name] = true
					collect(f.Type)
				}
			}
		}
	}
	collect(reflect.TypeFor[struct {
		page
		overview
		findings
		policyList
		policy
		revisions
		writes
		objectView
		inventoryOf
		bar
	}]())
	names, _ := fs.Glob(files, "templates/*") // The pattern is valid.
	if len(names) == 0 {
		t.Fatal("there are no templates")
	}
	action, field := regexp.MustCompile(`{{[^/].*?}}`), regexp.MustCompile(`\.([A-Z]\w*)`)
	for _, name := range names {
		text, err := files.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, inside := range action.FindAllString(string(text), -1) {
			for _, m := range field.FindAllStringSubmatch(inside, -1) {
				if !fields[m[1]] {
					t.Errorf("%s: no view has a field %s, which %s names", name, m[1], inside)
				}
			}
		}
	}
}
