package ui

import (
	"strings"
	"time"

	template "github.com/DataDog/datadog-agent/pkg/template/html"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/inventory"
	"github.com/metadrift/metadrift/internal/ledger"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

// longestValue is how much of a value an object's own view shows.
const longestValue = 2000

// functions has the methods that the templates need too, since they cannot call any.
func (s *Server) functions() template.FuncMap {
	return template.FuncMap{
		"link": s.link, "objectLink": s.objectLink, "query": (*page).get, "relink": (*page).with, "partial": (*page).partial,
		"sign": (*report.Finding).Sign, "why": (*report.Finding).Why, "total": report.Share.Total, "unmatched": report.Summary.Unmatched,
		"revision": ledger.Entry.Label, "coverage": inventory.Percent,
		"number": number, "count": count, "ago": ago, "short": ledger.Abbreviate, "value": value, "owners": report.Owners,
		"objectName": report.ObjectName, "statusTone": statusTone, "join": strings.Join,
		"id": func(apiVersion, kind, namespace, name string) object.ID {
			return object.NewID(schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind(), namespace, name)
		},
		"field":    func(f policies.Field) string { return strings.TrimSuffix(string(f), "s") },
		"stamp":    func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"known":    func(t time.Time) bool { return !t.IsZero() },
		"percent":  func(share float64) int { return int(100 * share) },
		"subtract": func(a, b int) int { return a - b },
		"bar":      newBar,
		"longValue": func(value string) string {
			if start, ellipsis := hint.Start(value, longestValue); value != "" {
				return report.Line(start) + ellipsis
			}
			return `""`
		},
	}
}

func (s *Server) objectLink(cluster string, id object.ID) string {
	return s.link("/object", "cluster", cluster, "kind", id.GroupKind().String(), "namespace", id.Namespace, "name", id.Name)
}

func value(text string) string {
	if text == drift.Hidden {
		return text
	}
	return report.Value(text)
}

func number(n int) string { return message.NewPrinter(language.English).Sprint(n) }

// count is hint.Count with commas.
func count(n int, noun string) string {
	_, nouns, _ := strings.Cut(hint.Count(n, noun), " ")
	return number(n) + " " + nouns
}

func ago(t time.Time) string { return duration.HumanDuration(max(0, time.Since(t))) + " ago" }

// bar has the widths of its good part and its bad one, in percent.
type bar struct{ Good, Bad float64 }

// newBar keeps a bad part wide enough to be seen.
func newBar(good, bad, whole int) bar {
	b := bar{Bad: float64(1000*bad/max(whole, 1)) / 10}
	if bad > 0 {
		b.Bad = max(b.Bad, 1)
	}
	b.Good = min(float64(1000*good/max(whole, 1))/10, 100-b.Bad)
	return b
}

func statusTone(s drift.Status) tone {
	switch s {
	case drift.Conflict, drift.Ambiguous, drift.Unknown:
		return bad
	case drift.Kept, drift.Claimed, drift.Orphaned, drift.Shared, drift.Unadopted, drift.Renamed:
		return neutral
	}
	return warning
}
