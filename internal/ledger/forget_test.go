package ledger

import (
	"errors"
	"testing"
	"time"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/policies"
)

// race is a daemon, and a forget of the label "a" of the Node "n".
type race struct {
	*setup
	daemon, command *Preserved
}

func (r race) sees(version int, labels ...string) { see(r.daemon, node("n", version), labels...) }
func (r race) stores()                            { sandbox.Must(r.t, r.daemon.Flush(r.t.Context())) }
func (r race) reads()                             { sandbox.Must(r.t, r.daemon.Read(r.t.Context(), time.Now())) }

func (r race) forgets(version string) {
	_, err := r.command.Forget(r.t.Context(), nodeKind, "", "n", []policies.Key{labelKey("a")}, version)
	sandbox.Must(r.t, err)
}

func (r race) storesOnly(identity string) {
	its := r.daemon.shards[objectOf(node("n", 0)).identity(identity).shard()]
	sandbox.Must(r.t, r.daemon.flush(r.t.Context(), its, (*slot).changed))
}

// putsNothingBack does what the daemon does when it finds the label gone, with the identity "provider".
func (r race) putsNothingBack() {
	sandbox.Must(r.t, r.daemon.Reread(r.t.Context(), node("n", 6), []string{"provider"}, time.Now()))
	if values, _, err := r.daemon.Recall(r.t.Context(), node("n", 6), "provider"); err != nil || len(values) != 1 {
		r.t.Fatalf("it recalls %v, %v", values, err)
	}
}

// triesAgain plays a Node that changes before the label is removed, so that the daemon rightly remembers it again.
func (r race) triesAgain() {
	r.forgets("5")
	r.reads()
	r.sees(6, "a=v", "b=v")
}

func TestForgetBesideADaemon(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, want string
		play       func(race)
	}{
		{"forget loses the swap", "map[b:v]", func(r race) {
			r.triesAgain()
			r.stores()
			r.forgets("6")
		}},
		{"the daemon loses the swap", "map[b:v]", func(r race) {
			r.triesAgain()
			r.forgets("6")
		}},
		{"the daemon loses the swap, and has seen a later change", "map[b:v c:v]", func(r race) {
			r.triesAgain()
			r.forgets("6")
			r.sees(8, "-a=v", "b=v", "c=v")
		}},
		{"the daemon recalls the key before the drop, and remembers it after", "map[b:v]", func(r race) {
			r.forgets("5")
			r.reads()
			r.sees(6, "-a=v", "b=v")
		}},
		{"the same, with a key that was only in the ledger", "map[b:v]", func(r race) {
			r.forgets("")
			r.reads()
			r.sees(6, "-a=v", "b=v")
		}},
		{"the daemon has stored the key under a new identity", "map[b:v]", func(r race) {
			seeAs(r.daemon, node("n", 5), "provider", "a=v", "b=v")
			r.stores()
			r.forgets("5")
		}},
		{"the daemon is about to store the key under a new identity", "map[b:v]", func(r race) {
			seeAs(r.daemon, node("n", 5), "provider", "a=v", "b=v")
			r.forgets("5")
			r.putsNothingBack()
		}},
		{"the daemon stores the new identity just after the drop", "map[b:v]", func(r race) {
			seeAs(r.daemon, node("n", 5), "provider", "a=v", "b=v")
			r.forgets("5")
			r.storesOnly("provider")
			r.putsNothingBack()
		}},
		{"forget fails while the values are under neither identity", "map[a:v b:v]", func(r race) {
			seeAs(r.daemon, node("n", 5), "provider", "a=v", "b=v")
			r.storesOnly("name:n")
			if _, err := r.command.Forget(r.t.Context(), nodeKind, "", "n", []policies.Key{labelKey("a")}, "5"); !errors.Is(err, errChanging) {
				r.t.Fatalf("got %v", err)
			}
		}},
		{"a key that is set again is remembered, also once it is lost", "map[a:v b:v]", func(r race) {
			r.forgets("5")
			r.reads()
			r.sees(7, "a=v", "b=v")
			r.sees(8, "-a=v", "b=v")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newSetup(t)
			r := race{setup: b, daemon: b.values()}
			r.sees(1, "a=v", "b=v")
			r.stores()
			r.command = b.values()
			c.play(r)
			r.stores()
			b.stored("n", c.want)
		})
	}
}
