package drift_test

import (
	"testing"

	"github.com/metadrift/metadrift/drift"
)

const (
	fromOld     = "labels: {new: {expr: 'object.metadata.labels.?old'}}"
	removeOld   = "remove: {labels: old}"
	onOld       = "target: {kinds: Node, selector: old}, "
	rename      = onOld + "labels: {new: {expr: object.metadata.labels.old}}, " + removeOld
	bareRename  = "labels: {new: {expr: object.metadata.labels.old}}, " + removeOld
	movePrefix  = `copy: {from: "{'labels': object.metadata.labels.transformMapEntry(k, v, k.startsWith('a/'), {k.replace('a/', 'b/'): v})}", labels: 'b/*', prune: true}`
	renamed     = "new missing put-back planned; old unwanted remove planned"
	handedOver  = "new renamed release planned"
	withDefault = `labels: {new: {expr: "object.metadata.labels.?old.orValue('none')"}}, mode: fill, ` + removeOld
)

func TestARenamedValueDoesNotStayOurs(t *testing.T) {
	for name, c := range map[string]struct {
		specs        []string
		labels, want string
	}{
		"one policy":                     {[]string{rename}, "old=v", renamed},
		"with no selector":               {[]string{bareRename}, "old=v", renamed},
		"two policies":                   {[]string{onOld + fromOld, removeOld}, "old=v", renamed},
		"a glob that removes":            {[]string{fromOld, "remove: {labels: 'o*'}"}, "old=v", renamed},
		"a prefix":                       {[]string{movePrefix + ", remove: {labels: 'a/*'}"}, "a/k=v", "a/k unwanted remove planned; b/k missing put-back planned"},
		"a prefix, by two policies":      {[]string{movePrefix, "remove: {labels: 'a/*'}"}, "a/k=v", "a/k unwanted remove planned; b/k missing put-back planned"},
		"a label that only selects":      {[]string{onOld + "labels: {new: ''}, " + removeOld}, "old=", renamed},
		"with a default":                 {[]string{withDefault}, "old=v", renamed},
		"over someone's value":           {[]string{rename + ", mode: enforce"}, "old=v new=x@rival", "new conflict put-back planned; old unwanted remove planned"},
		"adopt has nothing to claim":     {[]string{rename + ", adopt: true"}, "old=v new=v@rival", "old unwanted remove planned"},
		"the old key goes later":         {[]string{rename}, "old=v new=v@us", handedOver + "; old unwanted remove planned"},
		"the old key has gone":           {[]string{rename}, "new=v@us", handedOver},
		"so that the expression fails":   {[]string{bareRename}, "new=v@us", handedOver},
		"so that the default would hold": {[]string{withDefault}, "new=v@us", handedOver},
		"a prefix has gone":              {[]string{movePrefix + ", remove: {labels: 'a/*'}"}, "b/k=v@us", "b/k renamed release planned"},
		"it is finished":                 {[]string{rename}, "new=v@metadrift-restored", ""},

		"a default is from Git":               {[]string{withDefault}, "", "new missing set planned"},
		"so is a literal beside a rename":     {[]string{onOld + "labels: {done: v, new: {expr: object.metadata.labels.old}}, " + removeOld}, "old=v", "done missing set planned; " + renamed},
		"or beside any removal":               {[]string{"labels: {new: v}, " + removeOld}, "old=v", "new missing set planned; old unwanted remove planned"},
		"a key that stays is no rename":       {[]string{fromOld}, "old=v", "new missing set planned"},
		"nor one that a glob spares":          {[]string{onOld + fromOld, "remove: {labels: 'o*'}, require: {labels: old}"}, "new=v@us", "new orphaned remove planned; old required none reported"},
		"another policy keeps the key up":     {[]string{rename, "labels: {new: v}"}, "new=v@us", ""},
		"the rename is for other objects":     {[]string{"target: {kinds: Node, when: 'false'}, " + bareRename}, "new=v@us", "new orphaned remove planned"},
		"a suspended rename hands over later": {[]string{rename + ", suspendWhen: 'true'"}, "new=v@us", ""},
	} {
		d := drift.Evaluate(t.Context(), rules(t, c.specs...), node(c.labels), drift.Options{Prune: true})
		if got := describe(d); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
		if c.want == handedOver && (len(d.Change.PutBack) != 1 || len(d.Change.Release) > 0) {
			t.Errorf("%s: the key would have no owner, and so be dropped: %+v", name, d.Change)
		}
	}
}
