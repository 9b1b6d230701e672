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
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/mail"
	"homeostat/internal/mail/mailtest"
	"homeostat/internal/testutil/testenv"
	"homeostat/internal/units"
)

func origin() Origin {
	return Origin{Host: "web1", Zone: time.UTC, Command: "envd", Relay: []string{os.Args[0], "relay"}, Graph: func(context.Context, evidence.Concern, time.Time) []byte { return nil }}
}

func flood(kind incident.Kind, severity evidence.Severity) outbox.Item {
	start := time.Now().Add(-time.Minute)
	return outbox.Item{Notice: alert.Notice{
		ID: "i-1", Incident: "i", Kind: kind, Severity: severity, Start: start, Time: time.Now(),
		Concerns: []evidence.Concern{{Name: "cpu", Episode: "e", Cause: evidence.Anomaly, Direction: "high", Since: start, Peak: 90, Reference: 10}},
	}}
}

func TestCulpritsAreNamedAndStayText(t *testing.T) {
	server, o, item := mailtest.Start(t, mail.StartTLS), origin(), flood(incident.Opened, evidence.Warning)
	o.Past = only(evidence.Episode{
		ID: "e", Observable: "cpu", Start: item.Notice.Start, Direction: "high", Level: "anomalous",
		Processes: &evidence.Processes{By: evidence.CPU, Total: 90, Commands: []evidence.Share{{Name: "<b>miner\r\nBcc:", Value: 90}}},
	})
	_, err := Mail{server.Settings}.Destinations(o)[0].Deliver(t.Context(), item)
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
	o, n := origin(), flood(incident.Opened, evidence.Critical).Notice
	n.Concerns = append([]evidence.Concern{{Name: "cpu", Episode: "e", Cause: evidence.Limit, Since: n.Start, Peak: 90, Reference: 50}}, n.Concerns...)
	o.Past = only(evidence.Episode{
		ID: "e", Observable: "cpu", Start: n.Start, Direction: "high", Level: "anomalous",
		Processes: &evidence.Processes{By: evidence.CPU, Total: 90, Commands: []evidence.Share{{Name: "miner", Value: 90}}},
	})
	require.Equal(t, "cpu at 90, over the limit of 50", n.Headline())
	require.Len(t, o.compose(t.Context(), n).evidence, 1)
}

func TestRepairsAreMailedEvenWithNoCulprit(t *testing.T) {
	server, o, item := mailtest.Start(t, mail.StartTLS), origin(), flood(incident.Opened, evidence.Warning)
	start := item.Notice.Start
	o.Past = only(evidence.Episode{
		ID: "e", Observable: "cpu", Start: start, Direction: "high", Level: "anomalous",
		Repairs: []repairs.Repair{{Time: start.Add(-2 * time.Minute), What: "/etc/motd: replace the content", Rule: "site.cf:7"}},
	})
	_, err := Mail{server.Settings}.Destinations(o)[0].Deliver(t.Context(), item)
	require.NoError(t, err)
	require.Contains(t, server.Mails()[0].Parts["text/plain"], "2m before  /etc/motd: replace the content (site.cf:7)")
}

func TestEachSeverityHasItsRecipients(t *testing.T) {
	s := mail.Settings{To: []string{"team"}, CriticalTo: []string{"pager"}}
	require.Equal(t, []string{"team"}, recipients(s, alert.Notice{Severity: evidence.Warning}))
	require.Equal(t, []string{"pager"}, recipients(s, alert.Notice{Severity: evidence.Critical}))
	require.Equal(t, []string{"pager", "team"}, recipients(s, alert.Notice{Severity: evidence.Critical, Escalated: true}))
	require.Equal(t, []string{"pager", "team"}, recipients(s, alert.Notice{Severity: evidence.Warning, Kind: incident.Eased}))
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
		_, err := Webhook{Endpoint{URL: strings.Replace(server.URL, "//", "//"+user+":secret@", 1) + "/secret"}}.Destinations(origin())[0].Deliver(t.Context(), flood(incident.Opened, evidence.Warning))
		return err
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
	deliver := Alertmanager{Endpoint{URL: url + "/?tenant=a"}}.Destinations(origin())[0].Deliver
	for _, ahead := range []time.Duration{0, 30 * time.Second, time.Hour, -time.Hour} {
		start := time.Now().Add(ahead - time.Minute)
		firingAfter := func(kind incident.Kind, severity evidence.Severity) (severities []string) {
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
		require.Equal(t, []string{"warning"}, firingAfter(incident.Opened, evidence.Warning), ahead)
		require.Equal(t, []string{"critical"}, firingAfter(incident.Escalated, evidence.Critical), ahead)
		require.Equal(t, []string{"warning"}, firingAfter(incident.Eased, evidence.Warning), ahead)
		require.Equal(t, []string{"critical"}, firingAfter(incident.Escalated, evidence.Critical), ahead)
		require.Empty(t, firingAfter(incident.Recovered, evidence.Critical), ahead)
	}
}

// kept is a past with one episode.
type kept struct {
	episode evidence.Episode
	earlier []evidence.Incident
	changes []alert.Entry
	actions []repairs.Action
}

func only(e evidence.Episode) Past { return kept{episode: e} }

func (k kept) Episode(_ context.Context, id string) *evidence.Episode {
	if id != k.episode.ID {
		return nil
	}
	return &k.episode
}

func (k kept) Actions(string) []repairs.Action                             { return k.actions }
func (k kept) Earlier(string) []evidence.Incident                          { return k.earlier }
func (k kept) Changes(context.Context, time.Time, time.Time) []alert.Entry { return k.changes }
func (kept) Link(id string) string                                         { return "http://127.0.0.1:7309/#/incident/" + id }

func TestNoticeSaysWhatToActOnFirstAndCountsWhatIsOver(t *testing.T) {
	start := time.Date(2026, 3, 2, 5, 45, 0, 0, time.UTC)
	o, n := origin(), flood(incident.Grew, evidence.Critical).Notice
	n.Start, n.Time, n.Summary = start, start.Add(5*time.Minute), "cpu rose first, at 05:45; diskfree followed"
	n.Concerns = append(n.Concerns,
		evidence.Concern{Name: "diskfree", Cause: evidence.Forecast, Unit: units.Percent, Value: 20, Peak: 20, TimeLeft: 3 * 3600},
		evidence.Concern{Name: "diskfree", Cause: evidence.Anomaly},
		evidence.Concern{Name: "old1", Ending: evidence.Back}, evidence.Concern{Name: "old2", Ending: evidence.Back})
	o.Runbook = func(name string) string { return map[string]string{"diskfree": "https://wiki.example.org/disks"}[name] }
	o.Past = kept{
		episode: evidence.Episode{ID: "e", Direction: "high", Processes: &evidence.Processes{By: evidence.CPU, Commands: []evidence.Share{{Name: "miner", Value: 90}}}},
		earlier: []evidence.Incident{{Start: start.AddDate(0, 0, -3), End: start.AddDate(0, 0, -3).Add(12 * time.Minute), Concerns: n.Concerns}},
		changes: []alert.Entry{{Time: start.Add(-time.Minute), Text: "nginx restarted"}},
	}
	l := o.compose(t.Context(), n)
	assert.Equal(t, "[web1] CRITICAL: cpu high at 90, normally 10; diskfree at 20%, runs out in 3h", l.subject)
	opening, rest, _ := strings.Cut(l.text(), "\n\n")
	assert.Equal(t, `Since Mon 2 Mar 05:45 UTC, and now worse. Likely cause: cpu rose first, at 05:45; diskfree followed; behind it: miner.
Time left: about 3h for diskfree, until Mon 2 Mar 08:50 UTC
Just before: nginx restarted, at 05:44
Seen before: once, on Fri 27 Feb 05:45 UTC, and that was back to normal after 12m
Runbook: https://wiki.example.org/disks`, opening)
	assert.Equal(t, 1, strings.Count(rest, "* diskfree"))
	assert.Contains(t, rest, "* 2 more back to normal\n")
	assert.NotContains(t, rest, "old1")
	assert.Contains(t, l.html(""), `<a href="https://wiki.example.org/disks">`)

	n.Incident = evidence.NewID("old1", start)
	assert.Contains(t, o.compose(t.Context(), n).text(), "Seen before: old1, once,")
}

func TestRecoverySaysWhatTheAgentDidAndWhatCameOfIt(t *testing.T) {
	o, at := origin(), time.Date(2026, 3, 2, 5, 45, 0, 0, time.UTC)
	o.Past = kept{actions: []repairs.Action{{
		Time: at, What: "run /usr/sbin/nft", Culprit: "192.0.2.66", Rule: "site.cf:9", Outcome: repairs.Cured, Seconds: 120, Undone: at.Add(10 * time.Minute),
	}}}
	assert.Contains(t, o.compose(t.Context(), flood(incident.Recovered, evidence.Warning).Notice).text(),
		"The agent: 05:45 run /usr/sbin/nft, against 192.0.2.66 (site.cf:9): worked within 2m; taken back at 05:55:00\n")
}
