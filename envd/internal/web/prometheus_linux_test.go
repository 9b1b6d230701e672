package web_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/web/metrics"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
)

const packaging = "../../../packaging/"

func TestAlertRules(t *testing.T) {
	t.Parallel()
	output(t, testenv.NeedProgram(t, "promtool"), "test", "rules", packaging+"prometheus/testdata/rules.test.yml")
}

// troubledHost serves the metrics of what cannot be brought about quickly: a forecast, and a service that died.
func troubledHost(t *testing.T) (origin string) {
	sample := metrics.Sample{Feed: feed.Feed{Observables: []feed.Observable{
		{Name: "diskfree", Value: new(9.0), TimeLeft: new(7200.0)},
		{Name: "svc_up_shop", Kind: series.Service, Value: new(0.0), Classes: []feed.Class{{Name: "svc_up_shop_low_anomalous"}}},
	}}}
	server := httptest.NewServer(metrics.Handler("test", true, func() metrics.Sample { return sample }))
	t.Cleanup(server.Close)
	return server.URL
}

// The fleet is a real daemon, which is past a limit and has a failing sensor; the demo, which is anomalous; and troubledHost.
func isWatchedInAFleet(t *testing.T, demoLink string) {
	h := newHost(t, `listen = '127.0.0.1:0'
		[[measure]]
		name = 'dial'
		command = 'echo 7'
		[[measure]]
		name = 'broken'
		command = 'false'
		[observable.dial]
		limit_above = 5`)
	actual, _ := split(h.run(nil).link())
	demo, _ := split(demoLink)
	prometheus, alertmanager := startPrometheus(t, actual, demo, troubledHost(t))
	for origin, lines := range map[string][]string{
		actual: {`homeostat_value{observable="dial",unit=""} 7`, `homeostat_level{observable="broken"} -2`, `homeostat_failing{source="measure broken"} 1`},
		demo:   {`homeostat_anomalous{direction="high",harmless="false",kind="",observable="wwws_in"} 1`, `simulated="true"`},
	} {
		for _, line := range lines {
			testenv.Eventually(t, line, func() bool { return strings.Contains(get(t, origin+"/metrics").body, line) })
		}
		text := get(t, origin+"/metrics").body
		assert.NotRegexp(t, `203\.0\.113|php-fpm`, text, "metrics must hold no evidence")
		check := exec.Command(testenv.NeedProgram(t, "promtool"), "check", "metrics")
		check.Stdin = strings.NewReader(text)
		complaints, err := check.CombinedOutput()
		assert.NoError(t, err, "%s", complaints)
	}

	testenv.Eventually(t, "the alert", func() bool {
		return regexp.MustCompile(`dial on \S+ is past its high limit`).MatchString(get(t, alertmanager+"/api/v2/alerts").body)
	})
	for _, query := range append(dashboardQueries(t), `ALERTS{alertname="HomeostatServiceDown", service="shop"}`, `ALERTS{alertname="HomeostatRunningOut"}`) {
		testenv.Eventually(t, "a result of "+query, func() bool {
			answer := get(t, prometheus+"/api/v1/query?query="+url.QueryEscape(query)).body
			require.NotContains(t, answer, `"status":"error"`, query)
			return strings.Contains(answer, `"value":`)
		})
	}
}

func startPrometheus(t *testing.T, targets ...string) (prometheusURL, alertmanagerURL string) {
	dir, prometheus, alertmanager := t.TempDir(), freeAddress(t), freeAddress(t)
	rules, err := filepath.Abs(packaging + "prometheus/homeostat.rules.yml")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(dir+"/alertmanager.yml", []byte("route: {receiver: nobody}\nreceivers: [{name: nobody}]"), 0o600))
	require.NoError(t, os.WriteFile(dir+"/prometheus.yml", fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}
scrape_configs: [{job_name: homeostat, static_configs: [{targets: ['%s']}]}]
`, rules, alertmanager, strings.ReplaceAll(strings.Join(targets, "', '"), "http://", "")), 0o600))
	start(t, nil, testenv.NeedProgram(t, "prometheus-alertmanager"), "--config.file", dir+"/alertmanager.yml",
		"--storage.path", dir+"/alerts", "--web.listen-address", alertmanager, "--cluster.listen-address=")
	start(t, nil, testenv.NeedProgram(t, "prometheus"), "--config.file", dir+"/prometheus.yml",
		"--storage.tsdb.path", dir+"/data", "--web.listen-address", prometheus, "--rules.alert.resend-delay", "1s",
		"--scrape.discovery-reload-interval", "100ms")
	return "http://" + prometheus, "http://" + alertmanager
}

// dashboardQueries are those of the panels and variables, filled in as Grafana would.
func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	text, err := os.ReadFile(packaging + "grafana/homeostat.json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &dashboard))
	fill := strings.NewReplacer("$job", "homeostat", "$instance", ".+", "$observable", "cpu")
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets)
		for _, target := range panel.Targets {
			// Without its fallback, a query that finds nothing is noticed.
			queries = append(queries, fill.Replace(target.Expr), fill.Replace(strings.TrimSuffix(target.Expr, " or vector(0)")))
		}
	}
	labelValues := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, fill.Replace(labelValues.ReplaceAllString(variable.Query, `$1 and on ($2) {$2!=""}`)))
		}
	}
	require.NotEmpty(t, queries)
	return queries
}
