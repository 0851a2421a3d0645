package policies

import (
	"maps"
	"slices"

	"github.com/metadrift/metadrift/internal/names"
)

// TrackedBy returns the deployment tool that finds, prunes or skips the object by a key, or "". No glob matches such a key.
// On a nil object it knows only the keys that count on every object.
func (o *Object) TrackedBy(k Key) string {
	if k.Field == Taints {
		return ""
	}
	onRelease := o != nil && k.Field == Labels && names.IsHelmRelease(o.APIVersion, o.Kind, o.Name, o.Labels)
	return names.TrackedBy(k.Name, onRelease)
}

// spares reports whether a glob would match a key if that were neither a tracking key nor a system's taint.
func (g keyGlobs) spares(k Key, o *Object) bool {
	return g[k.Field].match(k.Name) && !holdsObject(k) && (o.TrackedBy(k) != "" || o.IsSystemTaint(k)) && !g.match(k, o)
}

func (p *Policy) sparesFromCopy(k Key, o *Object) bool {
	return p.copy != nil && p.copy.keys.spares(k, o) && !p.copy.exclude.match(k.Name) && !p.decides(k)
}

// Spared returns the tracking keys and Kubernetes' own keys that the globs of matching policies leave alone, each with those policies.
// They are the object's own, and those of what it is to copy from.
func (in *Intent) Spared() map[Key][]string {
	spared := map[Key][]string{}
	for _, p := range in.rules.policies {
		if !slices.Contains(in.Matched, p.name) {
			continue
		}
		keys := maps.Clone(in.sources[p])
		maps.DeleteFunc(keys, func(k Key, _ bool) bool { return !p.sparesFromCopy(k, in.live) })
		for k := range keys {
			spared[k] = append(spared[k], p.name)
		}
		for k := range in.live.All() {
			removal := slices.ContainsFunc(p.removeGlobs, func(g removeGlob) bool { return g.keys.spares(k, in.live) })
			if _, matches := p.removesByGlob(k, in.live); matches && len(in.claims[k]) == 0 {
				removal = in.live.setByKubernetes(k)
			}
			preservation := p.preserve != nil && p.preserve.keys.spares(k, in.live) && !matchKey(k, p.preserve.exclude)
			if (removal || preservation) && !p.decides(k) && !keys[k] {
				spared[k] = append(spared[k], p.name)
			}
		}
	}
	return spared
}

// admissionTracks is TrackedBy, or IsSystemTaint, in admission's CEL: a test of the key k.
func admissionTracks(field Field) string {
	var anywhere, onRelease globs
	if field == Taints {
		for _, key := range names.SystemTaints {
			anywhere = append(anywhere, glob(key+":*"))
		}
		return anywhere.admission("k")
	}
	for _, t := range names.Trackers {
		for _, key := range t.Keys {
			anywhere = append(anywhere, glob(key))
		}
		for _, key := range t.ReleaseLabels {
			onRelease = append(onRelease, glob(key))
		}
	}
	if field != Labels {
		return anywhere.admission("k")
	}
	return "(" + anywhere.admission("k") + " ||\n    " + onRelease.admission("k") +
		` && request.kind.group == "" && request.kind.kind in ["Secret", "ConfigMap"] &&` +
		"\n    (request.name.startsWith(" + celText(names.HelmReleasePrefix) + `) || variables.labels[?"owner"].orValue("") == "helm"))`
}
