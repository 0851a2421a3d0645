package report

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

// Coverage counts objects by policy, kind and namespace. It is safe for concurrent use.
type Coverage struct {
	mu     sync.Mutex
	charts [3]map[string]Share
	// unmatched counts the objects that no policy matches, by the rules for their kind.
	unmatched map[*policies.Rules]int
}

// Share counts the objects of one policy, kind or namespace.
type Share struct {
	Name string
	// Each object is in one of these three parts of a bar.
	Clean, Drifted, Uncovered int
	// Unmatched is more than Uncovered where an object that no policy matches has drifted, by an orphan.
	Matched, Unmatched int
}

// Total is the length of the whole bar.
func (s Share) Total() int { return s.Clean + s.Drifted + s.Uncovered }

// Add counts one object, which was decided about by these rules.
func (c *Coverage) Add(rules *policies.Rules, d drift.Decision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unmatched == nil {
		c.charts, c.unmatched = [3]map[string]Share{{}, {}, {}}, map[*policies.Rules]int{}
	}
	matched := len(d.Matched) > 0
	add := func(chart int, name string, drifted func(drift.Finding) bool) {
		b := c.charts[chart][name]
		b.Name = name
		switch {
		case slices.ContainsFunc(d.Findings, drifted):
			b.Drifted++
		case matched:
			b.Clean++
		default:
			b.Uncovered++
		}
		if matched {
			b.Matched++
		} else {
			b.Unmatched++
		}
		c.charts[chart][name] = b
	}
	for _, policy := range d.Matched {
		add(0, policy, func(f drift.Finding) bool { return f.Policy == policy && f.IsDrift() })
	}
	add(1, d.Change.Object.Kind, drift.Finding.IsDrift)
	add(2, cmp.Or(d.Change.Object.Namespace, "(cluster-scoped)"), drift.Finding.IsDrift)
	if !matched {
		c.unmatched[rules]++
	}
}

// Overall counts every object once. It is for when the scan has ended.
func (c *Coverage) Overall() (all Share) {
	for _, kind := range c.charts[1] {
		all.Clean += kind.Clean
		all.Drifted += kind.Drifted
		all.Uncovered += kind.Uncovered
		all.Matched += kind.Matched
		all.Unmatched += kind.Unmatched
	}
	return all
}

// ByPolicy adds to each policy's share the objects of its kinds that no policy matches. Without them a policy
// that matches few objects, and has those right, would look like a cluster that is nearly all covered.
func (c *Coverage) ByPolicy() map[string]Share {
	bars := map[string]Share{}
	maps.Copy(bars, c.charts[0])
	for rules, objects := range c.unmatched {
		for _, p := range rules.Policies() {
			b := bars[p.Name()]
			b.Name, b.Uncovered, b.Unmatched = p.Name(), b.Uncovered+objects, b.Unmatched+objects
			bars[b.Name] = b
		}
	}
	return bars
}

const maxBars = 12

type chart struct {
	Title   string
	Bars    []Share
	Largest int
	More    int
}

// top returns each chart's most drifted rows.
func (c *Coverage) top() (charts []chart) {
	rows := []map[string]Share{c.ByPolicy(), c.charts[1], c.charts[2]}
	for i, title := range []string{"By policy", "By kind", "By namespace"} {
		bars := slices.SortedFunc(maps.Values(rows[i]), func(a, b Share) int {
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
