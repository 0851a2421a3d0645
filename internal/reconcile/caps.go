package reconcile

// Caps has a hold for each cap that a sweep went past.
type Caps struct{ Removals, Changes Hold }

// Reasons words those that it went past.
func (c Caps) Reasons() []string {
	var reasons []string
	for _, hold := range []Hold{c.Removals, c.Changes} {
		if hold.Held() {
			reasons = append(reasons, hold.String())
		}
	}
	return reasons
}

// tally counts the objects that a sweep would write to.
type tally struct {
	changed     int
	removing    int // those that would lose a key
	removesOnly int // those to which nothing else would happen
}

func (t *tally) add(e *entry) {
	if e.planned() {
		t.changed++
	}
	if e.removes {
		t.removing++
	}
	if e.removes && !e.changes {
		t.removesOnly++
	}
}

// caps compares the counts with the limits. Removals that are held do not count as changes.
func (t tally) caps(s Settings) Caps {
	var caps Caps
	changed := t.changed
	if s.MaxRemovals != NoCap && t.removing > s.MaxRemovals {
		caps.Removals = Hold{Reason: RemovalCap, Count: t.removing, Limit: s.MaxRemovals}
		changed -= t.removesOnly
	}
	if s.MaxChanges != NoCap && changed > s.MaxChanges {
		caps.Changes = Hold{Reason: ChangeCap, Count: changed, Limit: s.MaxChanges}
	}
	return caps
}
