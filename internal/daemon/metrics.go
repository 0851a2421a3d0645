package daemon

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/caps"
	"github.com/metadrift/metadrift/internal/revision"
	"github.com/metadrift/metadrift/internal/state"
)

// metrics have no label that names an object.
type metrics struct {
	registry *prometheus.Registry
	leader   atomic.Pointer[term] // nil unless this replica leads

	repairs      *repairCounter
	latency      prometheus.Histogram
	eventsFailed prometheus.Counter

	lastSweep, sweepSeconds, sweepErrors, capped                     prometheus.Gauge
	sourceHealthy, paused, pausedObjects, pausedPolicies, staleLocks prometheus.Gauge
	stateReadable, stateUnsaved                                      atomic.Bool
}

// These are read from the leader at each scrape.
var (
	leaderDesc   = prometheus.NewDesc("metadrift_leader", "1 on the replica that repairs.", nil, nil)
	queueDesc    = prometheus.NewDesc("metadrift_queue_depth", "Objects that wait to be checked after a watch event.", nil, nil)
	watchesDesc  = prometheus.NewDesc("metadrift_watches_down", "Targeted kinds whose watch is not working.", nil, nil)
	revisionDesc = prometheus.NewDesc("metadrift_revision_info", "The revision in force.", []string{"revision"}, nil)
	heldDesc     = prometheus.NewDesc("metadrift_held_objects", "Objects whose change is past a cap, and waits for approval.", []string{"cause"}, nil)
	behindDesc   = prometheus.NewDesc("metadrift_revision_behind", "1 while the newest revision is not in force, by the reason.", []string{"reason"}, nil)
	driftedDesc  = prometheus.NewDesc("metadrift_drifted_objects", "Objects that are drifted now.", []string{"policy"}, nil)

	waitingDesc     = prometheus.NewDesc("metadrift_waiting_nodes", "Nodes that keep their startup taint.", nil, nil)
	longestWaitDesc = prometheus.NewDesc("metadrift_node_wait_seconds", "The longest that one of those Nodes has waited.", nil, nil)

	ledgerHealthyDesc = prometheus.NewDesc("metadrift_ledger_healthy", "0 if the ledger is on, and its last use failed.", nil, nil)
	ledgerUsedDesc    = prometheus.NewDesc("metadrift_ledger_used_ratio", "The share of the ledger that overwrites and removals take.", nil, nil)
	preservedDesc     = prometheus.NewDesc("metadrift_preserved_values", "Values that the ledger remembers for preserve.", nil, nil)
)

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(m.registry)
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: "metadrift_" + name, Help: help})
	}
	m.repairs = &repairCounter{series: factory.NewCounterVec(prometheus.CounterOpts{
		Name: "metadrift_repairs_total",
		Help: "Keys whose repair was done, blocked or failed.",
	}, []string{"policy", "result"})}
	m.latency = factory.NewHistogram(prometheus.HistogramOpts{
		Name:    "metadrift_repair_latency_seconds",
		Help:    "Time from a watch event to the end of its repair.",
		Buckets: prometheus.ExponentialBuckets(0.002, 2, 14),
	})
	m.eventsFailed = factory.NewCounter(prometheus.CounterOpts{Name: "metadrift_events_failed_total", Help: "Tries to record an Event that failed."})
	m.lastSweep = gauge("last_sweep_timestamp_seconds", "When the last sweep ended.")
	m.sweepSeconds = gauge("last_sweep_duration_seconds", "How long the last sweep took.")
	m.sweepErrors = gauge("last_sweep_errors", "What the last sweep could not read or resolve.")
	m.capped = gauge("last_sweep_capped", "1 if the last sweep went past --max-removals or --max-changes.")
	m.sourceHealthy = gauge("source_healthy", "1 if the last poll gave a good revision.")
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "metadrift_state_healthy", Help: "1 if the state ConfigMap can be read and saved."},
		func() float64 { return number(m.stateReadable.Load() && !m.stateUnsaved.Load()) })
	m.staleLocks = gauge("stale_locks", "Locks that are missing from the cluster, or differ from the policies.")
	m.paused = gauge("paused", "1 while everything is paused.")
	m.pausedPolicies = gauge("paused_policies", "Policies that are paused by name.")
	m.pausedObjects = gauge("paused_objects", "Objects that are paused by name.")
	return m
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// repairCounter has series only for the policies of the revision in force, and under "" for orphans.
type repairCounter struct {
	series *prometheus.CounterVec

	mu       sync.RWMutex
	policies map[string]bool
}

// setPolicies makes each policy's series exist at 0, so that increase() sees its first repair, and deletes the others.
func (c *repairCounter) setPolicies(r *revision.Revision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	gone := c.policies
	c.policies = map[string]bool{}
	for _, p := range r.Set.Policies() {
		c.policies[p.Name()] = true
		delete(gone, p.Name())
		for _, result := range []drift.Result{drift.Done, drift.Blocked, drift.Failed} {
			c.series.WithLabelValues(p.Name(), string(result))
		}
	}
	for policy := range gone {
		c.series.DeletePartialMatch(prometheus.Labels{"policy": policy})
	}
}

func (c *repairCounter) count(f drift.Finding) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if f.Policy == "" || c.policies[f.Policy] {
		c.series.WithLabelValues(f.Policy, string(f.Result)).Inc()
	}
}

func (m *metrics) swept(took time.Duration, errors int, capped bool) {
	m.lastSweep.SetToCurrentTime()
	m.sweepSeconds.Set(took.Seconds())
	m.sweepErrors.Set(float64(errors))
	m.capped.Set(number(capped))
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		leaderDesc, queueDesc, watchesDesc, revisionDesc, heldDesc, behindDesc, driftedDesc, ledgerHealthyDesc, ledgerUsedDesc, preservedDesc,
		waitingDesc, longestWaitDesc,
	} {
		out <- d
	}
}

func (m *metrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(d *prometheus.Desc, value float64, labels ...string) {
		metric, err := prometheus.NewConstMetric(d, prometheus.GaugeValue, value, labels...)
		if err == nil { // A branch's name need not be UTF-8.
			out <- metric
		}
	}
	t := m.leader.Load()
	var held []*caps.Held
	var observed state.Observed
	var queued, preserved, waiting int
	var longestWait time.Duration
	var used float64
	failing := false
	if t != nil {
		held, _ = t.held.List()
		observed, queued = t.wanted().observed, t.reconciler.QueueDepth()
		waiting, longestWait = t.waitingNodes.count(time.Now())
		t.collect(gauge)
	}
	if t != nil && t.ledgerIsOn() {
		failing, used, preserved = t.ledger.Err() != nil || t.ledger.Preserved().Err() != nil, t.ledger.Usage().Used, t.ledger.Preserved().Count()
	}
	gauge(leaderDesc, number(t != nil))
	gauge(waitingDesc, float64(waiting))
	gauge(longestWaitDesc, longestWait.Seconds())
	gauge(queueDesc, float64(queued))
	gauge(ledgerHealthyDesc, number(!failing))
	gauge(ledgerUsedDesc, used)
	gauge(preservedDesc, float64(preserved))
	byCause := map[caps.Cause]int{caps.ByRevision: 0, caps.BySweep: 0, caps.ByEdit: 0, caps.ByWindow: 0}
	for _, h := range held {
		byCause[h.Cause] += h.Count
	}
	for cause, count := range byCause {
		gauge(heldDesc, float64(count), string(cause))
	}
	for reason, behind := range map[string]bool{
		"refused": observed.Refused != nil, "held": byCause[caps.ByRevision] > 0,
		"paused": observed.Source.Waits == state.WaitsForResume, "window": observed.Source.Waits == state.WaitsForWindow,
	} {
		gauge(behindDesc, number(behind), reason)
	}
}

// collect gives the series that exist only on a leader that has a revision.
func (t *term) collect(gauge func(*prometheus.Desc, float64, ...string)) {
	b := t.reconciler.Binding()
	if b != nil {
		gauge(revisionDesc, 1, b.Revision.ID)
	} else if b = t.offered().binding; b == nil {
		return
	}
	down := 0
	for _, target := range b.Targets {
		if w := t.reads.Watch(target.Kind); w != nil && w.Err() != nil {
			down++
		}
	}
	gauge(watchesDesc, float64(down))
	for policy, count := range t.drifted.byPolicy(b.Revision) {
		gauge(driftedDesc, float64(count), policy)
	}
}
