package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/metadrift/metadrift/internal/hint"
)

// Impact is something that starts or stops matching objects because their labels change, or tolerating Nodes because their taints do.
type Impact struct {
	Context   string `json:"context,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Via       string `json:"via"`    // its selector
	Effect    string `json:"effect"` // starts or stops

	ObjectKind string   `json:"objectKind"`
	Objects    []string `json:"objects"`
	// Controller says that it is these objects' controller, which would let them go.
	Controller bool `json:"controller"`
	// Rejoins says that it is a controller, which would adopt them.
	Rejoins bool `json:"rejoins"`
	// Deletes says that it is a controller, which would delete an object.
	Deletes bool `json:"-"`
	// Blocked says that it does not happen, because the change is blocked.
	Blocked bool `json:"blocked"`
	// AllowImpact is the entry that would excuse it. It is "" if it does no harm, or has been excused.
	AllowImpact string `json:"allowImpact"`
	// Command, if set, takes that entry as a flag. No policy could have it, since none asks for the change.
	Command string `json:"-"`
}

// compare leaves out the objects.
func (i Impact) compare(other Impact) int {
	order := func(i Impact) []string {
		return []string{
			i.Context, i.Kind, i.Namespace, i.Name, i.Via, i.Effect, i.ObjectKind,
			strconv.FormatBool(i.Controller), strconv.FormatBool(i.Rejoins), strconv.FormatBool(i.Deletes),
			strconv.FormatBool(i.Blocked), i.AllowImpact,
		}
	}
	return slices.Compare(order(i), order(other))
}

// mergeImpacts sorts them, and makes one of those that differ only in their objects.
func mergeImpacts(impacts []Impact) (merged []Impact) {
	slices.SortFunc(impacts, Impact.compare)
	for _, i := range impacts {
		if last := len(merged) - 1; last >= 0 && merged[last].compare(i) == 0 {
			merged[last].Objects = append(merged[last].Objects, i.Objects...)
		} else {
			i.Objects = slices.Clone(i.Objects)
			merged = append(merged, i)
		}
	}
	for at := range merged {
		slices.SortFunc(merged[at].Objects, cmp.Compare)
		merged[at].Objects = slices.Compact(merged[at].Objects)
	}
	return NotNull(merged)
}

// String is "DaemonSet ops/logs stops matching 2 Nodes, by nodeSelector: a and b".
func (i Impact) String() string {
	effect := i.Effect
	if i.Blocked {
		effect = "would " + effect[:len(effect)-1]
	}
	who, whom := InContext(i.Context, i.Kind)+" "+ObjectName(i.Namespace, i.Name), hint.Count(len(i.Objects), i.ObjectKind)
	switch {
	case i.evicts() && i.Blocked:
		return Line(fmt.Sprintf("%s would be evicted from Node %s", who, Some(i.Objects, 3)))
	case i.evicts():
		return Line(fmt.Sprintf("%s is evicted from Node %s", who, Some(i.Objects, 3)))
	case i.Via == viaTolerations:
		return Line(fmt.Sprintf("%s %s tolerating %s: %s", who, effect, whom, Some(i.Objects, 3)))
	}
	via := i.Via
	if i.Controller || i.Rejoins {
		via += ", as the controller"
	}
	return Line(fmt.Sprintf("%s %s matching %s, by %s: %s", who, effect, whom, via, Some(i.Objects, 3)))
}

const viaTolerations = "tolerations"

func (i Impact) evicts() bool { return i.Via == viaTolerations && i.Deletes }

// Advice says how to excuse or prevent it, or is "" if that is not needed.
func (i Impact) Advice() string {
	var parts []string
	switch {
	case i.Rejoins && !i.Deletes && !i.Blocked:
		return "it adopts them again; if it has made replacements meanwhile, it now has too many and deletes some, " +
			"which may be the originals; a lock would have stopped the loss"
	case i.AllowImpact == "":
		return ""
	case i.Deletes && i.Rejoins:
		parts = append(parts, "it deletes what it then has too many of")
	case i.Deletes && !i.evicts():
		parts = append(parts, "it deletes its Pods there")
	}
	if i.Command != "" {
		parts = append(parts, "if that is meant, run metadrift "+i.Command+" with --allow-impact "+i.AllowImpact)
	} else {
		parts = append(parts, fmt.Sprintf("if that is meant, give the policy allowImpact: [%q]", i.AllowImpact))
	}
	return Line(strings.Join(parts, "; "))
}
