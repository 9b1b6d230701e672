package sensors

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/require"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
)

func serve(t testing.TB, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

// counting is a server that only counts its requests.
func counting(t *testing.T) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	return serve(t, func(http.ResponseWriter, *http.Request) { requests.Add(1) }).URL, requests
}

func (r result) details(name string) string {
	reading, _ := r.find(name)
	return strings.Join(reading.Details, "\n")
}

func (f *fixture) scrape(scrapes ...Scrape) *fixture {
	settings := f.settings()
	settings.Scrapes = scrapes
	require.NoError(f, f.host.Reconfigure(settings))
	return f
}

func TestProbeThatFailsIsDownFromTheFirstSampleAndSaysWhy(t *testing.T) {
	elsewhere, strays := counting(t)
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/broken":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/moved":
			http.Redirect(w, r, "/broken", http.StatusFound)
		case "/away":
			http.Redirect(w, r, elsewhere, http.StatusFound)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/hung":
			<-r.Context().Done()
		default:
			_, _ = io.WriteString(w, "all is well")
		}
	})
	closed := serve(t, nil)
	closed.Close()
	address := func(s *httptest.Server) string { return s.Listener.Addr().String() }
	causes := map[Measure]string{
		{Name: "well", HTTP: site.URL, Match: "is well$"}:                        "",
		{Name: "away", HTTP: site.URL + "/away"}:                                 "",
		{Name: "open", TCP: address(site)}:                                       "",
		{Name: "wrong", HTTP: site.URL, Match: "ready"}:                          "nothing in it fits match",
		{Name: "broken", HTTP: site.URL + "/broken"}:                             "503 Service Unavailable",
		{Name: "moved", HTTP: site.URL + "/moved"}:                               "503",
		{Name: "loop", HTTP: site.URL + "/loop"}:                                 "more than 5 redirects",
		{Name: "hung", HTTP: site.URL + "/hung", Timeout: "50ms"}:                "no answer within the timeout",
		{Name: "gone", HTTP: "http://me:secret@" + address(closed) + "/?secret"}: "connection refused",
		{Name: "shut", TCP: address(closed)}:                                     "connection refused",
	}
	for m, cause := range causes {
		got := newFixture(t, m).sample()
		up, _ := got.find(m.Name + "_up")
		require.Empty(t, got.health("measure "+m.Name).Problem)
		require.NotContains(t, fmt.Sprint(got.Sample), "secret")
		if cause == "" {
			got.is(up.Name, 1)
			require.Positive(t, got.value(m.Name))
			continue
		}
		require.Less(t, got.value(up.Name), *up.LimitBelow)
		require.Contains(t, got.details(up.Name), cause)
		got.unknown(m.Name)
	}
	require.Zero(t, strays.Load())
}

func TestOfflineHostContactsNothingAndRunsNothing(t *testing.T) {
	url, requests := counting(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	f, ran := newFixture(t), t.TempDir()+"/ran"
	settings := f.settings(Measure{Name: "site", HTTP: url}, Measure{Name: "port", TCP: listener.Addr().String()}, Measure{Name: "job", Command: "touch " + ran})
	settings.Scrapes, settings.Offline = []Scrape{{Name: "app", URL: url}}, true
	require.NoError(t, f.host.Reconfigure(settings))
	got := f.sample()
	for _, name := range []string{"site", "site_up", "port_up", "job", "app_up"} {
		got.unknown(name)
	}
	require.Zero(t, requests.Load())
	require.NoFileExists(t, ran)
	require.Equal(t, series.Globs{"site", "site_up", "app_up", "app_*"}, settings.Dropped(Settings{Measures: settings.Measures[1:]}))
}

func TestClientLibrarysMetricsBecomeRatesAndQuantiles(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	with := promauto.With(registry)
	requests := with.NewCounterVec(prometheus.CounterOpts{Name: "requests_total"}, []string{"method", "code"})
	latency := with.NewHistogram(prometheus.HistogramOpts{Name: "latency_seconds", Buckets: []float64{0.1, 1, 2}})
	sizes := with.NewSummary(prometheus.SummaryOpts{Name: "size_bytes", Objectives: map[float64]float64{0.5: 0.1}})
	queue := with.NewGaugeVec(prometheus.GaugeOpts{Name: "queue"}, []string{"name"})
	for n, name := range []string{"high", "a-b", "a/b", strings.Repeat("x", 300)} {
		queue.WithLabelValues(name).Set(float64(n))
	}
	with.NewGaugeVec(prometheus.GaugeOpts{Name: "resets"}, []string{"path"}).WithLabelValues("/hunter2").Set(1)
	server := serve(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{EnableOpenMetrics: true}).ServeHTTP)
	f := newFixture(t).scrape(Scrape{Name: "app", URL: server.URL})

	requests.WithLabelValues("GET", "200").Add(1000)
	latency.Observe(50)
	first := f.sample()
	first.unknown("app_requests_total_200_get")
	first.is("app_queue_high_value", 0)
	first.is("app_queue_a_b", 1)
	first.absent("app_go_goroutines")
	names := map[string]bool{}
	for _, r := range first.Readings {
		if r.Sensor == "scrape app" {
			require.NoError(t, feed.ValidName(r.Name))
			require.NotContains(t, r.Name, "hunter2", "names are public")
			require.Equal(t, series.Subject{Kind: series.Job, Name: "app"}, r.Subject)
			names[r.Name] = true
		}
	}
	require.Len(t, names, 12)

	requests.WithLabelValues("GET", "200").Add(30)
	requests.WithLabelValues("GET", "503").Inc()
	for n := range 100 {
		latency.Observe(0.05 + float64(n/90)) // 90 are in the first bucket, and 10 in the third.
		sizes.Observe(300)
	}
	got := f.sample()
	got.is("app_requests_total_200_get", 30)
	got.is("app_5xx_requests_total", 100.0/31)
	got.is("app_rate_latency_seconds", 100)
	got.is("app_p95_latency_seconds", 1.5)
	got.is("app_mean_size_bytes", 300)

	requests.WithLabelValues("GET", "200").Add(30)
	requests.WithLabelValues("GET", "503").Add(10)
	got = f.sample()
	got.is("app_5xx_requests_total", 25)
	got.is("app_rate_latency_seconds", 0)
	got.unknown("app_p95_latency_seconds")
	got.unknown("app_mean_size_bytes")

	requests.Reset()
	requests.WithLabelValues("GET", "200").Inc()
	f.sample().unknown("app_requests_total_200_get")

	server.Close()
	got = f.sample()
	got.is("app_up", 0)
	got.unknown("app_queue_a_b")
	require.Empty(t, got.health("scrape app").Problem)
}

func TestOpenMetricsAndWhatElsePrometheusAcceptsIsRead(t *testing.T) {
	const answer = `# TYPE jobs counter
# UNIT jobs jobs
# HELP jobs Those that are \"done\", in C:\spool.
jobs_total{queue="a} # b"} N0 1520879607.789 # {trace_id="KOO5S4vxi0o"} 0.67
jobs_created{queue="a} # b"} 1520430000.123
# TYPE wait_seconds histogram
wait_seconds_bucket{op="get",le="1.0"} N00 # {trace_id="oHg5SJYRHA0"} 0.8 1520879607.789
wait_seconds_bucket{op="get",le="+Inf"} N00
wait_seconds_created{op="get"} 1520430000.123
wait_seconds_bucket{op="put",le="1.0"} N0
wait_seconds_bucket{op="put",le="+Inf"} N0
# TYPE mode stateset
mode{mode="primary"} 1
# TYPE build info
build_info{version="1"} 1
# TYPE depth unknown
depth {queue="a",} 7
#	TYPE	sent	counter
sent{queue="a"}	N0
# HELP sent Once.
# HELP sent Twice.
# TYPE sent counter
sent{queue="b"} N00
# TYPE "my size" gauge
{"my size"} 3
# TYPE "my work" counter
{"my work"} N0
# TYPE call summary
call_sum N0
# TYPE call_count counter
call_count N
# EOF
`
	for _, metrics := range [][]string{nil, {"jobs_total", "wait_seconds", "mode", "depth", "sent", "my*", "call*"}} {
		var count atomic.Int32
		server := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Accept"), "*/*") {
				w.WriteHeader(http.StatusNotAcceptable)
			}
			_, _ = io.WriteString(w, regexp.MustCompile(`\bN(0*)\b`).ReplaceAllString(answer, fmt.Sprint(count.Add(1), "${1}")))
		})
		f := newFixture(t).scrape(Scrape{Name: "app", URL: server.URL, Metrics: metrics})
		require.Empty(t, f.sample().health("scrape app").Detail)
		got := f.sample()
		for name, want := range map[string]float64{
			"jobs_total_a_b": 10, "rate_wait_seconds_get": 100, "rate_wait_seconds_put": 10, "p95_wait_seconds_put": 0.95, "mode_primary": 1,
			"depth_a": 7, "sent_a": 10, "sent_b": 100, "my_size": 3, "my_work": 10, "mean_call": 10,
		} {
			got.is("app_"+name, want)
		}
	}
}

func TestEndpointThatCannotBeUsedSaysWhatToDo(t *testing.T) {
	var large strings.Builder
	for n := range 300 {
		fmt.Fprintf(&large, "by_user{user=\"%d\"} 1\n", n)
	}
	large.WriteString("# TYPE depth gauge\r\ndepth 7")
	elsewhere, strays := counting(t)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/page":
			_, _ = io.WriteString(w, "<html>secret</html>")
		case "/away":
			http.Redirect(w, r, elsewhere, http.StatusFound)
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, "# "+strings.Repeat("x", 30000)+"\n")
			}
		default:
			_, _ = io.WriteString(w, large.String())
		}
	})
	for path, want := range map[string][2]string{
		"/":        {"more than 200 series; choose fewer", "by_user (300), depth (1)"},
		"/page":    {"not in Prometheus's text format", "<html>secret"},
		"/away":    {"redirects to another address", "give it as the url"},
		"/endless": {"too large", "16 MiB"},
	} {
		job := Scrape{Name: "app", URL: server.URL + path, Timeout: "1m"}
		got := newFixture(t).scrape(job).sample()
		got.is("app_up", 1)
		health := got.health("scrape app")
		require.Contains(t, health.Problem, want[0])
		require.NotContains(t, health.Problem, want[1])
		require.Contains(t, health.Detail, want[1])
		require.ErrorContains(t, job.Try(t.Context(), nil), want[1])
	}
	require.Zero(t, strays.Load())
	got := newFixture(t).scrape(Scrape{Name: "app", URL: server.URL, Metrics: []string{"dep*"}}).sample()
	got.is("app_depth", 7)
	got.absent("app_by_user_1")
}

func TestProbesAndScrapesAreChecked(t *testing.T) {
	bad := Settings{
		Measures: []Measure{
			{Name: "a", HTTP: "localhost:80"}, {Name: "b", TCP: "localhost"}, {Name: "c", TCP: "localhost:1", Match: "x"},
			{Name: "d", HTTP: "http://localhost", Counter: true}, {Name: "e", HTTP: "http://localhost", TCP: "localhost:1"},
		},
		Scrapes: []Scrape{{Name: "a", URL: "file:///etc/passwd", Metrics: []string{"["}}, {URL: "http://localhost"}},
	}
	for _, want := range []string{
		`"a": http is not an http`, "not a host and a port", "match does not go with tcp", "remove counter", `"e": has 2 of`,
		`scrape "a": url is not`, `metrics: "["`, "scrape number 2", `named "a_up"`,
	} {
		require.ErrorContains(t, bad.Validate(), want)
	}
}
