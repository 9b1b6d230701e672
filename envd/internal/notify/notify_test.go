package notify

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/outbox"
	"homeostat/internal/evidence"
	"homeostat/internal/mail"
	"homeostat/internal/mail/mailtest"
	"homeostat/internal/repairs"
	"homeostat/internal/testenv"
)

func origin() Origin {
	return Origin{Host: "web1", Zone: time.UTC, Command: "envd", Graph: func(context.Context, alert.Concern, time.Time) []byte { return nil }}
}

func flood(kind alert.Kind, severity alert.Severity) outbox.Item {
	start := time.Now().Add(-time.Minute)
	return outbox.Item{Notice: alert.Notice{
		ID: "i-1", Incident: "i", Kind: kind, Severity: severity, Start: start, Time: time.Now(),
		Concerns: []alert.Concern{{Name: "cpu", Cause: alert.Anomaly, Direction: "high", Since: start, Peak: 90, Reference: 10}},
	}}
}

func TestCulpritsAreNamedAndStayText(t *testing.T) {
	server, o, item := mailtest.Start(t, mail.StartTLS), origin(), flood(alert.Opened, alert.Warning)
	o.Evidence = evidence.In(t.TempDir())
	require.NoError(t, o.Evidence.Write(evidence.Incident{
		Version: evidence.Version, ID: evidence.NewID("cpu", item.Notice.Start), Observable: "cpu", Start: item.Notice.Start, Direction: "high", Level: "anomalous",
		Processes: &evidence.Processes{By: evidence.CPU, Total: 90, Commands: []evidence.Share{{Name: "<b>miner\r\nBcc:", Value: 90}}},
	}))
	_, err := Settings{Mail: server.Settings}.Deliverer(Mail, o)(t.Context(), item)
	require.NoError(t, err)
	got := server.Mails()[0]
	require.Equal(t, "[web1] WARNING: cpu high at 90, normally 10", got.Subject)
	require.Contains(t, got.Parts["text/plain"], "<b>miner")
	require.Contains(t, got.Parts["text/plain"], "Behind cpu:\r\n\r\nCommands by CPU")
	require.NotContains(t, got.Parts["text/plain"], "Peak", "it is said once, above")
	require.NotContains(t, got.Parts["text/plain"], "\nBcc:")
	require.Contains(t, got.Parts["text/html"], "&lt;b&gt;miner")
}

func TestObservableThatIsPastALimitAndAnomalousCountsOnce(t *testing.T) {
	o, n := origin(), flood(alert.Opened, alert.Critical).Notice
	n.Concerns = append([]alert.Concern{{Name: "cpu", Cause: alert.Limit, Since: n.Start, Peak: 90, Reference: 50}}, n.Concerns...)
	o.Evidence = evidence.In(t.TempDir())
	require.NoError(t, o.Evidence.Write(evidence.Incident{
		ID: evidence.NewID("cpu", n.Start), Observable: "cpu", Start: n.Start, Direction: "high", Level: "anomalous",
		Processes: &evidence.Processes{By: evidence.CPU, Total: 90, Commands: []evidence.Share{{Name: "miner", Value: 90}}},
	}))
	require.Equal(t, "cpu at 90, over the limit of 50", n.Headline())
	require.Len(t, o.culprits(t.Context(), n), 1)
}

func TestRepairsAreMailedEvenWithNoCulprit(t *testing.T) {
	server, o, item := mailtest.Start(t, mail.StartTLS), origin(), flood(alert.Opened, alert.Warning)
	o.Evidence = evidence.In(t.TempDir())
	start := item.Notice.Start
	require.NoError(t, o.Evidence.Write(evidence.Incident{
		ID: evidence.NewID("cpu", start), Observable: "cpu", Start: start, Direction: "high", Level: "anomalous",
		Repairs: []repairs.Repair{{Time: start.Add(-2 * time.Minute), What: "/etc/motd: replace the content", Rule: "site.cf:7"}},
	}))
	_, err := Settings{Mail: server.Settings}.Deliverer(Mail, o)(t.Context(), item)
	require.NoError(t, err)
	require.Contains(t, server.Mails()[0].Parts["text/plain"], "2m before  /etc/motd: replace the content (site.cf:7)")
}

func TestEachSeverityHasItsRecipients(t *testing.T) {
	s := mail.Settings{To: []string{"team"}, CriticalTo: []string{"pager"}}
	require.Equal(t, []string{"team"}, recipients(s, alert.Notice{Severity: alert.Warning}))
	require.Equal(t, []string{"pager"}, recipients(s, alert.Notice{Severity: alert.Critical}))
	require.Equal(t, []string{"pager", "team"}, recipients(s, alert.Notice{Severity: alert.Critical, Escalated: true}))
	require.Equal(t, []string{"pager", "team"}, recipients(s, alert.Notice{Severity: alert.Warning, Kind: alert.Eased}))
}

func TestWebhookGetsTheIncidentAndItsSecretsStayOutOfErrors(t *testing.T) {
	var got map[string]any
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&got))
		if user, _, _ := r.BasicAuth(); user != "envd" {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	post := func(user string) error {
		return origin().webhook(t.Context(), Endpoint{URL: strings.Replace(server.URL, "//", "//"+user+":secret@", 1) + "/secret"}, flood(alert.Opened, alert.Warning).Notice)
	}
	require.NoError(t, post("envd"))
	require.Subset(t, got, map[string]any{"host": "web1", "kind": "opened", "incident": "i"})
	refused := post("other")
	require.ErrorContains(t, refused, "403")
	server.Close()
	require.NotContains(t, refused.Error()+post("envd").Error(), "secret")
}

func startAlertmanager(t *testing.T) (url string) {
	program, dir := testenv.NeedProgram(t, "prometheus-alertmanager"), t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address, settings := listener.Addr().String(), filepath.Join(dir, "am.yml")
	require.NoError(t, listener.Close())
	require.NoError(t, os.WriteFile(settings, []byte("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"), 0o600))
	cmd := exec.Command(program, "--config.file="+settings, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address=")
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return "http://" + address
}

func TestRealAlertmanagerFiresEscalatesAndResolvesWhateverTheHostsClock(t *testing.T) {
	url := startAlertmanager(t)
	deliver := Settings{Alertmanager: Endpoint{URL: url + "/?tenant=a"}}.Deliverer(Alertmanager, origin())
	for _, ahead := range []time.Duration{0, 30 * time.Second, time.Hour, -time.Hour} {
		start := time.Now().Add(ahead - time.Minute)
		firingAfter := func(kind alert.Kind, severity alert.Severity) (severities []string) {
			item := flood(kind, severity)
			item.Notice.Incident, item.Notice.Start, item.Notice.Time = ahead.String(), start, time.Now().Add(ahead)
			testenv.Eventually(t, "Alertmanager to accept", func() bool {
				_, err := deliver(t.Context(), item)
				return err == nil
			})
			response, err := http.Get(url + "/api/v2/alerts")
			require.NoError(t, err)
			defer response.Body.Close()
			var alerts []postableAlert
			require.NoError(t, json.NewDecoder(response.Body).Decode(&alerts))
			for _, a := range alerts {
				severities = append(severities, a.Labels["severity"])
			}
			return severities
		}
		require.Equal(t, []string{"warning"}, firingAfter(alert.Opened, alert.Warning), ahead)
		require.Equal(t, []string{"critical"}, firingAfter(alert.Escalated, alert.Critical), ahead)
		require.Equal(t, []string{"warning"}, firingAfter(alert.Eased, alert.Warning), ahead)
		require.Equal(t, []string{"critical"}, firingAfter(alert.Escalated, alert.Critical), ahead)
		require.Empty(t, firingAfter(alert.Recovered, alert.Critical), ahead)
	}
}
