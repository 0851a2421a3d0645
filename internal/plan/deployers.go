package plan

import (
	"fmt"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/names"
	"github.com/metadrift/metadrift/internal/report"
)

// noteDeployers warns of each key that the change would take from a tool that applies it, and so would put it back.
func (p *Plan) noteDeployers() {
	objects := map[[3]string][]string{}
	for _, f := range p.Findings {
		if !f.IsDestructive() || f.Result != drift.Planned && f.Result != drift.Blocked {
			continue
		}
		what := "overwrite "
		if f.Action == drift.Remove {
			what = "remove "
		}
		for _, manager := range f.Managers {
			if tool := names.DeploymentTool(manager); tool != "" {
				fight := [3]string{f.Policy, what + report.Key(f.Field, f.Key), tool + " (" + report.Line(manager) + ")"}
				objects[fight] = append(objects[fight], f.Kind+" "+report.ObjectName(f.Namespace, f.Name))
			}
		}
	}
	for fight, on := range objects {
		p.Warnings = append(p.Warnings, fmt.Sprintf("policy %s would %s, which %s applies to %s; each would undo the other, so change it there",
			fight[0], fight[1], fight[2], report.Some(on, 3)))
	}
}
