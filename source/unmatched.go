package source

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/yamldoc"
)

// checkUnmatched looks at the patches that left no mark on the result. One that was to hold a policy back is refused,
// since the overlay would read as narrower than it is.
func (b *build) checkUnmatched(applied map[*patch]bool, built map[*origin]bool) {
	// A document that is deleted or written anew takes the marks of its patches with it.
	marksLost := slices.ContainsFunc(b.patches, func(p *patch) bool { return p.deletes })
	for i := range b.resources {
		marksLost = marksLost || !built[&b.resources[i]]
	}
	for _, p := range b.patches {
		switch {
		case applied[p]:
		case p.holdsBack() && (!marksLost || !b.mayHaveMatched(p)):
			b.problem(p.entry.File, p.entry.Line, "this patch matches nothing, so what it is to limit or delete would apply in full; "+
				"check its target against the kinds and names in the base, or delete the patch")
		case !p.deletes:
			b.warn(p.entry.File, p.entry.Line, "this patch matches nothing in the result; check its target against the names in the base")
		}
	}
}

// holdsBack reports whether the patch deletes a policy or the settings, or writes one of their limits.
func (p *patch) holdsBack() bool {
	meant := yamldoc.Scalar(p.node, "kind")
	if p.target != nil {
		meant = cmp.Or(p.target.Kind, meant)
	}
	for kind, all := range limits {
		ours := meant == "" || selects(meant, kind) || hint.Closest(meant, []string{kind}) != ""
		if ours && (p.deletes || slices.ContainsFunc(all, p.touches)) {
			return true
		}
	}
	return false
}

// mayHaveMatched reports whether a patch's target could name one of the resources as they were when it ran.
func (b *build) mayHaveMatched(p *patch) bool {
	// Without a target, kustomize itself refuses a patch that matches nothing.
	if p.target == nil || p.target.Name == "" || b.renames {
		return true
	}
	return slices.ContainsFunc(b.resources, func(o origin) bool { return selects(p.target.Name, yamldoc.Scalar(o.node, "metadata", "name")) })
}

// selects matches as a patch's target does.
func selects(pattern, text string) bool {
	matches, err := regexp.MatchString("^(?:"+pattern+")$", text)
	return matches && err == nil
}
