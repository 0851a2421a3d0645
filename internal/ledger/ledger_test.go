package ledger

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/policies"
)

var server *sandbox.Cluster

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m, &server)) }

// setup is a namespace for a ledger, and a seeded source of values.
type setup struct {
	sandbox.Actor
	t      *testing.T
	ns     string
	random *rand.ChaCha8
}

func newSetup(t *testing.T) *setup {
	h := server.Actor(t)
	return &setup{h, t, h.Namespace(), rand.NewChaCha8([32]byte{})}
}

func (b *setup) open(c clock.WithTicker) *Ledger {
	l, err := New(b.Config, "metadrift", Place{Namespace: b.ns}, c)
	sandbox.Must(b.t, err)
	return l
}

func (b *setup) text(n int) string {
	data := make([]byte, n/2)
	_, _ = b.random.Read(data) // It never fails.
	return hex.EncodeToString(data)
}

// overwrite has a name, a uid and values that are as hard to compress as real ones can be.
func (b *setup) overwrite(valueBytes int) Entry {
	return Entry{
		Revision: "main@sha1:4f53", Policy: "p", APIVersion: "v1", Kind: "Pod", Namespace: "shop", Name: b.text(30), UID: types.UID(b.text(32)),
		ResourceVersion: "1", Field: policies.Labels, Key: "team", Old: new(b.text(valueBytes)), New: new(b.text(valueBytes)), Managers: []string{"m"},
	}
}

func (b *setup) write(l *Ledger, e Entry, upcoming ...Entry) error {
	records, err := l.Record(b.t.Context(), []Entry{e}, slices.Values(upcoming))
	for _, r := range records {
		l.Finish(r, Written)
	}
	return err
}

func (b *setup) history() []Entry {
	h, err := b.open(clock.RealClock{}).History(b.t.Context())
	sandbox.Must(b.t, err)
	return h.Entries
}

func TestItHolds100000LabelValues(t *testing.T) {
	b := newSetup(t)
	l := b.open(clocktesting.NewFakeClock(time.Now()))
	entries := make([]Entry, 100_000)
	for i := range entries {
		entries[i] = b.overwrite(62)
	}
	for i, e := range entries {
		sandbox.Must(t, b.write(l, e, entries[i+1:]...))
	}
	usage := l.Usage()
	t.Logf("they take %.2f of its room", usage.Used)
	if usage.Entries != len(entries) || usage.Used > 0.8 {
		t.Fatalf("got %+v", usage)
	}
}

func TestWhenRoomRunsShort(t *testing.T) {
	b, now := newSetup(t), clocktesting.NewFakeClock(time.Now())
	l := b.open(now)
	l.SetRetention(time.Hour)
	addition := b.overwrite(250 << 10)
	addition.Old = nil
	l.Added([]Entry{addition})
	sandbox.Must(t, l.Flush(t.Context()))
	fitted := 0
	err := b.write(l, b.overwrite(250<<10))
	for ; err == nil; err = b.write(l, b.overwrite(250<<10)) {
		fitted++
	}
	kept := b.history()
	if usage := l.Usage(); !errors.Is(err, ErrFull) || len(kept) != fitted || !kept[0].Destructive() || usage.Used < 0.6 {
		t.Fatalf("%d of %d overwrites are there, in %+v, and then: %v", len(kept), fitted, usage, err)
	}

	t.Log("deleting a ConfigMap makes room, and so does time")
	b.Delete("ConfigMap/" + b.ns + "/metadrift-ledger-07")
	now.Step(time.Minute)
	sandbox.Must(t, b.write(l, b.overwrite(250<<10)))
	now.Step(time.Hour - 10*time.Second)
	sandbox.Must(t, l.Tidy(t.Context()))
	if n := len(b.history()); n != 1 {
		t.Fatalf("%d entries are left", n)
	}
}

func TestTheRetentionIsStoredWithTheLedger(t *testing.T) {
	const day = 24 * time.Hour
	b, now := newSetup(t), clocktesting.NewFakeClock(time.Now())
	daemon := b.open(now)
	daemon.SetRetention(365 * day)
	sandbox.Must(t, b.write(daemon, b.overwrite(10)))
	now.Step(60 * day)
	for i, c := range []struct {
		tell func(*Ledger)
		want int
	}{
		{func(*Ledger) {}, 2},
		{func(l *Ledger) { l.SetDefaultRetention(30 * day) }, 3},
		{func(l *Ledger) { l.SetRetention(30 * day) }, 3},
	} {
		l := b.open(now)
		c.tell(l)
		sandbox.Must(t, b.write(l, b.overwrite(10)))
		sandbox.Must(t, l.Tidy(t.Context()))
		if got := len(b.history()); got != c.want {
			t.Fatalf("after process %d it has %d entries, want %d", i, got, c.want)
		}
	}
}

func TestProcessesShareIt(t *testing.T) {
	b := newSetup(t)
	var writing sync.WaitGroup
	for range 3 {
		l := b.open(clock.RealClock{})
		var entries []Entry
		for range 15 {
			entries = append(entries, b.overwrite(4<<10)) // The head overflows every few.
		}
		writing.Go(func() {
			var errs []error
			for _, e := range entries {
				errs = append(errs, b.write(l, e))
			}
			if err := errors.Join(append(errs, l.Flush(t.Context()))...); err != nil {
				t.Error(err)
			}
		})
	}
	writing.Wait()
	if all := b.history(); len(all) != 45 || slices.ContainsFunc(all, func(e Entry) bool { return !e.Confirmed }) {
		t.Fatalf("%d entries are there, or not all are confirmed", len(all))
	}
}

func TestWhatBecomesOfRecords(t *testing.T) {
	b := newSetup(t)
	l := b.open(clock.RealClock{})
	entries := []Entry{b.overwrite(8), b.overwrite(8), b.overwrite(8), b.overwrite(8)}
	for i, fate := range []Fate{Written, NotWritten, Unknown} { // The last is only recorded ahead.
		records, err := l.Record(t.Context(), entries[i:i+1], slices.Values(entries))
		sandbox.Must(t, err)
		l.Finish(records[0], fate)
	}
	if n := len(b.history()); n != 4 {
		t.Fatalf("after a crash there would be %d entries", n)
	}
	l.VoidUnused(time.Now())
	sandbox.Must(t, l.Flush(t.Context()))
	got := map[string]bool{}
	for _, e := range b.history() {
		got[e.Name] = e.Confirmed
	}
	if want := map[string]bool{entries[0].Name: true, entries[2].Name: false}; !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	if origin, err := l.Origin(t.Context(), time.Now(), entries[1].UID, entries[1].KeyID()); err != nil || origin.Displaced != nil {
		t.Fatalf("a write that was never made displaced %+v, %v", origin, err)
	}
}

func TestASyncReadsEachConfigMapOnce(t *testing.T) {
	b := newSetup(t)
	proxy := b.Proxy(b.Config)
	l, err := New(proxy.Config, "metadrift", Place{Namespace: b.ns}, clock.RealClock{})
	sandbox.Must(t, err)
	sandbox.Must(t, errors.Join(b.write(l, b.overwrite(8)), l.Flush(t.Context()), l.Tidy(t.Context())))
	if reads, writes := len(proxy.Requests("GET ")), len(proxy.Writes()); reads != parts || writes != 3 {
		t.Fatalf("got %d reads and %d writes", reads, writes)
	}

	t.Log("a daemon's next sweep still sees what others have written")
	sandbox.Must(t, errors.Join(b.write(b.open(clock.RealClock{}), b.overwrite(8)), l.Tidy(t.Context())))
	if usage := l.Usage(); usage.Entries != 2 {
		t.Fatalf("got %+v", usage)
	}
}

func TestTheIndexFollowsTheLedgerAndKeepsOnlyWhatPruningNeeds(t *testing.T) {
	b := newSetup(t)
	l := b.open(clocktesting.NewFakeClock(time.Now()))
	indexed := func() (n int) {
		for _, p := range l.index.parts {
			n += len(p.byKey)
		}
		return n
	}
	const overwrites = 12
	for range overwrites { // The head overflows every few.
		e, addition := b.overwrite(4<<10), b.overwrite(8)
		addition.Old, addition.Confirmed = nil, true
		l.Added([]Entry{addition})
		sandbox.Must(t, errors.Join(b.write(l, e), l.Flush(t.Context())))
		if w, known := l.LastWrite(addition.UID, addition.KeyID()); !known || !w.Left(addition.New) {
			t.Fatalf("got %+v", w)
		}
		if origin, err := l.Origin(t.Context(), time.Time{}, e.UID, e.KeyID()); err != nil || !reflect.DeepEqual(origin.Displaced, e.Old) {
			t.Fatalf("got %+v, %v", origin, err)
		}
	}
	sandbox.Must(t, l.Tidy(t.Context()))
	if _, err := l.Origin(t.Context(), time.Time{}, "other", labelKey("team")); err != nil || indexed() != overwrites {
		t.Fatalf("it keeps %d keys, %v", indexed(), err)
	}
}

func TestRecordsThatWereNeverUsedGiveWay(t *testing.T) {
	b, now := newSetup(t), clocktesting.NewFakeClock(time.Now())
	l := b.open(now)
	records, err := l.Record(t.Context(), []Entry{b.overwrite(350 << 10)}, nil)
	sandbox.Must(t, err)
	for err == nil {
		err = b.write(l, b.overwrite(350<<10))
	}
	if !errors.Is(err, ErrFull) {
		t.Fatal(err)
	}
	l.Finish(records[0], NotWritten)
	now.Step(time.Minute)
	l.VoidUnused(now.Now())
	sandbox.Must(t, errors.Join(l.Flush(t.Context()), b.write(l, b.overwrite(350<<10))))
}

func TestALedgerThatCannotBeReadIsLeftAsItIs(t *testing.T) {
	for data, want := range map[string]string{
		`data: {version: "2"}`: "is from a newer release, in format 2",
		`data: {version: "1"}`: `is corrupt, in "summary"`,
		`data: {note: mine}`:   `is corrupt, in "version"`,
		`data: {version: "1", summary: "{}"}, binaryData: {entries.json.gz: H4sIAAAA}`: `is corrupt, in "entries.json.gz"`,
		`data: {version: "1", summary: "{}", entries.json.gz: text}`:                   `is corrupt, in "entries.json.gz"`,
	} {
		b := newSetup(t)
		ref := b.Create(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: metadrift-ledger-05, namespace: %s}, %s}", b.ns, data))[0]
		before, l := b.Get(ref).GetResourceVersion(), b.open(clock.RealClock{})
		_, readErr := l.History(t.Context())
		for _, err := range []error{readErr, b.write(l, b.overwrite(8)), l.Tidy(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v", data, err)
			}
		}
		if b.Get(ref).GetResourceVersion() != before {
			t.Errorf("%s: it was written to", data)
		}
	}
}

// The fixture is what format 1 wrote. Every later release has to read it whole.
func TestFormat1(t *testing.T) {
	b := newSetup(t)
	var m corev1.ConfigMap
	data, err := os.ReadFile("testdata/format-1.yaml")
	sandbox.Must(t, errors.Join(err, yaml.Unmarshal(data, &m)))
	_, err = b.Client.CoreV1().ConfigMaps(b.ns).Create(t.Context(), &m, metav1.CreateOptions{})
	sandbox.Must(t, err)
	got := b.history()
	want := []Entry{fixtureEntry(1), fixtureEntry(3), fixtureEntry(4)}
	want[0].Confirmed = true
	want[1].Old, want[1].New, want[1].Omitted = new("(hidden)"), nil, true
	want[2].WasOurs, want[2].PutBack = true, true
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v", got)
	}
}

func fixtureEntry(id uint64) Entry {
	return Entry{
		ID: id, Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Revision: "main@sha1:4f53", Policy: "p",
		APIVersion: "v1", Kind: "Pod", Namespace: "shop", Name: "web", UID: "u", ResourceVersion: fmt.Sprint(id),
		Field: policies.Labels, Key: "team", Old: new("a"), New: new("b"), Managers: []string{"kubectl"},
	}
}
