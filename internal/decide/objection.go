package decide

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// objection is why the impact check blocks a label or a taint.
type objection struct {
	effects []impact.Effect
	gaps    []impact.Gap
	// late is the controller that allowImpact names, if the object came too late to be covered.
	late *impact.Selector
	excuse
}

// excuse is where allowImpact is given for a finding. With neither a policy nor a command, it is an orphan's.
type excuse struct {
	policy  *policies.Policy
	command string
	globs   []string
}

func (o *objection) String() string {
	var reasons, refs []string
	for _, e := range o.effects {
		who := e.Kind + " " + report.ObjectName(e.Namespace, e.Name)
		switch {
		case e.Via == seenToLetGo:
			reasons = append(reasons, "its controller, "+who+", let another object go right after the same change")
		case e.Via == impact.ViaTolerations:
			reasons = append(reasons, who+" would be evicted")
		case e.Kind == "PodSecurity":
			reasons = append(reasons, "Pod Security's "+e.Name+" would give way to a weaker level, or to one that a Pod violates")
		case e.Severity == impact.LeavesController:
			reasons = append(reasons, "its controller, "+who+", would no longer select it, and so would let it go")
		case e.Severity == impact.Deletes && e.Starts:
			reasons = append(reasons, who+" would adopt it, have one too many, and delete one")
		case e.Severity == impact.Deletes:
			reasons = append(reasons, who+" would stop matching it, and delete its Pod there")
		case e.Starts:
			reasons = append(reasons, who+" would start matching it")
		default:
			reasons = append(reasons, who+" would stop matching it")
		}
		refs = append(refs, e.Ref())
	}
	var parts []string
	if len(reasons) > 0 {
		parts = append(parts, report.Some(slices.Compact(reasons), 3), o.line(foldPods(refs)))
	}
	if c := o.late; c != nil {
		parts = append(parts, "its controller, "+c.Kind+" "+report.ObjectName(c.Namespace, c.Name)+", would let it go and replace it; "+
			"allowImpact covers only the objects that were there before it, so change the controller's template")
	}
	if len(o.gaps) > 0 {
		parts = append(parts, "its impact cannot be checked: "+impact.Describe(o.gaps))
	}
	return strings.Join(parts, "; ")
}

// maxPodRefs is how many Pods an allowImpact line names one by one.
const maxPodRefs = 10

// foldPods names the namespaces of Pods that are too many to list.
func foldPods(refs []string) []string {
	for i, ref := range refs {
		if len(refs) > maxPodRefs && strings.HasPrefix(ref, "Pod/") {
			refs[i] = path.Dir(ref) + "/*"
		}
	}
	return refs
}

// line gives the whole line to paste, with the entries that the policy has already.
func (e excuse) line(refs []string) string {
	if e.command != "" {
		return "if that is meant, run metadrift " + e.command + " with --allow-impact " + strings.Join(slices.Compact(refs), ",")
	}
	var entries []string
	for _, ref := range slices.Concat(e.globs, refs) {
		if quoted := fmt.Sprintf("%q", ref); !slices.Contains(entries, quoted) {
			entries = append(entries, quoted)
		}
	}
	line := "allowImpact: [" + strings.Join(entries, ", ") + "]"
	if e.policy == nil {
		return "if that is meant, list the label under remove in a policy that has " + line
	}
	return "if that is meant, give policy " + e.policy.Name() + " " + line
}
