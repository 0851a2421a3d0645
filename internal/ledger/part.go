package ledger

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// part is one of the ledger's ConfigMaps as it was last seen, with what has to be known of it without unpacking it again.
type part struct {
	configMap *corev1.ConfigMap // nil if it does not exist

	entries, destructive int
	oldest               time.Time
	// compacted says that it has been packed as tightly as it can be, and that nothing has been added since.
	compacted bool
	void      map[uint64]bool
	origins   map[objectKey][]origin
}

// origin is an entry that tells what a key of ours has displaced, if anything.
type origin struct {
	position
	displaced *string
	omitted   bool
}

func newPart(m *corev1.ConfigMap, content chunk) *part {
	p := &part{configMap: m, void: map[uint64]bool{}, origins: map[objectKey][]origin{}}
	p.index(content)
	return p
}

func (p *part) data() []byte {
	if p.configMap == nil {
		return nil
	}
	return p.configMap.BinaryData[dataKey]
}

func (p *part) index(c chunk) {
	p.compacted = false
	seen := func(t time.Time) {
		if p.oldest.IsZero() || t.Before(p.oldest) {
			p.oldest = t
		}
	}
	for _, e := range c.Entries {
		seen(e.Time)
		p.entries++
		if e.Destructive() {
			p.destructive++
		}
		// An addition, and a change from one value of ours to another, leave what was displaced as it was.
		if !e.PutBack && !e.Omitted && (!e.Destructive() || e.WasOurs) {
			continue
		}
		o := origin{position: e.position(), omitted: e.Omitted}
		if !e.PutBack && !e.Omitted && e.New != nil {
			o.displaced = e.Old
		}
		p.origins[e.objectKey()] = append(p.origins[e.objectKey()], o)
	}
	for _, o := range c.Outcomes {
		seen(o.Time)
		for _, id := range o.Void {
			p.void[id] = true
		}
	}
}

// used is about how much of the whole ledger's room it takes with what could not be dropped to make more.
func (p *part) used() float64 {
	if p.entries == 0 {
		return 0
	}
	return float64(len(p.data())) * float64(p.destructive) / float64(p.entries) / ((parts - 1) * maxPartBytes)
}
