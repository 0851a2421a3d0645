package daemon

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/report"
)

const (
	sumUpEvery = 5 * time.Second
	// A summary counts so many different messages one by one, and names the commonest few.
	maxSummed, shownSummed = 100, 3
)

// droppedEvents are those that the rate limit has kept from being recorded.
type droppedEvents struct {
	mu       sync.Mutex
	byReason map[eventKind]*eventSum
}

type eventKind struct{ kind, reason string }

type eventSum struct {
	count     int
	byMessage map[string]int
}

func (d *droppedEvents) add(kind eventKind, message string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byReason == nil {
		d.byReason = map[eventKind]*eventSum{}
	}
	if d.byReason[kind] == nil {
		d.byReason[kind] = &eventSum{byMessage: map[string]int{}}
	}
	sum := d.byReason[kind]
	if sum.count++; sum.byMessage[message] > 0 || len(sum.byMessage) < maxSummed {
		sum.byMessage[message]++
	}
}

func (d *droppedEvents) take() (all map[eventKind]*eventSum) {
	d.mu.Lock()
	defer d.mu.Unlock()
	all, d.byReason = d.byReason, nil
	return all
}

func (s *eventSum) String() string {
	messages := slices.SortedFunc(maps.Keys(s.byMessage), func(a, b string) int { return cmp.Or(s.byMessage[b]-s.byMessage[a], cmp.Compare(a, b)) })
	text := hint.Count(s.count, "more Event") + " like this came too fast to be recorded on their objects; the log has them all"
	for _, message := range messages[:min(len(messages), shownSummed)] {
		text += fmt.Sprintf("; on %s: %s", hint.Count(s.byMessage[message], "object"), report.Line(shorten(message, 250)))
	}
	return text
}

// sumUpEvents records the dropped Events as one for each reason, on the state's ConfigMap. It ends with a last one.
func (t *term) sumUpEvents(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(sumUpEvery):
		}
		for kind, sum := range t.recorder.dropped.take() {
			t.recorder.summary(referenceTo(t.stateObject()), kind, sum.String())
		}
	}
}

// summary goes round the broadcaster, which drops all but a few of one object's Events.
func (r *recorder) summary(about *corev1.ObjectReference, kind eventKind, message string) {
	if now := metav1.Now(); r.sink != nil {
		_, _ = r.sink.Create(&corev1.Event{ // The sink tells of a failure.
			ObjectMeta:     metav1.ObjectMeta{Namespace: about.Namespace, GenerateName: about.Name + "."},
			InvolvedObject: *about, Type: kind.kind, Reason: kind.reason, Message: message,
			Source: eventSource, FirstTimestamp: now, LastTimestamp: now, Count: 1,
		})
	}
}
