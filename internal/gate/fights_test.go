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

func TestAFightIsReportedAtAnyPace(t *testing.T) {
	for _, pace := range []time.Duration{33 * time.Second, 10 * time.Minute, 12 * time.Hour, 7 * 24 * time.Hour} {
		clock := clocktesting.NewFakeClock(time.Now())
		fs, repair := NewFights("metadrift", clock), repairOf("team", "a")
		for n := 1; n <= freeRepairs; n++ {
			fs.Forget() // Other commits land meanwhile.
			if contested := fs.record("uid", []drift.Finding{repair}); len(contested) != n/freeRepairs || fs.ask("uid", repair).Held() {
				t.Fatalf("every %s, repair %d: contested %v, and %q", pace, n, contested, fs.ask("uid", repair))
			}
			clock.Step(min(pace, maxReported))
			if got := fs.Contested(); len(got) != n/freeRepairs || len(got) > 0 && !slices.Equal(got[0].Rivals, []string{"rival"}) {
				t.Fatalf("every %s, after repair %d: %v", pace, n, got)
			}
			clock.Step(pace - min(pace, maxReported))
		}
		clock.Step(2 * pace)
		if got := fs.Contested(); len(got) > 0 {
			t.Fatalf("every %s: the rival has stopped, and %v", pace, got)
		}
	}
}

func TestABackFillIsNotKeptWhole(t *testing.T) {
	fs := NewFights("metadrift", clocktesting.NewFakeClock(time.Now()))
	for range freeRepairs + 2 {
		for i := range 2 * maxWrittenOnce {
			fs.record(types.UID(fmt.Sprint(i)), []drift.Finding{repairOf("team", "a")})
		}
		if len(fs.once) > maxWrittenOnce {
			t.Fatalf("%d keys are kept", len(fs.once))
		}
	}
	if len(fs.Contested()) == 0 {
		t.Fatal("a rival of more keys than fit was not found")
	}
}
