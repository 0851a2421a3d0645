package ui

import (
	"fmt"
	"slices"
	"time"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/object"
	"github.com/metadrift/metadrift/internal/state"
	"github.com/metadrift/metadrift/internal/status"
)

// daemonNotices words all that status would warn of, for a status that has been judged.
func (s *Server) daemonNotices(c *site, manager string, d *status.Status, now time.Time) (notices []notice) {
	add := func(t tone, title string, lines []line, words ...string) {
		if n := (notice{Tone: t, Title: title, Lines: lines}); len(lines) > 0 {
			if len(words) > 0 {
				n.Command = c.daemonCommand(manager, d.Namespace, words...)
			}
			notices = append(notices, n)
		}
	}
	add(bad, "Out of date", plain(d.Outages(now)...))
	if d.Refused != nil {
		add(bad, "Revision refused", plain(append([]string{d.Refused.Revision}, d.Refused.Problems...)...))
	}
	var nodes, fights []line
	for _, n := range d.WaitingNodes {
		text := fmt.Sprintf("Node %s, tainted %s: %s", n.Name, ago(n.Since), n.Reason)
		nodes = append(nodes, line{text, s.objectLink(c.Name, object.ID{Kind: "Node", Name: n.Name})})
	}
	for _, f := range d.Contested {
		fights = append(fights, line{f.String(), s.objectLink(c.Name, f.ID)})
	}
	add(bad, "Nodes keep their startup taint", firstLines(nodes))
	add(bad, "Fights", firstLines(fights))
	if d.LastSweep != nil {
		isHeld := func(err string) bool {
			return slices.ContainsFunc(d.Held, func(h state.Held) bool { return h.Reason == err })
		}
		add(bad, "Last sweep incomplete", plain(slices.DeleteFunc(slices.Clone(d.LastSweep.Errors), isHeld)...))
	}
	if d.Failing > 0 {
		add(bad, "Repairs blocked or failing", []line{{"on " + count(d.Failing, "object"), s.link("/findings", "cluster", c.Name)}})
	}
	if d.Ledger != nil && d.Ledger.Error != "" {
		add(bad, "The ledger cannot be used", plain(d.Ledger.Error))
	}
	pauses := d.Pauses.Selectors()
	if d.Pauses.All { // It matters more than anything that is held.
		add(warning, "Everything is paused", plain(pauseText(d, pauses[0])), "resume")
		pauses = pauses[1:]
	}
	for _, h := range d.Held {
		add(warning, "Held for approval", plain(h.Lines()...), "approve", h.ID)
	}
	for _, pause := range pauses {
		add(warning, "Paused", plain(pauseText(d, pause)), append([]string{"resume"}, pauseWords(pause)...)...)
	}
	if len(d.Held) == 0 && !d.Pauses.All && d.Source.Waits != state.WaitsForResume { // Those say why themselves.
		add(warning, "Not landed yet", plain(status.LandingOf(d.State).Pending...))
	}
	add(warning, "Locks", plain(d.Locks...))
	return notices
}

// daemonCommand leaves out the flags that the usual install is found without.
func (c *site) daemonCommand(manager, namespace string, words ...string) string {
	if manager == drift.DefaultManager && namespace == state.DefaultNamespace && c.StateNamespace == "" {
		return c.Command(words...)
	}
	return c.CommandFor(manager, namespace, words...)
}

func pauseText(d *status.Status, pause state.Selector) string {
	text := pause.String()
	if i := slices.IndexFunc(d.Pauses.Notes, func(n state.Note) bool { return n.Selector == pause }); i >= 0 {
		text = d.Pauses.Notes[i].String()
	}
	if d.Unconfirmed != "" {
		text += "; no daemon has confirmed this yet"
	}
	return text
}

// pauseWords names a pause as pause and resume take it.
func pauseWords(pause state.Selector) []string {
	switch {
	case pause.Revisions:
		return []string{"--revisions"}
	case pause.Policy != "":
		return []string{"--policy", pause.Policy}
	case pause.Object != object.ID{}:
		return objectWords(pause.Object)
	}
	return nil
}

func objectWords(id object.ID) []string {
	words := []string{id.GroupKind().String() + "/" + id.Name}
	if id.Namespace != "" {
		words = append(words, "-n", id.Namespace)
	}
	return words
}

// action is a command to copy.
type action struct{ Label, Command string }

// pauseAction offers to begin or to end a pause, if a daemon is known.
func pauseAction(c *site, d reading[daemon], pause state.Selector) []action {
	if !d.Ready() || d.Value.Err != nil {
		return nil
	}
	label, verb := "Pause it", "pause"
	if d.Value.Status.Pauses.At(time.Now()).Has(pause) {
		label, verb = "It is paused. Resume it", "resume"
	}
	words := append([]string{verb}, pauseWords(pause)...)
	return []action{{label, c.daemonCommand(d.Value.Manager, d.Value.Status.Namespace, words...)}}
}
