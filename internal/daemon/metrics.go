package daemon

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/metadrift/metadrift/drift"
	"github.com/metadrift/metadrift/internal/reconcile"
)

// metrics have no label that names an object.
type metrics struct {
	registry *prometheus.Registry
	leader   atomic.Pointer[leader]

	repairs *prometheus.CounterVec
	latency prometheus.Histogram

	lastSweep, sweepSeconds, sweepErrors, capped       prometheus.Gauge
	sourceHealthy, stateHealthy, paused, pausedObjects prometheus.Gauge
}

// These are read from the leader at each scrape.
var (
	leaderDesc   = prometheus.NewDesc("metadrift_leader", "1 on the replica that repairs.", nil, nil)
	queueDesc    = prometheus.NewDesc("metadrift_queue_depth", "Objects that wait to be checked after a watch event.", nil, nil)
	watchesDesc  = prometheus.NewDesc("metadrift_watches_down", "Targeted kinds whose watch is not working.", nil, nil)
	revisionDesc = prometheus.NewDesc("metadrift_revision_info", "The revision in force.", []string{"revision"}, nil)
	driftedDesc  = prometheus.NewDesc("metadrift_drifted_objects", "Objects that are drifted now.", []string{"policy"}, nil)
)

func newMetrics() *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(m.registry)
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: "metadrift_" + name, Help: help})
	}
	m.repairs = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "metadrift_repairs_total",
		Help: "Keys whose repair was done, blocked or failed.",
	}, []string{"policy", "result"})
	m.latency = factory.NewHistogram(prometheus.HistogramOpts{
		Name:    "metadrift_repair_latency_seconds",
		Help:    "Time from a watch event to the end of its repair.",
		Buckets: prometheus.ExponentialBuckets(0.002, 2, 14),
	})
	m.lastSweep = gauge("last_sweep_timestamp_seconds", "When the last sweep ended.")
	m.sweepSeconds = gauge("last_sweep_duration_seconds", "How long the last sweep took.")
	m.sweepErrors = gauge("last_sweep_errors", "What the last sweep could not read or resolve.")
	m.capped = gauge("last_sweep_capped", "1 if the last sweep went past --max-removals or --max-changes.")
	m.sourceHealthy = gauge("source_healthy", "1 if the last poll gave a good revision.")
	m.stateHealthy = gauge("state_healthy", "1 if the state ConfigMap can be read and saved.")
	m.paused = gauge("paused", "1 while everything is paused.")
	m.pausedObjects = gauge("paused_objects", "Objects that are paused by name.")
	return m
}

func number(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// startCounters makes each policy's counters exist at 0, so that increase() sees its first repair.
func (m *metrics) startCounters(revision *reconcile.Revision) {
	for _, p := range revision.Set.Policies() {
		for _, result := range []drift.Result{drift.Done, drift.Blocked, drift.Failed} {
			m.repairs.WithLabelValues(p.Name(), string(result))
		}
	}
}

func (m *metrics) swept(started time.Time, errors int, capped bool) {
	m.lastSweep.SetToCurrentTime()
	m.sweepSeconds.Set(time.Since(started).Seconds())
	m.sweepErrors.Set(float64(errors))
	m.capped.Set(number(capped))
}

func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{leaderDesc, queueDesc, watchesDesc, revisionDesc, driftedDesc} {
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
	l := m.leader.Load()
	gauge(leaderDesc, number(l != nil))
	if l == nil {
		gauge(queueDesc, 0)
		return
	}
	gauge(queueDesc, float64(l.repairs.queue.Len()))
	b := l.binding.Load()
	if b == nil {
		return
	}
	gauge(revisionDesc, 1, b.Revision.ID)
	down := 0.0
	for _, t := range b.Targets {
		w := l.cache.Watch(t.Kind)
		down += number(w != nil && w.Err() != nil)
	}
	gauge(watchesDesc, down)
	byPolicy := map[string]int{}
	for _, p := range b.Revision.Set.Policies() {
		byPolicy[p.Name()] = 0
	}
	l.journal.drifted.countInto(byPolicy)
	for policy, count := range byPolicy {
		gauge(driftedDesc, float64(count), policy)
	}
}
