package caps

// Caps has a hold for each cap that a sweep went past.
type Caps struct{ Removals, Changes Hold }

// Reasons words those that it went past.
func (c Caps) Reasons() []string { return c.worded(Hold.String) }

// Counts is Reasons without the advice, which is for a single run.
func (c Caps) Counts() []string { return c.worded(Hold.pastTheCap) }

func (c Caps) worded(word func(Hold) string) (words []string) {
	for _, hold := range []Hold{c.Removals, c.Changes} {
		if hold.Held() {
			words = append(words, word(hold))
		}
	}
	return words
}

// Gate holds what the caps would keep a sweep from writing.
func (c Caps) Gate(p Planned) Hold {
	if hold := holdRemovals(c.Removals)(p); hold.Held() {
		return hold
	}
	return c.Changes
}

// tally counts the objects that a sweep would write to.
type tally struct {
	changed     int
	removing    int // those that would lose a key
	removesOnly int // those to which nothing else would happen
}

// add counts an object that would lose a key, or change in any other way, or both.
func (t *tally) add(removes, changes bool) {
	if removes || changes {
		t.changed++
	}
	if removes {
		t.removing++
	}
	if removes && !changes {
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
