package drift_test

import (
	"fmt"
	"testing"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

func TestPreserveBesideOtherPolicies(t *testing.T) {
	const all, back, byDefault = "preserve: {labels: '*'}", "k missing put-back planned", "labels: {k: git}, mode: fill"
	for name, c := range map[string]struct {
		specs                          []string
		before, labels, want, remember string
	}{
		"Git sets it":                  {[]string{all, "labels: {k: git}"}, "k=hand", "", "k missing set planned", ""},
		"Git removes it":               {[]string{all, "remove: {labels: k}"}, "k=hand", "", "", ""},
		"Git is about to remove it":    {[]string{all, "remove: {labels: k}"}, "k=hand", "k=hand", "k unwanted remove planned", ""},
		"a suspended policy sets it":   {[]string{all, "labels: {k: git}, suspend: true"}, "k=hand", "", back, "k=hand"},
		"a suspended one removes it":   {[]string{all, "remove: {labels: k}, suspendWhen: 'true'"}, "k=hand", "", back, "k=hand"},
		"a suspended one preserves it": {[]string{all + ", suspend: true", all}, "k=hand", "", back, "k=hand"},
		"an audit sets it":             {[]string{all, "labels: {k: git}, mode: audit"}, "k=hand", "", back, "k=hand"},
		"an audit renames it":          {[]string{all, rename + ", mode: audit"}, "old=hand", "", "new missing none reported; old missing put-back planned", "old=hand"},
		"a tracking key is dropped":    {[]string{all}, "helm.sh/chart=v", "", "", ""},

		"a default leaves it remembered":     {[]string{all, byDefault}, "", "k=hand@admin", "", "k=hand"},
		"and yields to it":                   {[]string{all, byDefault}, "k=hand", "", back, "k=hand"},
		"so does one that selects":           {[]string{all, "target: {kinds: Node, selector: '!k'}, labels: {k: git}"}, "k=hand", "", back, "k=hand"},
		"and one that cannot be computed":    {[]string{all, "labels: {k: {expr: vars.k}}, mode: fill"}, "k=hand", "", back, "k=hand"},
		"a default that came first":          {[]string{all, byDefault}, "k=hand", "k=git@us", "k outdated put-back planned", "k=hand"},
		"also one that is not owned":         {[]string{all, byDefault + ", own: false"}, "k=hand", "k=git@metadrift-restored", "k outdated put-back planned", "k=hand"},
		"a default is not remembered":        {[]string{all, byDefault}, "", "k=git@us", "", ""},
		"a hand-set value may equal it":      {[]string{all, byDefault + ", own: false"}, "k=hand", "k=git@admin", "", "k=git"},
		"an auditing preserve lets it be in": {[]string{all + ", mode: audit", byDefault}, "k=hand", "", "k missing set planned", "k=hand"},

		"a rename moves what is remembered": {[]string{all, rename}, "old=hand", "old=hand@admin", renamed, "new=hand"},
		"the new name comes back":           {[]string{all, rename}, "new=hand", "", "new missing put-back planned", "new=hand"},
		"though its expression fails":       {[]string{all, bareRename}, "new=hand", "", "new missing put-back planned", "new=hand"},
		"or has a default":                  {[]string{all, withDefault}, "old=hand", "", "new missing put-back planned", "new=hand"},
		"it was lost before the rename":     {[]string{all, rename}, "old=hand", "", "new missing put-back planned", "new=hand"},
		"the globs have only the old name":  {[]string{"preserve: {labels: old}", rename}, "old=hand", "", "new missing put-back planned", "new=hand"},
		"or only the new name":              {[]string{"preserve: {labels: new}", rename}, "old=hand", "", "new missing put-back planned", "new=hand"},
		"a claim is handed over":            {[]string{all, rename}, "", "new=hand@us", handedOver, "new=hand"},
		"a conflict keeps both":             {[]string{all, rename}, "", "old=a@admin new=b@admin", "new conflict none reported; old unwanted remove blocked", "new=b old=a"},
		"and both come back":                {[]string{all, rename}, "old=a new=b", "", "new missing put-back planned; old missing put-back planned", "new=b old=a"},
		"a value that cannot be renamed": {[]string{all, onOld + `labels: {new: {expr: "object.metadata.labels.old + '!'"}}, ` + removeOld}, "old=hand", "",
			"new unknown none reported; old missing put-back planned", "old=hand"},
	} {
		remembered := func(string) (map[policies.Key]string, error) {
			values := map[policies.Key]string{}
			for name, value := range node(c.before).Labels {
				values[policies.Key{Field: policies.Labels, Name: name}] = value
			}
			return values, nil
		}
		d := drift.Evaluate(t.Context(), rules(t, c.specs...), node(c.labels), drift.Options{Prune: true, Remembered: remembered})
		if got := describe(d); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
		if got, want := fmt.Sprint(node("").With(d.Remember.ByIdentity[""].Keys, nil).Labels), fmt.Sprint(node(c.remember).Labels); got != want {
			t.Errorf("%s: it remembers %s, want %s", name, got, want)
		}
	}
}
