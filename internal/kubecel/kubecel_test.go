package kubecel_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cel.dev/cel-go/cel"
	theircel "github.com/google/cel-go/cel"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/apiserver/pkg/cel/library"

	"github.com/metadrift/metadrift/internal/kubecel"
)

func environments(t *testing.T, ours cel.EnvOption, theirs ...theircel.EnvOption) (*cel.Env, *theircel.Env) {
	t.Helper()
	a, err := cel.NewEnv(cel.OptionalTypes(), ours)
	if err != nil {
		t.Fatal(err)
	}
	b, err := theircel.NewEnv(append(theirs, theircel.OptionalTypes(), library.URLs(), library.Regex(), library.Quantity(), library.IP(), library.CIDR())...)
	if err != nil {
		t.Fatal(err)
	}
	return a, b
}

func newest(t *testing.T) (*cel.Env, *theircel.Env) {
	t.Helper()
	return environments(t, kubecel.All(), library.Lists(library.ListsVersion(1)), library.Format(), library.SemverLib(library.SemverVersion(1)))
}

// added returns the signatures that the libraries add to CEL's own, on each side.
func added(t *testing.T, ours *cel.Env, theirs *theircel.Env) (a, b []string) {
	t.Helper()
	ourBase, _ := cel.NewEnv(cel.OptionalTypes())
	theirBase, _ := theircel.NewEnv(theircel.OptionalTypes())
	for name, f := range ours.Functions() {
		for _, o := range f.OverloadDecls() {
			if !f.IsDeclarationDisabled() && (!ourBase.HasFunction(name) || len(ourBase.Functions()[name].OverloadDecls()) != len(f.OverloadDecls())) {
				a = append(a, fmt.Sprint(name, o.IsMemberFunction(), o.ArgTypes(), o.ResultType()))
			}
		}
	}
	for name, f := range theirs.Functions() {
		for _, o := range f.OverloadDecls() {
			if !theirBase.HasFunction(name) || len(theirBase.Functions()[name].OverloadDecls()) != len(f.OverloadDecls()) {
				b = append(b, fmt.Sprint(name, o.IsMemberFunction(), o.ArgTypes(), o.ResultType()))
			}
		}
	}
	return slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b))
}

func TestTheSignaturesAreThoseOfKubernetes(t *testing.T) {
	check := func(ours *cel.Env, theirs *theircel.Env) {
		if a, b := added(t, ours, theirs); len(a) < 50 || !slices.Equal(a, b) {
			t.Errorf("we have\n%s\nKubernetes has\n%s", strings.Join(a, "\n"), strings.Join(b, "\n"))
		}
	}
	check(newest(t))
	check(environments(t, kubecel.Oldest(), library.Lists(library.ListsVersion(0))))
}

// expressions puts each input in each form, as $a, and with each other input as $b.
func expressions(inputs []string, forms ...string) (all []string) {
	for _, form := range forms {
		for _, a := range inputs {
			for _, b := range inputs {
				all = append(all, strings.NewReplacer("$a", a, "$b", b).Replace(form))
			}
		}
	}
	return slices.Compact(all)
}

func quoted(inputs ...string) []string {
	for i, s := range inputs {
		inputs[i] = strconv.Quote(s)
	}
	return inputs
}

func cases() []string {
	var formats []string
	for _, name := range slices.Sorted(maps.Keys(library.ConstantFormats)) {
		formats = append(formats, "format."+name+"().validate($a).orValue(['valid'])", "format.named('"+name+"').value() == format.uri()")
	}
	return slices.Concat(
		expressions(quoted("https://u:p@example.com:80/a b/%2F?k=1&k=2&e=#f", "https://[::1]/", "/path", "../up", "", "https://a:b:c/", "https://x/#%zz"),
			"isURL($a)", "url($a).getScheme()", "url($a).getHost()", "url($a).getHostname()", "url($a).getPort()", "url($a).getEscapedPath()",
			"url($a).getQuery()", "url($a) == url($b)"),
		expressions(quoted("a1 b22 c333", "", "[0-9]+", "(", "x*"), "$a.find($b)", "$a.findAll($b)", "$a.findAll($b, 2)", "$a.findAll($b, 0)"),
		expressions([]string{"[]", "[1, 3, 2, 3]", "[1, 2]", "[2u, 1u]", "[1.5, -2.0]", "['b', 'a']", "[b'a']", "[true, false]", "[duration('1s'), duration('1m')]",
			"[9223372036854775807, 1, 1]", "[1, 2.5]", "[1, 'a']", "[1, [2]]", "[[1]]", "3", "'a'", "{'a': 1}"},
			"dyn($a).sum()", "dyn($a).min()", "dyn($a).max()", "dyn($a).isSorted()", "dyn($a).indexOf($b)", "dyn($a).lastIndexOf($b)", "dyn($a).includes($b)"),
		expressions(quoted("1Gi", "1073741824", "-500m", "0", "1.5", "9999999999999999999999G", "1e3", "1 Gi", ""),
			"isQuantity($a)", "sign(quantity($a))", "quantity($a).isInteger()", "quantity($a).asInteger()", "quantity($a).asApproximateFloat()",
			"quantity($a).add(7).sub(2).asApproximateFloat()", "quantity($a).add(quantity($b)).asInteger()", "quantity($a).sub(quantity($b)).asApproximateFloat()",
			"quantity($a).compareTo(quantity($b))", "quantity($a).isLessThan(quantity($b))", "dyn(quantity($a)).isGreaterThan(quantity($b))", "quantity($a) == quantity($b)"),
		expressions(quoted("10.1.2.3", "10.1.2.3/8", "10.1.0.0/16", "::1", "2001:DB8::1", "ff02::1", "fe80::1", "fe80::1%eth0", "::ffff:1.2.3.4", "0.0.0.0", "::/0", "010.1.1.1"),
			"isIP($a)", "isCIDR($a)", "ip.isCanonical($a)", "string(ip($a))", "ip($a).family()", "ip($a).isUnspecified()", "ip($a).isLoopback()", "ip($a).isGlobalUnicast()",
			"ip($a).isLinkLocalMulticast()", "ip($a).isLinkLocalUnicast()", "string(cidr($a).masked())", "string(cidr($a).ip())", "cidr($a).prefixLength()",
			"cidr($a).containsIP($b)", "cidr($a).containsIP(ip($b))", "cidr($a).containsCIDR($b)", "cidr($a).containsCIDR(cidr($b))", "ip($a) == ip($b)"),
		expressions(quoted("1.2.3", "v1.2.3", "1.2.3-rc.1+b", "1.2.3+b", "v01.02", "1", "1.2-rc", " 1.2.3", "1.2.3 ", "1.2.00-a", ""),
			"isSemver($a)", "isSemver($a, true)", "isSemver($a, false)", "semver($a).major()", "semver($a, true).minor()", "semver($a, true).patch()",
			"semver($a, true).compareTo(semver($b, true))", "dyn(semver($a)).isLessThan(semver($b))", "semver($a).isGreaterThan(semver($b))", "semver($a) == semver($b)"),
		expressions(quoted("a-b", "a-", "1a", "A.b", "a.b/c", "", "https://x/", "123e4567-e89b-12d3-a456-426614174000", "aGk=", "2026-02-30", "2026-02-03", "2026-02-03T04:05:06Z"),
			append(formats, "format.named($a).hasValue()")...))
}

// outcome is a result as JSON, or "error": the wording of errors is free.
func outcome(result interface {
	ConvertToNative(reflect.Type) (any, error)
}, err error) string {
	if err != nil {
		return "error"
	}
	value, err := result.ConvertToNative(reflect.TypeFor[*structpb.Value]())
	if err != nil {
		return err.Error()
	}
	message, _ := value.(*structpb.Value)
	return protojson.Format(message)
}

func TestTheResultsAreThoseOfKubernetes(t *testing.T) {
	ours, theirs := newest(t)
	answered := 0
	for _, source := range cases() {
		got, want := "error", "error"
		if tree, issues := ours.Compile(source); issues.Err() == nil {
			program, _ := ours.Program(tree)
			result, _, err := program.Eval(cel.NoVars())
			got = outcome(result, err)
		}
		if tree, issues := theirs.Compile(source); issues.Err() == nil {
			program, _ := theirs.Program(tree)
			result, _, err := program.Eval(theircel.NoVars())
			want = outcome(result, err)
		}
		if got != want {
			t.Errorf("%s gives %s, and in Kubernetes %s", source, got, want)
		}
		if want != "error" {
			answered++
		}
	}
	if answered < 1000 {
		t.Errorf("only %d expressions had a result", answered)
	}
}
