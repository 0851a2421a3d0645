package drift

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/metadrift/metadrift/policies"
)

// Hidden stands in for a value that is never shown.
const Hidden = "(hidden)"

// Hide puts Hidden in the place of the finding's values, so that nothing which prints it can show them. It can still be written.
func (f Finding) Hide() Finding {
	if f.Have != nil {
		f.Have = new(Hidden)
	}
	if f.Want != nil {
		f.hiddenWant, f.Want = f.Value(), new(Hidden)
	}
	f.hidden = true
	return f
}

// Value is Want, even if that is hidden. It is for writing and comparing, and never for showing.
func (f Finding) Value() *string { return cmp.Or(f.hiddenWant, f.Want) }

// Hides reports whether a key's values must not be shown or recorded.
func (c Change) Hides(k policies.Key) bool { return c.Hidden[k] || c.Object.Hides(k) }

func (c *Change) hide(k policies.Key) {
	if c.Hidden == nil {
		c.Hidden = map[policies.Key]bool{}
	}
	c.Hidden[k] = true
}

// shortValue is the length below which a value is likely to be part of an ordinary word.
const shortValue = 6

// Redact takes the values of the hidden keys out of what a server or a webhook has said about the change.
func (c Change) Redact(text string) string {
	forms := map[string]bool{}
	for k := range c.Hidden {
		have, _ := c.Object.Value(k)
		for _, value := range []string{have, c.Set[k], c.PutBack[k]} {
			inGo := strconv.Quote(value)
			inJSON, _ := json.Marshal(value) // A string always can be.
			forms[value], forms[inGo[1:len(inGo)-1]], forms[string(inJSON[1:len(inJSON)-1])] = true, true, true
		}
	}
	delete(forms, "")
	for _, form := range slices.SortedFunc(maps.Keys(forms), func(a, b string) int { return len(b) - len(a) }) {
		if len(form) >= shortValue {
			text = strings.ReplaceAll(text, form, Hidden)
		} else if word, err := regexp.Compile(`(^|[^[:alnum:]])` + regexp.QuoteMeta(form) + `($|[^[:alnum:]])`); err == nil {
			text = word.ReplaceAllString(text, "${1}"+Hidden+"${2}")
		}
	}
	return text
}

// hideUnchanged adds the hidden keys that have no finding.
func hideUnchanged(c *Change, intent *policies.Intent) {
	for k := range c.Object.All() {
		if intent.Unrecorded(k) {
			c.hide(k)
		}
	}
	for k := range intent.Wants {
		if intent.Unrecorded(k) {
			c.hide(k)
		}
	}
}

// hides reports whether a finding's values must not be shown.
func (e *evaluation) hides(f Finding) bool {
	return e.live.Hides(f.ID()) || e.intent.Unrecorded(f.ID()) || !e.rules.Records(f.Policy) ||
		(f.Status == Orphaned || f.Status == Kept) && e.opts.Unrecorded != nil && e.opts.Unrecorded(f.ID())
}
