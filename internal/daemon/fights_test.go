package daemon

import (
	"slices"
	"testing"
	"time"

	"github.com/metadrift/metadrift/drift"
)

func TestAFightBacksOffAndThenEnds(t *testing.T) {
	now := time.Now()
	fs := newFights("metadrift", func() time.Time { return now })
	repair := drift.Finding{Key: "team", Result: drift.Done}
	var waits []time.Duration
	for range 15 {
		fs.record("uid", []drift.Finding{repair})
		wait := fs.remaining("uid", repair)
		if fs.remaining("new-uid", repair)+fs.remaining("uid", drift.Finding{Key: "other"}) > 0 {
			t.Fatal("another object or key has to wait")
		}
		waits = append(waits, wait/time.Second)
		now = now.Add(wait)
	}
	if want := []time.Duration{0, 0, 0, 0, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600}; !slices.Equal(waits, want) {
		t.Fatalf("waited %d seconds, want %d", waits, want)
	}
	now = now.Add(time.Hour)
	fs.record("uid", []drift.Finding{repair})
	if fs.remaining("uid", repair) != 0 {
		t.Fatal("an old fight still counts")
	}
}
