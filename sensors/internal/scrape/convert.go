package scrape

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

const (
	highQuantile = 0.95
	// lifetime outlasts a week, and no more, since labels come and go.
	lifetime = 8 * 24 * time.Hour
)

// statusLabels are the usual names of the label that has an HTTP status.
var statusLabels = []string{"code", "status", "status_code", "http_status", "http_response_status_code"}

// publicLabels have values that a program or its settings choose. Others, such as path or user, may hold what a client sent.
var publicLabels = slices.Concat(statusLabels, strings.Fields(`backend cache class cpu database db device endpoint grpc_code grpc_method
	grpc_service handler job kind level method mode name op operation outcome phase pool queue result route service state topic type`))

// stream is what is remembered of one metric with one set of labels.
type stream struct {
	observables []series.Observable
	count, sum  sensing.Rate
	buckets     []bucket
}

// bucket counts the observations up to a bound.
type bucket struct{ bound, count float64 }

// view is one way in which a metric becomes a series.
type view struct {
	// word stands between the job and the metric in the series' name.
	word, meaning string
	unit          units.Unit
	minChange     float64
	harmless      series.Directions
}

var (
	observations = view{word: "rate", meaning: "Observations of", unit: units.PerSecond, minChange: 1}
	serverErrors = view{word: "5xx", meaning: "Share of 5xx answers in", unit: units.Percent, minChange: 2, harmless: series.Directions{Low: true}}
)

// level is the view of a metric's values. Prometheus's conventions put the unit at the end of the name.
func level(metric, word, meaning string) view {
	v := view{word: word, meaning: meaning, unit: units.Number, minChange: 0.5, harmless: series.Directions{Low: word != ""}}
	switch {
	case strings.HasSuffix(metric, "_seconds"):
		v.unit, v.minChange = units.Seconds, 0.05
	case strings.HasSuffix(metric, "_bytes"):
		v.unit, v.minChange = units.Bytes, 1<<20
	case strings.HasSuffix(metric, "_ratio"):
		v.minChange = 0.05
	}
	return v
}

// rise is the view of a counter.
func rise(metric string) view {
	v := view{meaning: "Rate of", unit: units.PerSecond, minChange: 0.1}
	switch metric = strings.TrimSuffix(metric, "_total"); {
	case strings.HasSuffix(metric, "_bytes"):
		v.unit, v.minChange = units.BytesPerSecond, 100<<10
	case strings.HasSuffix(metric, "_seconds"):
		v.unit = units.Number
	}
	return v
}

// converter makes the readings of one answer.
type converter struct {
	job series.Subject
	now time.Time
	// before are the streams of the last answer. Those that go on move to streams.
	before, streams map[string]*stream
	names           map[string]bool
	readings        []series.Reading
}

// addFamily also gives the share of server errors among requests that have a status. A counter appears
// only with its first event, so that of an error has no history when it matters, and the share has.
func (c *converter) addFamily(family *dto.MetricFamily) {
	for _, m := range family.GetMetric() {
		slices.SortFunc(m.GetLabel(), func(a, b *dto.LabelPair) int { return cmp.Compare(a.GetName(), b.GetName()) })
	}
	slices.SortFunc(family.GetMetric(), func(a, b *dto.Metric) int {
		return slices.CompareFunc(a.GetLabel(), b.GetLabel(), func(a, b *dto.LabelPair) int { return cmp.Compare(a.GetValue(), b.GetValue()) })
	})
	var all, failed float64
	hasStatus, known := false, false
	for _, m := range family.GetMetric() {
		events, counts := c.addMetric(family, m)
		if class := statusClass(m); counts && class != 0 {
			hasStatus, known, all = true, known || events.Known, all+events.Value
			if class == '5' {
				failed += events.Value
			}
		}
	}
	if hasStatus {
		s := c.stream("5xx "+family.GetName(), family, nil, serverErrors)
		s.count.Next(0, c.now) // The baseline of counters that first appear in the next answer.
		c.readings = append(c.readings, s.observables[0].IsIf(100*failed/cmp.Or(all, 1), known))
	}
}

// statusClass returns the first digit of a metric's HTTP status, such as 503 or 5xx, or zero.
func statusClass(m *dto.Metric) byte {
	for _, label := range m.GetLabel() {
		if status := label.GetValue(); len(status) == 3 && status[0] >= '1' && status[0] <= '5' && slices.Contains(statusLabels, label.GetName()) {
			return status[0]
		}
	}
	return 0
}

// addMetric returns the rate of the metric's events, if it counts any.
func (c *converter) addMetric(family *dto.MetricFamily, m *dto.Metric) (events series.Reading, counts bool) {
	name, kind := family.GetName(), family.GetType()
	key := kind.String() + " " + selector(name, m.GetLabel())
	if c.streams[key] != nil {
		return events, false // The endpoint has it twice.
	}
	add := func(o series.Observable, value float64, known bool) series.Reading {
		c.readings = append(c.readings, o.IsIf(value, known && !math.IsNaN(value) && !math.IsInf(value, 0)))
		return c.readings[len(c.readings)-1]
	}
	value := m.GetCounter().GetValue() + m.GetGauge().GetValue() + m.GetUntyped().GetValue() // It is one of them at most.
	switch {
	case kind == dto.MetricType_HISTOGRAM:
		h := m.GetHistogram()
		s := c.stream(key, family, m.GetLabel(), observations, level(name, "p95", "95th percentile of"))
		count := float64(h.GetSampleCount()) + h.GetSampleCountFloat()
		for _, b := range h.GetBucket() { // OpenMetrics may leave the count to the last bucket.
			count = max(count, float64(b.GetCumulativeCount())+b.GetCumulativeCountFloat())
		}
		rate, known := s.count.Next(count, c.now)
		earlier := s.buckets
		s.buckets = bucketsOf(h, count)
		high, has := quantile(highQuantile, earlier, s.buckets)
		add(s.observables[1], high, known && has)
		return add(s.observables[0], rate, known), true
	case kind == dto.MetricType_SUMMARY:
		s := c.stream(key, family, m.GetLabel(), observations, level(name, "mean", "Mean of"))
		rate, known := s.count.Next(float64(m.GetSummary().GetSampleCount()), c.now)
		sum, hasSum := s.sum.Next(m.GetSummary().GetSampleSum(), c.now)
		add(s.observables[1], sum/rate, known && hasSum)
		return add(s.observables[0], rate, known), true
	case kind == dto.MetricType_COUNTER, kind == dto.MetricType_UNTYPED && strings.HasSuffix(name, "_total"):
		s := c.stream(key, family, m.GetLabel(), rise(name))
		if share := c.before["5xx "+name]; share != nil && c.before[key] == nil {
			s.count = share.count // A status that the last answer lacked had no events then.
		}
		rate, known := s.count.Next(value, c.now)
		return add(s.observables[0], rate, known), s.observables[0].Unit == units.PerSecond
	}
	return add(c.stream(key, family, m.GetLabel(), level(name, "", "Value of")).observables[0], value, true), false
}

// stream returns the one with this key, which a new one starts with a series for each view.
func (c *converter) stream(key string, family *dto.MetricFamily, labels []*dto.LabelPair, views ...view) *stream {
	s := c.before[key]
	if s == nil {
		s = new(stream)
		for _, v := range views {
			description := fmt.Sprintf("%s %.200s: %.200s", v.meaning, selector(family.GetName(), labels), family.GetHelp())
			s.observables = append(s.observables, series.Observable{
				Name: c.newName(key, v.word, family.GetName(), labels), Family: family.GetName(), Subject: c.job, Lifetime: lifetime,
				Description: plaintext.Safe(strings.TrimSuffix(description, ": ")), Unit: v.unit, MinChange: v.minChange, Harmless: v.harmless,
			})
		}
	}
	c.streams[key] = s
	return s
}

// newName is the job, the view's word, the metric and the values of public labels, since everyone can read it. One that
// leaves out a value, is taken or is too long ends in a checksum of the key, and so is the same after a restart.
func (c *converter) newName(key, word, metric string, labels []*dto.LabelPair) string {
	parts, hides := []string{word, metric}, false
	for _, label := range labels {
		if slices.Contains(publicLabels, label.GetName()) {
			parts = append(parts, label.GetValue())
		} else {
			hides = hides || label.GetValue() != ""
		}
	}
	name := c.job.Name + "_" + sensing.Words(strings.Join(parts, " "))
	if len(name) <= feed.MaxNameLength && feed.ValidName(name) != nil {
		name += "_value" // It ends as a class does.
	}
	if hides || c.names[name] || len(name) > feed.MaxNameLength {
		name = fmt.Sprintf("%.*s_%08x", feed.MaxNameLength-9, name, crc32.ChecksumIEEE([]byte(word+key)))
	}
	c.names[name] = true
	return name
}

func selector(metric string, labels []*dto.LabelPair) string {
	if len(labels) == 0 {
		return metric
	}
	pairs := make([]string, len(labels))
	for i, label := range labels {
		pairs[i] = fmt.Sprintf("%s=%q", label.GetName(), label.GetValue())
	}
	return metric + "{" + strings.Join(pairs, ",") + "}"
}

// bucketsOf returns the buckets in order. The last has no bound, and counts all.
func bucketsOf(h *dto.Histogram, count float64) []bucket {
	buckets := make([]bucket, 0, len(h.GetBucket())+1)
	for _, b := range h.GetBucket() {
		if b.GetUpperBound() < math.Inf(1) {
			buckets = append(buckets, bucket{b.GetUpperBound(), float64(b.GetCumulativeCount()) + b.GetCumulativeCountFloat()})
		}
	}
	slices.SortFunc(buckets, func(a, b bucket) int { return cmp.Compare(a.bound, b.bound) })
	return append(buckets, bucket{math.Inf(1), count})
}

// quantile estimates one of the observations made between two scrapes, as Prometheus's histogram_quantile does:
// they are taken to lie evenly in each bucket, and beyond the highest bound to be at it.
func quantile(q float64, before, now []bucket) (value float64, known bool) {
	last := len(now) - 1
	if last < 1 || !slices.EqualFunc(before, now, func(a, b bucket) bool { return a.bound == b.bound && a.count <= b.count }) {
		return 0, false
	}
	rank := q * (now[last].count - before[last].count)
	below := bucket{bound: min(0, now[0].bound)}
	for i, b := range now[:last] {
		if b.count -= before[i].count; b.count >= rank {
			return below.bound + (b.bound-below.bound)*(rank-below.count)/(b.count-below.count), rank > 0
		}
		below = b
	}
	return below.bound, true
}
