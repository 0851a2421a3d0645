package metadrift

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

var update = flag.Bool("update", false, "add what is new to "+apiFile)

const apiFile = "testdata/api.txt"

// A line of the file is a promise to programs that use these packages: lines are added, and never changed or taken out.
func TestTheGoAPIOnlyGrows(t *testing.T) {
	data, err := os.ReadFile(apiFile)
	if err != nil {
		t.Fatal(err)
	}
	promised := strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
	exported := publicAPI(t)
	for _, line := range promised {
		if !slices.Contains(exported, line) {
			t.Errorf("this is gone or has changed, which breaks programs that use it: %s", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(apiFile, []byte(strings.Join(exported, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range exported {
		if !slices.Contains(promised, line) {
			t.Errorf("this is new; unexport it, or promise it with go test . -update: %s", line)
		}
	}
}

func publicAPI(t *testing.T) []string {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, ".", "./source", "./policies", "./drift", "./apply")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("loading the packages: %v", err)
	}
	var lines []string
	for _, p := range loaded {
		scope := p.Types.Scope()
		for _, name := range scope.Names() {
			if o := scope.Lookup(name); o.Exported() {
				lines = append(lines, describe(p.Name+"."+name, o)...)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func describe(name string, o types.Object) []string {
	switch o := o.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s %s = %s", name, spell(o.Type()), o.Val())}
	case *types.TypeName:
		return describeType(name, o.Type())
	}
	return []string{name + " " + spell(o.Type())}
}

func describeType(name string, t types.Type) []string {
	lines := []string{name + " " + spell(t.Underlying())}
	if s, ok := t.Underlying().(*types.Struct); ok {
		lines = []string{name + " struct"}
		for i := range s.NumFields() {
			if f := s.Field(i); f.Exported() {
				lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", name, f.Name(), spell(f.Type()), s.Tag(i))))
			}
		}
	}
	if named, ok := t.(*types.Named); ok {
		for m := range named.Methods() {
			if m.Exported() {
				lines = append(lines, fmt.Sprintf("%s.%s %s on %s", name, m.Name(), spell(m.Type()), spell(m.Signature().Recv().Type())))
			}
		}
	}
	return lines
}

// spell leaves out the names of a function's parameters and results, which no caller depends on.
func spell(t types.Type) string {
	unnamed := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(v.Pos(), nil, "", v.Type()))
		}
		return types.NewTuple(vars...)
	}
	if s, ok := t.(*types.Signature); ok {
		t = types.NewSignatureType(nil, nil, nil, unnamed(s.Params()), unnamed(s.Results()), s.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}
