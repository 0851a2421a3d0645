package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/cmstore"
	"github.com/metadrift/metadrift/internal/dev/sandbox"
	"github.com/metadrift/metadrift/policies"
)

var nodeKind = schema.GroupKind{Kind: "Node"}

func node(name string, version int) *policies.Object {
	return &policies.Object{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("uid-" + name), ResourceVersion: strconv.Itoa(version)},
	}
}

func labelKey(name string) policies.Key { return policies.Key{Field: policies.Labels, Name: name} }

// see observes labels, written as key=value, under the Node's name. One that starts with "-" is recalled, but lost from the Node.
func see(p *Preserved, o *policies.Object, labels ...string) { seeAs(p, o, "name:"+o.Name, labels...) }

func seeAs(p *Preserved, o *policies.Object, identity string, labels ...string) {
	values := &drift.Values{Keys: map[policies.Key]string{}, For: time.Hour}
	o.Labels = map[string]string{}
	for _, label := range labels {
		label, lost := strings.CutPrefix(label, "-")
		k, v, _ := strings.Cut(label, "=")
		if values.Keys[labelKey(k)] = v; !lost {
			o.Labels[k] = v
		}
	}
	p.Observe(o, &drift.Remember{ByIdentity: map[string]*drift.Values{identity: values}, Stays: func(policies.Key) bool { return false }})
}

func (b *setup) values() *Preserved {
	p := b.open(clock.RealClock{}).Preserved()
	sandbox.Must(b.t, p.Read(b.t.Context(), time.Now()))
	return p
}

// stored checks what a new process finds.
func (b *setup) stored(name, want string) {
	b.t.Helper()
	labels := map[string]string{}
	for k, v := range b.values().Named(nodeKind, "", name) {
		labels[k.Name] = v
	}
	if got := fmt.Sprint(labels); got != want {
		b.t.Fatalf("%s has %s stored, want %s", name, got, want)
	}
}

func TestAValueThatChangesEverySecondIsStoredTwiceAMinute(t *testing.T) {
	t.Parallel()
	b := newSetup(t)
	now := clocktesting.NewFakeClock(time.Now())
	p := b.open(now).Preserved()
	its, writes := p.shards[objectOf(node("n", 0)).identity("name:n").shard()], 0
	tick := func() {
		before := its.store.Seen()[0]
		sandbox.Must(t, p.flush(t.Context(), its, func(s *slot) bool { return s.due(now.Now()) }))
		if its.store.Seen()[0] != before {
			writes++
		}
		now.Step(time.Second)
	}
	for second := 1; second <= 290; second++ {
		see(p, node("n", second), fmt.Sprint("load=", second))
		tick()
	}
	if writes != freeValueWrites+9 {
		t.Fatalf("got %d writes", writes)
	}
	b.stored("n", "map[load:271]")
	see(p, node("n", 291), "load=291", "new=v")
	tick()
	b.stored("n", "map[load:291 new:v]")
	see(p, node("n", 292), "load=292", "new=v")
	stopped, stop := context.WithCancel(t.Context())
	stop()
	sandbox.Must(t, p.KeepFlushing(stopped))
	b.stored("n", "map[load:292 new:v]")
}

func TestOfTwoWritersTheOneThatSawTheNewerObjectWins(t *testing.T) {
	t.Parallel()
	b := newSetup(t)
	first, second := b.values(), b.values()
	for i := range 40 {
		see(first, node(fmt.Sprint("a", i), 1), "k=first")
		see(second, node(fmt.Sprint("b", i), 1), "k=second")
	}
	see(first, node("x", 10), "k=new")
	see(first, node("x", 8), "k=seen-late")
	see(second, node("x", 9), "k=old")
	see(first, node("y", 9), "k=old")
	see(second, node("y", 10), "k=new")
	sandbox.Must(t, errors.Join(first.Flush(t.Context()), second.Flush(t.Context())))
	b.stored("x", "map[k:new]")
	b.stored("y", "map[k:new]")
	if n := b.values().Count(); n != 82 {
		t.Fatalf("got %d values", n)
	}
}

func TestAForgottenKeyIsNotStoredAgainByWhoeverStillSeesIt(t *testing.T) {
	t.Parallel()
	b := newSetup(t)
	daemon := b.values()
	see(daemon, node("n", 1), "a=v", "b=v")
	sandbox.Must(t, daemon.Flush(t.Context()))
	see(daemon, node("n", 5), "a=changed", "b=v")
	_, err := b.values().Forget(t.Context(), nodeKind, "", "n", []policies.Key{labelKey("a")}, "5")
	sandbox.Must(t, errors.Join(err, daemon.Flush(t.Context())))
	see(daemon, node("n", 5), "a=changed", "b=v")
	sandbox.Must(t, daemon.Flush(t.Context()))
	b.stored("n", "map[b:v]")
	see(daemon, node("n", 7), "a=again", "b=v")
	sandbox.Must(t, daemon.Flush(t.Context()))
	b.stored("n", "map[a:again b:v]")
}

func TestAFullShardStillStoresWhatTakesNoRoom(t *testing.T) {
	t.Parallel()
	b := newSetup(t)
	p := b.values()
	see(p, node("n", 1), "k=a")
	sandbox.Must(t, p.Flush(t.Context()))
	shardOf := func(name string) int { return objectOf(node(name, 0)).identity("name:" + name).shard() }
	for i, added := 0, 0; added < 2; i++ {
		if name := fmt.Sprint("big", i); shardOf(name) == shardOf("n") {
			see(p, node(name, 1), "k="+b.text(maxPartBytes))
			added++
		}
	}
	see(p, node("n", 2), "k=b")
	if err := p.Flush(t.Context()); !errors.Is(err, errValuesFull) || !errors.Is(p.Err(), errValuesFull) {
		t.Fatalf("got %v", err)
	}
	b.stored("n", "map[k:b]")
}

func TestValuesInFormat1AreReadAndDamagedOnesAreLeftAlone(t *testing.T) {
	t.Parallel()
	b := newSetup(t)
	text, err := os.ReadFile("testdata/values-format-1.yaml")
	var m corev1.ConfigMap
	sandbox.Must(t, errors.Join(err, yaml.Unmarshal(text, &m)))
	configMaps := b.Client.CoreV1().ConfigMaps(b.ns)
	_, err = configMaps.Create(t.Context(), &m, metav1.CreateOptions{})
	sandbox.Must(t, err)
	successor := node("worker-1", 99)
	successor.UID = "new"
	if values, _, err := b.values().Recall(t.Context(), successor, "name:worker-1"); err != nil || fmt.Sprint(values) != `map[annotation "ip":10.0.0.7 label "role":]` {
		t.Fatalf("got %v, %v", values, err)
	}
	for damage, want := range map[string]string{"2": "from a newer release", "1": "is corrupt"} {
		m.Data[cmstore.VersionKey], m.BinaryData[valuesKey] = damage, m.BinaryData[valuesKey][:40]
		_, err = configMaps.Update(t.Context(), &m, metav1.UpdateOptions{})
		sandbox.Must(t, err)
		p := b.open(clock.RealClock{}).Preserved()
		_, _, err := p.Recall(t.Context(), successor, "name:worker-1")
		see(p, successor, "k=v")
		for _, err := range []error{err, p.Flush(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v, want %s", err, want)
			}
		}
	}
}

func TestValuesWhoseConfigMapIsDeletedAreStoredAgain(t *testing.T) {
	t.Parallel()
	b := newSetup(t)
	p := b.values()
	see(p, node("n", 1), "k=v")
	sandbox.Must(t, p.Flush(t.Context()))
	sandbox.Must(t, b.Client.CoreV1().ConfigMaps(b.ns).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	sandbox.Must(t, errors.Join(p.Read(t.Context(), time.Now()), p.Flush(t.Context())))
	b.stored("n", "map[k:v]")
}
