package gate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/policies"
)

func repairOf(key, value string) drift.Finding {
	return drift.Finding{Key: key, Want: &value, Result: drift.Done, Managers: []string{"metadrift", "rival"}}
}

func (fs *Fights) ask(uid types.UID, f drift.Finding) Verdict {
	o := &policies.Object{}
	o.UID = uid
	return contested(&Facts{Fights: fs}, Write{Object: o, Finding: f})
}

func TestAFightBacksOffAndThenEnds(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Now())
	fs, repair := NewFights("metadrift", clock), repairOf("team", "a")
	var waits []time.Duration
	for range 15 {
		fs.record("uid", []drift.Finding{repair})
		if fs.ask("new-uid", repair).Held() || fs.ask("uid", repairOf("other", "a")).Held() || fs.ask("uid", repairOf("team", "b")).Held() {
			t.Fatal("another object, key or value has to wait")
		}
		hold := fs.ask("uid", repair)
		if hold.Held() && (hold.Reason != Contested || !strings.HasPrefix(hold.Message, "contested: rival keeps")) {
			t.Fatalf("held as %q", hold)
		}
		waits = append(waits, hold.RetryAfter/time.Second)
		clock.Step(hold.RetryAfter)
		if fs.ask("uid", repair).Held() {
			t.Fatal("it is still held after its wait")
		}
	}
	if want := []time.Duration{0, 0, 0, 0, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600}; !slices.Equal(waits, want) {
		t.Fatalf("waited %d seconds, want %d", waits, want)
	}
	clock.Step(time.Hour)
	fs.record("uid", []drift.Finding{repair})
	if fs.ask("uid", repair).Held() {
		t.Fatal("an old fight still counts")
	}
}

func TestAValueThatKeepsChangingIsNoFight(t *testing.T) {
	fs := NewFights("metadrift", clocktesting.NewFakeClock(time.Now()))
	for i := range 20 {
		repair := repairOf("team", fmt.Sprint(i%2))
		if fs.ask("uid", repair).Held() {
			t.Fatalf("change %d is held", i)
		}
		fs.record("uid", []drift.Finding{repair})
	}
}

func TestARemovalThatIsUndoneIsAFightUntilTheNextRevision(t *testing.T) {
	fs := NewFights("metadrift", clocktesting.NewFakeClock(time.Now()))
	removal := drift.Finding{Key: "old", Action: drift.Remove, Result: drift.Done}
	for range freeRepairs {
		fs.record("uid", []drift.Finding{removal})
	}
	held := fs.ask("uid", removal).Held()
	fs.Forget()
	if !held || fs.ask("uid", removal).Held() {
		t.Fatalf("held: %v, and then %q", held, fs.ask("uid", removal))
	}
}
