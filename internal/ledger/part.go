package ledger

import (
	corev1 "k8s.io/api/core/v1"
)

// part is one of the ledger's ConfigMaps as it was last seen.
type part struct {
	configMap *corev1.ConfigMap // nil if it does not exist
	summary
	index *index // nil until pruning, or making room, needs one
}

// readPart checks a ConfigMap, and decodes it only for an index.
func readPart(m *corev1.ConfigMap, indexed bool) (*part, error) {
	s, err := check(m)
	p := &part{configMap: m, summary: s}
	if err != nil || !indexed {
		return p, err
	}
	content, err := unpack(m)
	p.index = newIndex(content)
	return p, err
}

func (p *part) data() []byte {
	if p.configMap == nil {
		return nil
	}
	return p.configMap.BinaryData[dataKey]
}

// used is about how much of the whole ledger's room it takes with what could not be dropped to make more.
func (p *part) used() float64 {
	if p.Entries == 0 {
		return 0
	}
	return float64(len(p.data())) * float64(p.Destructive) / float64(p.Entries) / ((parts - 1) * maxPartBytes)
}

type index struct {
	ids     []uint64 // of the destructive entries
	void    map[uint64]bool
	origins map[objectKey][]origin
}

// origin is an entry that tells what a key of ours has displaced, if anything.
type origin struct {
	position
	displaced *string
	omitted   bool
}

func newIndex(content chunk) *index {
	x := &index{void: map[uint64]bool{}, origins: map[objectKey][]origin{}}
	x.add(content)
	return x
}

func (x *index) add(c chunk) {
	for _, e := range c.Entries {
		if e.Destructive() {
			x.ids = append(x.ids, e.ID)
		}
		// An addition, and a change from one value of ours to another, leave what was displaced as it was.
		if !e.PutBack && !e.Omitted && (!e.Destructive() || e.WasOurs) {
			continue
		}
		o := origin{position: e.position(), omitted: e.Omitted}
		if !e.PutBack && !e.Omitted && e.New != nil {
			o.displaced = e.Old
		}
		x.origins[e.objectKey()] = append(x.origins[e.objectKey()], o)
	}
	for _, o := range c.Outcomes {
		for _, id := range o.Void {
			x.void[id] = true
		}
	}
}
