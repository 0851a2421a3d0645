package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/policies"
)

const (
	// repeatAfter keeps a key that stays blocked from filling the log.
	repeatAfter = 10 * time.Minute
	// Across all objects, for each of the two Event types. The recorder also limits each object's.
	eventsPerSecond, eventBurst = 1, 25
	maxLoggedValue              = 512
)

// journal tells what the daemon does, in the log, in Events and in metrics.
type journal struct {
	*leader
	drifted     driftedObjects
	said        *cache.LRUExpireCache
	broadcaster record.EventBroadcaster
	recorder    record.EventRecorder
	eventRate   map[string]flowcontrol.PassiveRateLimiter
}

func newJournal(l *leader) (*journal, error) {
	client, err := corev1client.NewForConfig(l.Cluster)
	if err != nil {
		return nil, err
	}
	j := &journal{
		leader:      l,
		said:        cache.NewLRUExpireCache(10_000),
		broadcaster: record.NewBroadcaster(),
		eventRate:   map[string]flowcontrol.PassiveRateLimiter{},
	}
	for _, kind := range []string{corev1.EventTypeNormal, corev1.EventTypeWarning} {
		j.eventRate[kind] = flowcontrol.NewTokenBucketPassiveRateLimiter(eventsPerSecond, eventBurst)
	}
	if !l.DryRun {
		j.broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: client.Events("")})
	}
	j.recorder = j.broadcaster.NewRecorder(nil, corev1.EventSource{Component: "metadrift"})
	return j, nil
}

func (j *journal) close() { j.broadcaster.Shutdown() }

// seen notes what a decision found.
func (j *journal) seen(t *reconcile.Target, o *policies.Object, v reconcile.Verdict) {
	j.drifted.set(t.ID(o), v.Findings)
	for _, f := range v.Findings {
		if report.NeedsAttention(f) {
			j.trouble(o, f)
		}
	}
}

// repaired notes what a repair did.
func (j *journal) repaired(t *reconcile.Target, o *policies.Object, outcome reconcile.Outcome) {
	j.drifted.set(t.ID(o), outcome.Findings)
	var keys []string
	for _, f := range outcome.Findings {
		switch f.Result {
		case drift.Done:
			j.log(slog.LevelInfo, "repaired", outcome.Revision, f)
			j.metrics.repairs.WithLabelValues(f.Policy, string(f.Result)).Inc()
			keys = append(keys, string(f.Action)+" "+f.ID().String())
		case drift.Planned:
			j.log(slog.LevelInfo, "would repair", outcome.Revision, f)
		case drift.Failed, drift.Blocked:
			j.trouble(o, f)
		}
	}
	if len(keys) > 0 {
		j.event(outcome.Latest, corev1.EventTypeNormal, "Repaired", fmt.Sprintf("%s, at %s", report.Some(keys, 5), outcome.Revision))
	}
}

func (j *journal) trouble(o *policies.Object, f drift.Finding) {
	if f.Result == drift.Failed {
		j.metrics.repairs.WithLabelValues(f.Policy, string(f.Result)).Inc()
	}
	occasion := [4]string{string(o.UID), string(f.Field), f.Key, f.Reason}
	if _, said := j.said.Get(occasion); said {
		return
	}
	j.said.Add(occasion, true, repeatAfter)
	j.log(slog.LevelWarn, "not repaired", j.binding.Load().Revision.ID, f)
	reason := "Failed"
	switch {
	case f.Result == drift.Reported:
		return
	case isContested(f):
		reason = "Contested"
	case f.Result == drift.Blocked:
		reason = "Blocked"
	}
	if f.Result == drift.Blocked {
		j.metrics.repairs.WithLabelValues(f.Policy, string(f.Result)).Inc()
	}
	j.event(o, corev1.EventTypeWarning, reason, fmt.Sprintf("%s: %.800s", f.ID(), f.Reason))
}

func (j *journal) log(level slog.Level, message, revision string, f drift.Finding) {
	value := func(name string, v *string) slog.Attr {
		if v == nil {
			return slog.Any(name, nil)
		}
		return slog.String(name, fmt.Sprintf("%.*s", maxLoggedValue, *v))
	}
	attributes := []slog.Attr{
		slog.String("kind", f.Kind), slog.String("namespace", f.Namespace), slog.String("name", f.Name),
		slog.String("field", string(f.Field)), slog.String("key", f.Key),
		slog.String("status", string(f.Status)), slog.String("action", string(f.Action)),
		value("old", f.Have), value("new", f.Want), slog.String("policy", f.Policy), slog.String("revision", revision),
	}
	if f.Reason != "" {
		attributes = append(attributes, slog.String("result", string(f.Result)), slog.String("reason", f.Reason))
	}
	j.Log.LogAttrs(context.Background(), level, message, attributes...)
}

func (j *journal) event(o *policies.Object, kind, reason, message string) {
	// Were Events themselves a target, each would beget the next.
	if o.Kind != "Event" && j.eventRate[kind].TryAccept() {
		about := &corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
		j.recorder.Event(about, kind, reason, message)
	}
}
