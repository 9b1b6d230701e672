// Package metrics serves the latest sample to Prometheus. It is given no evidence.
package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"homeostat/internal/exchange/feed"
)

// maxScrapes at once bound the memory that scrapers can cost. Further ones get status 503.
const maxScrapes = 4

// Sample is the daemon's latest round.
type Sample struct {
	Feed feed.Feed
	// Age is the time since the round, by a clock that cannot be set. Took is how long the sensors needed.
	Age, Took time.Duration
}

// Handler serves whatever latest returns, which must not wait for the sampling loop:
// a loop that is stuck is what a scrape has to show.
func Handler(version string, simulated bool, latest func() Sample) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{version, simulated, latest}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	// A compressor would cost more memory than all the rest of a scrape. With a timeout the answer is
	// made in a buffer, so a client that does not read it takes up none of the maxScrapes.
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, DisableCompression: true, Timeout: time.Minute})
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("homeostat_"+name, help, labels, nil)
}

var (
	value     = describe("value", "The latest reading, in its unit.", "observable", "unit")
	expected  = describe("expected", "The value expected at this time of the week.", "observable", "unit")
	deviation = describe("deviation", "The size of one deviation from the expected value.", "observable", "unit")
	level     = describe("level", "-2 unknown, -1 learning, 0 normal, 1 to 3 deviations, 4 anomalous.", "observable")
	score     = describe("score", "How strange the reading is: 1 is the edge of anomalous.", "observable")
	anomalous = describe("anomalous", "1 while the anomalous class is set or held.", "observable", "direction", "harmless", "kind")
	timeLeft  = describe("time_left_seconds", "Time until it is forecast to run out, while that is soon.", "observable")
	pastLimit = describe("past_limit", "1 while the reading is past a fixed limit.", "observable", "direction")

	hostAnomalous = describe("host_anomalous", "1 while host_anomalous is set or held, with its likeliest cause, and otherwise 0.", "cause")
	hostScore     = describe("host_score", "How strange the host is as a whole: 1 is the edge of anomalous.")

	buildInfo   = describe("build_info", "The daemon's version, and whether its host is simulated.", "version", "simulated")
	observables = describe("observables", "How many observables are watched.")
	sampleTime  = describe("sample_timestamp_seconds", "When the latest sample was taken.")
	sampleAge   = describe("sample_age_seconds", "Time since the latest sample.")
	sampleTook  = describe("sample_duration_seconds", "Time that the sensors needed for the latest sample.")
	interval    = describe("sample_interval_seconds", "Time between samples.")
	failing     = describe("failing", "1 while a sensor or a part of the daemon has a fault.", "source")
	faults      = describe("faults", "How many sensors and parts of the daemon have a fault.")
)

// levels are in the order of their numbers, which start at lowestLevel.
var levels = []string{feed.Unknown, feed.Learning, feed.Normal, feed.Dev1, feed.Dev2, feed.Dev3, feed.Anomalous}

const lowestLevel = -2

type collector struct {
	version   string
	simulated bool
	latest    func() Sample
}

// Describe promises nothing, since observables come and go.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(to chan<- prometheus.Metric) {
	out, s := gauges(to), c.latest()
	out.set(buildInfo, 1, c.version, strconv.FormatBool(c.simulated))
	out.set(observables, float64(len(s.Feed.Observables)))
	out.set(sampleTime, float64(s.Feed.Time.UnixMilli())/1000)
	out.set(sampleAge, s.Age.Seconds())
	out.set(sampleTook, s.Took.Seconds())
	out.set(interval, s.Feed.IntervalSeconds)
	if host := s.Feed.Host; host.Until.IsZero() {
		out.set(hostAnomalous, 0, "")
	} else {
		out.set(hostAnomalous, 1, append(slices.Clip(host.Causes), "")[0])
	}
	if s.Feed.Host.Level != feed.Learning {
		out.set(hostScore, s.Feed.Host.Score)
	}
	sources := map[string]bool{} // A user's measure may share its name with a part of the daemon.
	for _, n := range s.Feed.Diagnostics {
		if n.Failing && !sources[n.Source] {
			sources[n.Source] = true
			out.set(failing, 1, n.Source)
		}
	}
	out.set(faults, float64(len(sources)))
	for _, o := range s.Feed.Observables {
		if !o.Dormant() {
			out.observable(o)
		}
	}
}

type gauges chan<- prometheus.Metric

// set leaves out a series whose label is not UTF-8, so that it cannot spoil the scrape.
func (g gauges) set(d *prometheus.Desc, v float64, labels ...string) {
	if m, err := prometheus.NewConstMetric(d, prometheus.GaugeValue, v, labels...); err == nil {
		g <- m
	}
}

func (g gauges) observable(o feed.Observable) {
	for d, v := range map[*prometheus.Desc]*float64{value: o.Value, expected: o.Expected, deviation: o.Stddev} {
		if v != nil {
			g.set(d, *v, o.Name, string(o.Unit))
		}
	}
	g.set(level, float64(lowestLevel+max(0, slices.Index(levels, o.Level))), o.Name)
	if o.Value != nil && o.Level != feed.Learning {
		g.set(score, o.Score, o.Name)
	}
	if o.TimeLeft != nil {
		g.set(timeLeft, *o.TimeLeft, o.Name)
	}
	has := func(direction, kind string) bool {
		name := feed.DirectedClass(o.Name, direction, kind)
		return slices.ContainsFunc(o.Classes, func(c feed.Class) bool { return c.Name == name })
	}
	for _, direction := range []string{feed.High, feed.Low} {
		if has(direction, feed.Anomalous) {
			g.set(anomalous, 1, o.Name, direction, strconv.FormatBool(o.Harmless.Has(direction)), string(o.Kind))
		}
		if has(direction, feed.Limit) {
			g.set(pastLimit, 1, o.Name, direction)
		}
	}
}
