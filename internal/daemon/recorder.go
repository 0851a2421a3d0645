package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/decide"
	"github.com/metadrift/metadrift/internal/gate"
	"github.com/metadrift/metadrift/internal/hint"
	"github.com/metadrift/metadrift/internal/impact"
	"github.com/metadrift/metadrift/internal/reconcile"
	"github.com/metadrift/metadrift/internal/report"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/policies"
)

const (
	// repeatAfter keeps a key that stays blocked from filling the log.
	repeatAfter = 10 * time.Minute
	// Across all objects: for each of the two Event types, and for conflicts, which must not crowd out other warnings.
	// client-go also limits each object's.
	eventsPerSecond, eventBurst = 1, 25
	maxLoggedValue              = 512
	conflictReason              = "Conflict"
)

var eventSource = corev1.EventSource{Component: "metadrift"}

// recorder tells what becomes of each object, in the log, in Events and in metrics.
type recorder struct {
	log         *slog.Logger
	manager     string
	metrics     *metrics
	drifted     *driftedObjects
	waiting     *waitingNodes
	said        *cache.LRUExpireCache
	broadcaster record.EventBroadcaster
	events      record.EventRecorder
	sink        *eventSink // nil in a dry run
	dropped     droppedEvents
	eventRate   map[string]flowcontrol.PassiveRateLimiter
}

func newRecorder(c Config, m *metrics, drifted *driftedObjects, waiting *waitingNodes) (*recorder, error) {
	client, err := corev1client.NewForConfig(c.Cluster)
	if err != nil {
		return nil, err
	}
	r := &recorder{
		log: c.Log, manager: c.Manager, metrics: m, drifted: drifted, waiting: waiting,
		said:        cache.NewLRUExpireCache(10_000),
		broadcaster: record.NewBroadcaster(),
		eventRate:   map[string]flowcontrol.PassiveRateLimiter{},
	}
	for _, kind := range []string{corev1.EventTypeNormal, corev1.EventTypeWarning, conflictReason} {
		r.eventRate[kind] = flowcontrol.NewTokenBucketPassiveRateLimiter(eventsPerSecond, eventBurst)
	}
	if !c.DryRun {
		r.sink = &eventSink{EventSink: &corev1client.EventSinkImpl{Interface: client.Events("")}, recorder: r}
		r.broadcaster.StartRecordingToSink(r.sink)
	}
	r.events = r.broadcaster.NewRecorder(nil, eventSource)
	return r, nil
}

func (r *recorder) close() { r.broadcaster.Shutdown() }

// decided notes what a scan found.
func (r *recorder) decided(t *revision.Target, d decide.Decision) {
	o := d.Change.Object
	r.drifted.set(t.ID(o), d.Findings, d.Verdicts)
	if o.IsNode() {
		r.waiting.scanned(o)
	}
	for _, f := range d.Findings {
		if report.NeedsAttention(f) {
			r.notRepaired(o, d.Revision, f, d.Verdicts[f.ID()])
		}
	}
}

// repaired notes what a worker did.
func (r *recorder) repaired(result reconcile.Result) {
	if !result.Partial() {
		r.drifted.set(result.ID, result.Findings, result.Verdicts)
	}
	if o := result.Object; o != nil && o.IsNode() && !result.Partial() {
		r.waiting.note(o, result.Findings, result.Verdicts)
	}
	var done []string
	for _, f := range result.Findings {
		switch {
		case f.Result == drift.Done:
			r.logFinding(slog.LevelInfo, "repaired", result.Revision, f)
			r.metrics.repairs.count(f)
			if f.ChangesValue() || f.Action == drift.Lift { // A change of who owns a key is no news on its object.
				done = append(done, repairWords(f))
			}
		case f.Result == drift.Planned:
			r.logFinding(slog.LevelInfo, "would repair", result.Revision, f)
		case result.Object != nil && (f.Result == drift.Failed || report.NeedsAttention(f)):
			r.notRepaired(result.Object, result.Revision, f, result.Verdicts[f.ID()])
		}
	}
	r.warnOfImpacts(result)
	for _, c := range result.Contested {
		if r.firstTime([4]string{string(result.Latest.UID), c.Field, c.Key, "contested"}) {
			r.log.Warn("a repair keeps being undone; make one side give way", "fight", c.String(), "policy", c.Policy, "revision", result.Revision)
			r.event(result.Latest, corev1.EventTypeWarning, "Contested", "a repair keeps being undone: "+c.String())
		}
	}
	if id := result.ID; result.Partial() && len(result.Failures) > 0 && r.firstTime([4]string{id.Group, id.Kind, fmt.Sprint(result.Object == nil)}) {
		message := "an object cannot be repaired; it is tried again"
		if result.Object == nil {
			message = "an object cannot be read; it is tried again"
		}
		r.log.Warn(message, "kind", id.Kind, "namespace", id.Namespace, "name", id.Name, "error", result.Failures[0].Err)
	}
	if len(done) == 0 {
		return
	}
	message := fmt.Sprintf("%s, at %s", report.Some(done, 5), result.Revision)
	if len(result.Restored) > 0 {
		message += "; if the removal was meant, run: " + r.forgetCommand(result)
	}
	r.event(result.Latest, corev1.EventTypeNormal, "Repaired", message)
	if !result.EventTime.IsZero() {
		r.metrics.latency.Observe(time.Since(result.EventTime).Seconds())
	}
}

// repairWords leaves out the old value, which may be one that was removed for being secret.
func repairWords(f drift.Finding) string {
	words := string(f.Action) + " " + report.Key(f.Field, f.Key)
	if f.Want != nil && f.Action != drift.Remove {
		words += "=" + report.Value(*f.Want)
	}
	if f.Policy != "" {
		words += " (policy " + f.Policy + ")"
	}
	return words
}

// forgetCommand holds nothing that a shell would take apart: a key has no such character, and the rest is quoted.
func (r *recorder) forgetCommand(result reconcile.Result) string {
	var keys []string
	for _, k := range result.Restored {
		keys = append(keys, k.Name)
	}
	if len(keys) > 5 {
		keys = []string{"KEYS"}
	}
	id := result.ID
	words := []string{"metadrift forget", hint.ShellWord(strings.ToLower(id.GroupKind().String()) + "/" + id.Name), "--keys", strings.Join(keys, ",")}
	if id.Namespace != "" {
		words = append(words, "-n", id.Namespace)
	}
	if r.manager != drift.DefaultManager {
		words = append(words, "--field-manager", hint.ShellWord(r.manager))
	}
	return strings.Join(words, " ")
}

// warnOfImpacts tells of the harm that a write did, and of what could not be checked before it.
func (r *recorder) warnOfImpacts(result reconcile.Result) {
	for _, gap := range result.Unchecked {
		if warning := decide.UncheckedWarning(gap); r.firstTime([4]string{warning}) {
			r.log.Warn(warning)
		}
	}
	for _, i := range result.Impacts {
		// Excused or not, what a controller does next is worth an Event.
		harmful := i.Unexcused || i.Severity != impact.Harmless && i.Severity != impact.Disruptive
		if !harmful || i.Blocked || !i.CausedBy(result.Findings, drift.Done, drift.Planned) {
			continue
		}
		shown := i.On(result.ID)
		message := shown.String()
		if shown.Rejoins && !shown.Deletes {
			message += "; " + shown.Advice()
		}
		r.log.Warn("a change has an impact", "impact", message, "allowImpact", shown.AllowImpact, "revision", result.Revision)
		if result.Latest != nil {
			r.event(result.Latest, corev1.EventTypeWarning, "Impact", message)
		}
	}
}

// held tells of a change that is past a cap. Its Event is not subject to the rate, which blocked keys can use up.
func (r *recorder) held(about *policies.Object, h *caps.Held) {
	if h.Cause == caps.ByWindow {
		return // That is as planned, and the log has said so.
	}
	r.log.Error("a change is held until it is approved", "id", h.ID, "cause", string(h.Cause), "revision", h.Revision, "reason", h.Reason)
	r.events.Event(referenceTo(about), corev1.EventTypeWarning, "Held", fmt.Sprintf("%s; see metadrift status, and approve %s", h.Reason, h.ID))
}

// waits tells of a Node that keeps its startup taint. Like held, it is not subject to the rate.
func (r *recorder) waits(node *policies.Object, reason string) {
	r.log.Warn("a Node keeps its startup taint, and takes no Pod", "name", node.Name, "reason", reason)
	r.events.Event(referenceTo(node), corev1.EventTypeWarning, "Uninitialized", fmt.Sprintf("it keeps its startup taint: %.800s", reason))
}

// firstTime reports whether something has not been said lately.
func (r *recorder) firstTime(occasion [4]string) bool {
	if _, said := r.said.Get(occasion); said {
		return false
	}
	r.said.Add(occasion, true, repeatAfter)
	return true
}

func (r *recorder) notRepaired(o *policies.Object, revision string, f drift.Finding, verdict gate.Verdict) {
	if verdict.Reason == gate.PastACap || f.Action == drift.Lift {
		return // A cap is told of once, for all of them, and a Node that waits by waits.
	}
	if f.Result == drift.Failed {
		r.metrics.repairs.count(f)
	}
	if !r.firstTime([4]string{string(o.UID), string(f.Field), f.Key, f.Reason}) {
		return
	}
	r.logFinding(slog.LevelWarn, "not repaired", revision, f)
	reason := "Failed"
	switch {
	case f.Result == drift.Reported && f.Status == drift.Conflict:
		reason = conflictReason
		f.Reason = fmt.Sprintf("policy %s wants another value than that of %s: %s", f.Policy, report.Owners(f.Managers), f.Reason)
	case f.Result == drift.Reported:
		return
	case verdict.Reason == gate.Contested:
		reason = "Contested"
	case f.Result == drift.Blocked:
		reason = "Blocked"
	}
	if f.Result == drift.Blocked {
		r.metrics.repairs.count(f)
	}
	r.event(o, corev1.EventTypeWarning, reason, fmt.Sprintf("%s: %.800s", f.ID(), f.Reason))
}

func (r *recorder) logFinding(level slog.Level, message, revision string, f drift.Finding) {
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
	r.log.LogAttrs(context.Background(), level, message, attributes...)
}

func (r *recorder) event(o *policies.Object, kind, reason, message string) {
	rate := r.eventRate[kind]
	if reason == conflictReason {
		rate = r.eventRate[reason]
	}
	switch {
	case o.Kind == "Event": // Were Events themselves a target, each would beget the next.
	case rate.TryAccept():
		r.events.Event(referenceTo(o), kind, reason, message)
	default:
		r.dropped.add(eventKind{kind, reason}, message)
	}
}

func referenceTo(o *policies.Object) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
}
