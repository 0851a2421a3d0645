package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/hint"
)

// Expand is Resolve for a name that may also be a category, such as all, or a whole group, such as *.example.com.
// It gives the kinds that can be listed and patched, and after them an error if there may be more, or there are none.
func (c *Catalog) Expand(name string) []Resolution {
	one := c.Resolve(name)
	group, isGroup := strings.CutPrefix(name, "*.")
	if !isGroup && !errors.As(one.Err, new(categoryError)) {
		return []Resolution{one}
	}
	all := c.patchable(name, func(e entry) bool {
		return isGroup && e.Resource.Group == group || !isGroup && slices.Contains(e.categories, strings.ToLower(name))
	})
	switch {
	case isGroup && c.down[group] != nil, !isGroup && len(c.down) > 0:
		down := slices.DeleteFunc(slices.Sorted(maps.Keys(c.down)), func(other string) bool { return isGroup && other != group })
		return append(all, Resolution{Err: fmt.Errorf("%q may have more kinds than were found, since the API %s is unavailable; "+
			"check kubectl get apiservices", name, hint.List(down, "and"))})
	case len(all) > 0:
		return all
	case c.dump != "":
		return []Resolution{{Err: fmt.Errorf("%s has %w in %q; add them to the kubectl get that made the dump", c.dump, ErrNoSuchKind, name)}}
	}
	return []Resolution{{Err: fmt.Errorf("the cluster has %w in %q that can be patched; check kubectl api-resources", ErrNoSuchKind, name)}}
}

// categoryError is a category, or a whole group, where one kind is needed.
type categoryError string

func (e categoryError) Error() string {
	return fmt.Sprintf("%q stands for several kinds; name one of those that kubectl api-resources shows", string(e))
}

// builtinCategories are for when there is no discovery to ask.
var builtinCategories = map[string][]string{
	"all": {
		"CronJob", "DaemonSet", "Deployment", "HorizontalPodAutoscaler", "Job", "Pod", "ReplicaSet", "ReplicationController", "Service", "StatefulSet",
	},
	"api-extensions": {"APIService", "CustomResourceDefinition", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"},
}

func categoriesOf(builtinKind string) (categories []string) {
	for category, kinds := range builtinCategories {
		if slices.Contains(kinds, builtinKind) {
			categories = append(categories, category)
		}
	}
	return categories
}

// Patchable returns every kind that can be listed and patched, and after them an error if there may be more.
func (c *Catalog) Patchable() []Resolution {
	all := c.patchable("*", func(entry) bool { return true })
	if len(c.down) > 0 {
		all = append(all, Resolution{Err: fmt.Errorf("there may be more kinds than were found, since the API %s is unavailable; "+
			"check kubectl get apiservices", hint.List(slices.Sorted(maps.Keys(c.down)), "and"))})
	}
	return all
}

func (c *Catalog) patchable(among string, belongs func(entry) bool) (all []Resolution) {
	for _, e := range c.entries {
		if belongs(e) && slices.Contains(e.verbs, "list") && slices.Contains(e.verbs, "patch") &&
			!slices.ContainsFunc(all, func(r Resolution) bool { return r.ID() == e.ID() }) {
			all = append(all, Resolution{Kind: e.Kind, Verbs: e.verbs, Among: among})
		}
	}
	slices.SortFunc(all, func(a, b Resolution) int { return strings.Compare(a.String(), b.String()) })
	return all
}
