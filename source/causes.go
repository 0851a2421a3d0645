package source

import (
	"regexp"
	"slices"
)

// cause is one way in which a kustomize build fails.
type cause struct {
	pattern *regexp.Regexp // in kustomize's message
	fields  []string       // of a kustomization, that lead to it
	words   string
}

var (
	patchFields       = []string{"patches", "patchesStrategicMerge", "patchesJson6902", "transformers"}
	replacementFields = []string{"replacements", "transformers"}
	generatorFields   = []string{"secretGenerator", "configMapGenerator"}
	resourceFields    = []string{"resources", "bases", "components"}
)

// causes are all that we say of kustomize's errors, whose own words quote values and whole Secrets. The first match counts.
var causes = []cause{
	{regexp.MustCompile(`invalid literal source`), generatorFields,
		"a generator's literal is not key=value; add the key and the ="},
	{regexp.MustCompile(`invalid utf8 bytes`), generatorFields,
		"a generator's env file is not UTF-8; save it as UTF-8, or list it under files"},
	{regexp.MustCompile(`illegally repeats the key`), generatorFields,
		"a generator gives one key twice; keep one of the two"},
	{regexp.MustCompile(`cannot merge or replace`), generatorFields,
		"a generator has nothing to merge with or replace; check its name and namespace against the base, or delete its behavior"},
	{regexp.MustCompile(`behavior must be merge or replace`), generatorFields,
		"a generator's name is already used; rename it, or set behavior to merge or replace"},
	{regexp.MustCompile(`must have a name|loading KV pairs|from generator`), generatorFields,
		"a generator is malformed; give it a name, and keys and values that are text"},

	{regexp.MustCompile(`testing value .* failed|test operation`), patchFields,
		"a JSON patch's test fails; check its path and value against the base"},
	{regexp.MustCompile(`operation does not apply|error in \w+ for (path|from)|nonexistent key|invalid index`), patchFields,
		"a JSON patch names a path that the document lacks; check it against the base, and add a missing map or list before its entries"},
	{regexp.MustCompile(`Unexpected kind|failed to decode (path|from)`), patchFields,
		"a JSON patch has a malformed operation; give it a path, and an op of add, remove, replace, move or test"},
	{regexp.MustCompile(`must specify (a target for|the target name)`), patchFields,
		"a JSON patch has no target; add one, such as target: {name: workers}"},
	{regexp.MustCompile(`Multiple Strategic-Merge Patches`), patchFields,
		"a patch with a target holds several documents; give each an entry of its own"},
	{regexp.MustCompile(`unable to parse SM or JSON patch|illegally qualifies|seems to be empty|empty (json )?patch`), patchFields,
		"a patch is malformed; write a document with kind and metadata.name, or a list of JSON patch operations"},
	{regexp.MustCompile(`unknown patch strategy`), patchFields,
		"$patch has an unknown value; use delete, replace or merge"},
	{regexp.MustCompile(`unique target for patch|no resource matches`), patchFields,
		"a patch matches no document, or several; check its apiVersion, kind and metadata.name against the base"},

	{regexp.MustCompile(`nothing selected by`), replacementFields,
		"a replacement's source matches nothing; check its kind and name"},
	{regexp.MustCompile(`multiple matches for selector`), replacementFields,
		"a replacement's source matches several documents; give its kind and name"},
	{regexp.MustCompile(`is missing for replacement source|looking up replacement source`), replacementFields,
		"a replacement's source lacks that field; check its fieldPath"},
	{regexp.MustCompile(`unable to find (or create )?field|structured data`), replacementFields,
		"a replacement's target lacks that field; check its fieldPaths, or set options.create"},
	{regexp.MustCompile(`options\.index|delimiter option`), replacementFields,
		"a replacement's delimiter and index do not fit the value; it must be text with that many parts"},
	{regexp.MustCompile(`replacements must specify|target must specify|mutually exclusive`), replacementFields,
		"a replacement is incomplete; give it either source or sourceValue, and targets that each have a select"},

	{regexp.MustCompile(`error parsing regexp|unable to parse requirement|unable to find patch target`), slices.Concat(patchFields, replacementFields),
		"a target is malformed; write its name and kind as regular expressions, and its selectors as kubectl -l takes them"},
	{regexp.MustCompile(`already registered id|ID conflict`), resourceFields,
		"two resources end up with the same kind, namespace and name; rename one, or list it only once"},
	{regexp.MustCompile(`expected kind|kind should be|apiVersion for \w+ should be`), append([]string{"kind"}, resourceFields...),
		"a kustomization has the wrong kind or apiVersion; list a Component under components, and a Kustomization under resources"},
	{regexp.MustCompile(`kustomization\.yaml is empty`), nil,
		"the kustomization is empty; list the policy files under resources"},
	{regexp.MustCompile(`invalid schema`), []string{"openapi"},
		"the OpenAPI schema is malformed; make it again with kustomize openapi fetch, or delete openapi"},
	{regexp.MustCompile(`unknown field|conflicting fieldspecs`), []string{"configurations"},
		"a file under configurations is malformed; it takes only lists of field paths, such as nameReference, that agree with each other"},
	{regexp.MustCompile(`missing (metadata\.name|kind) in object`), patchFields,
		"a patch leaves a document without kind or metadata.name; have it change single fields of the metadata"},
	{regexp.MustCompile(`expected array in`), resourceFields,
		"a kind that ends in List has items that are not a list; write each item after a dash"},
	{regexp.MustCompile(`(?i)wrong node kind|expected sequence or mapping|cannot unmarshal|expect an? (mapping|sequence)`), patchFields,
		"a field is a list, a map or text where another of those is needed; write it the same way in the base and in each patch"},
	{regexp.MustCompile(`^it stopped on this input`), nil,
		"it stopped on this input; check for a name with a comma, and a patch that replaces a whole document or its metadata"},
}

func causeOf(message string) cause {
	for _, c := range causes {
		if c.pattern.MatchString(message) {
			return c
		}
	}
	return cause{words: "the build fails, with a message that may quote a Secret; run kustomize build on this folder to read it"}
}
