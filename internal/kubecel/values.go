package kubecel

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validation"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
)

var oneString = []*cel.Type{cel.StringType}

func urls() []cel.EnvOption {
	t := opaqueType("kubernetes.URL", func(a, b *url.URL) bool { return a.String() == b.String() })
	query := builtIn[map[string][]string](cel.MapType(cel.StringType, texts.cel))
	return []cel.EnvOption{
		overload("isURL", false, oneString, cel.BoolType, func(args ...ref.Val) ref.Val { return types.Bool(checkURL(text.of(args[0])) == nil) }),
		overload("url", false, oneString, t.cel, func(args ...ref.Val) ref.Val {
			if err := checkURL(text.of(args[0])); err != nil {
				return types.WrapErr(err)
			}
			return t.or(url.Parse(text.of(args[0]))) // which, unlike the check, knows a fragment
		}),
		method("getScheme", t, text, func(u *url.URL) string { return u.Scheme }),
		method("getHost", t, text, func(u *url.URL) string { return u.Host }),
		method("getHostname", t, text, (*url.URL).Hostname),
		method("getPort", t, text, (*url.URL).Port),
		method("getEscapedPath", t, text, (*url.URL).EscapedPath),
		method("getQuery", t, query, func(u *url.URL) map[string][]string { return u.Query() }),
	}
}

func checkURL(s string) error {
	_, err := url.ParseRequestURI(s)
	return err
}

func regexes() []cel.EnvOption {
	search := func(name string, result *cel.Type, find func(*regexp.Regexp, []ref.Val) ref.Val, more ...*cel.Type) cel.EnvOption {
		return overload(name, true, slices.Concat(oneString, oneString, more), result, func(args ...ref.Val) ref.Val {
			pattern, err := regexp.Compile(text.of(args[1]))
			if err != nil {
				return types.WrapErr(err)
			}
			return find(pattern, args)
		})
	}
	return []cel.EnvOption{
		search("find", text.cel, func(r *regexp.Regexp, args []ref.Val) ref.Val { return text.wrap(r.FindString(text.of(args[0]))) }),
		search("findAll", texts.cel, func(r *regexp.Regexp, args []ref.Val) ref.Val {
			return texts.wrap(r.FindAllString(text.of(args[0]), -1))
		}),
		search("findAll", texts.cel, func(r *regexp.Regexp, args []ref.Val) ref.Val {
			return texts.wrap(r.FindAllString(text.of(args[0]), int(integer.of(args[2]))))
		}, cel.IntType),
	}
}

// hugeQuantity would take minutes and gigabytes to compare or to round.
var hugeQuantity = regexp.MustCompile(`^[+-]?[0-9.]*[eE][+-]?0*[1-9][0-9]{2}|^.{100}`)

func quantities() []cel.EnvOption {
	type quantity = resource.Quantity
	t := opaqueType("kubernetes.Quantity", quantity.Equal)
	all := slices.Concat(comparisons(t, func(a, b quantity) int { return a.Cmp(b) }),
		parsers("quantity", "isQuantity", oneString, t, func(args []ref.Val) (quantity, error) {
			if hugeQuantity.MatchString(text.of(args[0])) {
				return quantity{}, errors.New("a quantity must have fewer than 100 characters, and an exponent below 100")
			}
			return resource.ParseQuantity(text.of(args[0]))
		}))
	for name, change := range map[string]func(*quantity, quantity){"add": (*quantity).Add, "sub": (*quantity).Sub} {
		changed := func(q, by quantity) quantity {
			q = q.DeepCopy()
			change(&q, by)
			return q
		}
		all = append(all, methodWith(name, t, t, t, changed),
			methodWith(name, t, integer, t, func(q quantity, by int64) quantity {
				return changed(q, *resource.NewQuantity(by, resource.DecimalExponent))
			}))
	}
	return append(all,
		overload("sign", false, []*cel.Type{t.cel}, cel.IntType, func(args ...ref.Val) ref.Val { return types.Int(new(t.of(args[0])).Sign()) }),
		method("asApproximateFloat", t, builtIn[float64](cel.DoubleType), func(q quantity) float64 { return q.AsApproximateFloat64() }),
		method("isInteger", t, boolean, func(q quantity) bool {
			_, whole := q.AsInt64()
			return whole
		}),
		overload("asInteger", true, []*cel.Type{t.cel}, cel.IntType, func(args ...ref.Val) ref.Val {
			if n, whole := new(t.of(args[0])).AsInt64(); whole {
				return types.Int(n)
			}
			return types.NewErr("cannot convert value to integer")
		}))
}

// addresses is cel-go's library for IP addresses, without the one function that Kubernetes lacks.
func addresses() []cel.EnvOption {
	return []cel.EnvOption{ext.Network(),
		cel.Function("isMask", cel.DisableDeclaration(true), cel.MemberOverload("cidr_is_mask", []*cel.Type{ext.CIDRType}, cel.BoolType))}
}

func versions() []cel.EnvOption {
	t := opaqueType("kubernetes.Semver", semver.Version.EQ)
	parse := func(args []ref.Val) (semver.Version, error) {
		s := text.of(args[0])
		if len(args) == 2 && boolean.of(args[1]) && s == strings.TrimSpace(s) {
			return semver.ParseTolerant(s)
		}
		return semver.Parse(s)
	}
	part := native[uint64]{cel.IntType, func(n uint64) ref.Val { return types.Uint(n).ConvertToType(types.IntType) }}
	return append(slices.Concat(comparisons(t, semver.Version.Compare),
		parsers("semver", "isSemver", oneString, t, parse), parsers("semver", "isSemver", []*cel.Type{cel.StringType, cel.BoolType}, t, parse)),
		method("major", t, part, func(v semver.Version) uint64 { return v.Major }),
		method("minor", t, part, func(v semver.Version) uint64 { return v.Minor }),
		method("patch", t, part, func(v semver.Version) uint64 { return v.Patch }))
}

func formats() (all []cel.EnvOption) {
	problems := map[string]func(string) []string{
		"qualifiedName": utilvalidation.IsQualifiedName,
		"labelValue":    utilvalidation.IsValidLabelValue,
		"uri": func(s string) []string {
			if err := checkURL(s); err != nil {
				return []string{err.Error()}
			}
			return nil
		},
	}
	for name, check := range map[string]validation.ValidateNameFunc{
		"dns1123Label": validation.NameIsDNSLabel, "dns1123Subdomain": validation.NameIsDNSSubdomain, "dns1035Label": validation.NameIsDNS1035Label,
	} {
		problems[name] = func(s string) []string { return check(s, false) }
		problems[name+"Prefix"] = func(s string) []string { return check(s, true) }
	}
	for name, problem := range map[string]string{
		"uuid": "does not match the UUID format", "byte": "invalid base64", "date": "invalid date", "datetime": "invalid datetime",
	} {
		problems[name] = func(s string) []string {
			if strfmt.Default.Validates(name, s) {
				return nil
			}
			return []string{problem}
		}
	}
	t := opaqueType("kubernetes.NamedFormat", func(a, b string) bool { return a == b })
	for name := range problems {
		all = append(all, overload("format."+name, false, nil, t.cel, func(...ref.Val) ref.Val { return t.wrap(name) }))
	}
	return append(all,
		overload("format.named", false, oneString, cel.OptionalType(t.cel), func(args ...ref.Val) ref.Val {
			if name := text.of(args[0]); problems[name] != nil {
				return types.OptionalOf(t.wrap(name))
			}
			return types.OptionalNone
		}),
		overload("validate", true, []*cel.Type{t.cel, cel.StringType}, cel.OptionalType(texts.cel), func(args ...ref.Val) ref.Val {
			if found := problems[t.of(args[0])](text.of(args[1])); len(found) > 0 {
				return types.OptionalOf(texts.wrap(found))
			}
			return types.OptionalNone
		}))
}
