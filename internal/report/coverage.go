package report

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/metadrift/metadrift/drift"
)

// Coverage counts objects by policy, kind and namespace. It is safe for concurrent use.
type Coverage struct {
	mu     sync.Mutex
	charts [3]map[string]bar
}

type bar struct {
	Name                      string
	Clean, Drifted, Uncovered int
}

func (b bar) Total() int { return b.Clean + b.Drifted + b.Uncovered }

// Add counts one object.
func (c *Coverage) Add(kind, namespace string, d drift.Decision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	add := func(chart int, name string, drifted func(drift.Finding) bool) {
		if c.charts[chart] == nil {
			c.charts[chart] = map[string]bar{}
		}
		b := c.charts[chart][name]
		b.Name = name
		switch {
		case slices.ContainsFunc(d.Findings, drifted):
			b.Drifted++
		case len(d.Matched) > 0:
			b.Clean++
		default:
			b.Uncovered++
		}
		c.charts[chart][name] = b
	}
	for _, policy := range d.Matched {
		add(0, policy, func(f drift.Finding) bool { return f.Policy == policy && f.IsDrift() })
	}
	add(1, kind, drift.Finding.IsDrift)
	add(2, cmp.Or(namespace, "(cluster-scoped)"), drift.Finding.IsDrift)
}

const maxBars = 12

type chart struct {
	Title   string
	Bars    []bar
	Largest int
	More    int
}

// top returns each chart's most drifted rows.
func (c *Coverage) top() (charts []chart) {
	for i, title := range []string{"By policy", "By kind", "By namespace"} {
		bars := slices.SortedFunc(maps.Values(c.charts[i]), func(a, b bar) int {
			return cmp.Or(b.Drifted-a.Drifted, b.Total()-a.Total(), cmp.Compare(a.Name, b.Name))
		})
		out := chart{Title: title, Bars: bars[:min(len(bars), maxBars)], More: max(len(bars)-maxBars, 0)}
		for _, b := range out.Bars {
			out.Largest = max(out.Largest, b.Total())
		}
		charts = append(charts, out)
	}
	return charts
}
