package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// Objection is why the impact check blocks a label.
type Objection struct {
	Effects []impact.Effect
	Gaps    []impact.Gap
	// late is the controller that allowImpact names, if the object came too late to be covered.
	late    *impact.Selector
	policy  *policies.Policy // nil for an orphan that no policy names
	command string           // that has to excuse it, if no policy can
}

func (o *Objection) String() string {
	var reasons, refs []string
	for _, e := range o.Effects {
		who := e.Kind + " " + report.ObjectName(e.Namespace, e.Name)
		switch {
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
		parts = append(parts, report.Some(slices.Compact(reasons), 3), o.excuse(refs))
	}
	if c := o.late; c != nil {
		parts = append(parts, "its controller, "+c.Kind+" "+report.ObjectName(c.Namespace, c.Name)+", would let it go and replace it; "+
			"allowImpact covers only the objects that were there before it, so change the controller's template")
	}
	if len(o.Gaps) > 0 {
		parts = append(parts, "its impact cannot be checked: "+impact.Describe(o.Gaps))
	}
	return strings.Join(parts, "; ")
}

// excuse gives the whole line to paste, with the entries that the policy has already.
func (o *Objection) excuse(refs []string) string {
	if o.command != "" {
		return "if that is meant, run metadrift " + o.command + " with --allow-impact " + strings.Join(slices.Compact(refs), ",")
	}
	p := o.policy
	var entries []string
	if p != nil {
		refs = slices.Concat(p.AllowImpact(), refs)
	}
	for _, ref := range refs {
		if quoted := fmt.Sprintf("%q", ref); !slices.Contains(entries, quoted) {
			entries = append(entries, quoted)
		}
	}
	line := "allowImpact: [" + strings.Join(entries, ", ") + "]"
	if p == nil {
		return "if that is meant, list the label under remove in a policy that has " + line
	}
	return "if that is meant, give policy " + p.Name() + " " + line
}
