package server

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"fsd/bot/github"
	"fsd/config"
	"fsd/loop/store"
)

// metrics counts what this process does. What the whole fleet has done is read from the store.
type metrics struct {
	registry         *prometheus.Registry
	webhooks, alerts prometheus.Counter
	requests         *prometheus.CounterVec
	took             prometheus.Histogram
	quota            *prometheus.GaugeVec
	answered         prometheus.Gauge
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	return &metrics{
		registry: registry,
		webhooks: add.NewCounter(prometheus.CounterOpts{Name: "fsd_webhooks_total", Help: "Signed deliveries."}),
		alerts:   add.NewCounter(prometheus.CounterOpts{Name: "fsd_alerts_total", Help: "Failed logins, spent quotas and spent budgets."}),
		requests: add.NewCounterVec(prometheus.CounterOpts{Name: "fsd_github_requests_total", Help: "Requests to GitHub. Status 0 had no answer."}, []string{"kind", "status"}),
		took:     add.NewHistogram(prometheus.HistogramOpts{Name: "fsd_github_request_seconds", Help: "How long GitHub takes to answer."}),
		quota:    add.NewGaugeVec(prometheus.GaugeOpts{Name: "fsd_github_quota_remaining", Help: "Requests left of the hour's quota."}, []string{"installation"}),
		answered: add.NewGauge(prometheus.GaugeOpts{Name: "fsd_github_last_success_timestamp_seconds", Help: "When a request to GitHub last succeeded."}),
	}
}

func (m *metrics) handler() http.Handler {
	// A database that is away must not hide the rest.
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

func (m *metrics) observe(x github.Exchange) {
	kind := "read"
	if x.Write {
		kind = "write"
	}
	m.requests.WithLabelValues(kind, strconv.Itoa(x.Status)).Inc()
	m.took.Observe(x.Took.Seconds())
	if x.Installation != 0 && x.Remaining >= 0 {
		m.quota.WithLabelValues(strconv.FormatInt(x.Installation, 10)).Set(float64(x.Remaining))
	}
	if x.Status != 0 && x.Status < http.StatusBadRequest {
		m.answered.SetToCurrentTime()
	}
}

// watch adds what db holds, as it is at each scrape.
func (m *metrics) watch(db *store.Store, budget config.Budget) {
	m.registry.MustRegister(stored{db, budget})
}

type stored struct {
	db     *store.Store
	budget config.Budget
}

// Describe describes nothing, which leaves a collector free to choose its series.
func (stored) Describe(chan<- *prometheus.Desc) {}

func (s stored) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64, labels prometheus.Labels) {
		desc := prometheus.NewDesc(name, help, nil, labels)
		metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	loads, err1 := s.db.Loads(ctx)
	projects, err2 := s.db.Projects(ctx)
	cards, err3 := s.db.CountCards(ctx)
	spent, err4 := s.db.SpentToday(ctx, "")
	up := errors.Join(err1, err2, err3, err4) == nil
	if gauge("fsd_database_up", "Whether the database answers.", one(up), nil); !up {
		return
	}
	for queue, load := range loads {
		for state, n := range map[string]int{"waiting": load.Waiting, "running": load.Running, "failing": load.Failing} {
			gauge("fsd_jobs", "Jobs in each queue.", float64(n), prometheus.Labels{"queue": queue, "state": state})
		}
	}
	for _, p := range projects {
		gauge("fsd_repository_blocked", "Whether a problem keeps every task from running.", one(p.Problem != ""), prometheus.Labels{"repository": p.Name})
		for stage, n := range cards[p.ID] {
			gauge("fsd_tasks", "Tasks at each stage.", float64(n), prometheus.Labels{"repository": p.Name, "stage": stage})
		}
	}
	gauge("fsd_spent_today_dollars", "What agents have cost since midnight.", spent.Cost, nil)
	gauge("fsd_spent_today_tokens", "What agents have used since midnight.", float64(spent.Tokens), nil)
	gauge("fsd_budget_day_dollars", "The cap on a day's cost.", s.budget.Day, nil)
}

func one(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
