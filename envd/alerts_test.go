package envd

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/config"
	"homeostat/envd/internal/alert"
	"homeostat/envd/query"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/mail"
	"homeostat/internal/mail/mailtest"
	"homeostat/internal/testutil/testenv"
)

// mailed is a simulation that sends to a real server, and in which every disk has a limit.
type mailed struct {
	*simulation
	server *mailtest.Server
}

func simulateMail(t *testing.T, settings string) mailed {
	server := mailtest.Start(t, mail.StartTLS)
	return mailed{simulate(t, time.Minute, server.Table()+settings+"\n[observable.'disk*']\nlimit_below = 5\n"), server}
}

func (m mailed) disk(free float64, minutes int) {
	for range minutes {
		m.sample(map[string]float64{"disk": free})
	}
}

// badges waits for the outbox to empty, and gives the first words of each subject so far.
func (m mailed) badges() (badges []string) {
	testenv.Eventually(m.t, "the outbox to empty", func() bool {
		waiting, _ := m.alerts.box.Backlog("mail")
		return waiting == 0
	})
	for _, got := range m.server.Mails() {
		_, subject, _ := strings.Cut(got.Subject, "] ")
		badge, _, _ := strings.Cut(subject, ":")
		badges = append(badges, badge)
	}
	return badges
}

func TestTwentyFlappingLimitsMakeOneMailAndOneRecoveryInItsThread(t *testing.T) {
	m := simulateMail(t, "")
	for minute := range 90 {
		values := map[string]float64{}
		for i := range 20 {
			values[fmt.Sprint("disk", i)] = 5.01
			if minute < 60 && (minute/(1+i%3)+i)%2 == 0 {
				values[fmt.Sprint("disk", i)] = 4.99
			}
		}
		m.sample(values)
	}
	require.Equal(t, []string{"CRITICAL", "RECOVERED"}, m.badges())
	mails := m.server.Mails()
	require.Contains(t, mails[1].Parts["text/plain"], "19 more back to normal")
	require.Equal(t, mails[0].Header.Get("Message-ID"), mails[1].Header.Get("In-Reply-To"))
	require.NotEmpty(t, mails[1].Header.Get("References"))
}

func TestDiskThatStaysFullKeepsFiringUntilAcknowledged(t *testing.T) {
	m := simulateMail(t, "[alerts]\nremind_every = '24h'")
	m.interval = 20 * time.Minute
	m.stop()
	m.start()
	m.skipCheckpoints()
	m.disk(0, 49*3)
	require.Equal(t, "normal", m.observable("disk").Level, "the learner is used to it")
	want := []string{"CRITICAL", "STILL CRITICAL", "STILL CRITICAL"}
	require.Equal(t, want, m.badges())
	_, err := query.Silences{Dirs: m.dirs}.Acknowledge("disk", m.clock)
	require.NoError(t, err)
	m.disk(0, 25*3)
	require.Equal(t, want, m.badges())
}

func TestRestartCrashAndReloadNeitherRepeatNorRecoverNorResetTheReminder(t *testing.T) {
	m := simulateMail(t, "[alerts]\nremind_every = '52m'")
	for _, interrupt := range []func(){m.stop, m.crash} {
		m.disk(1, 16)
		require.Equal(t, []string{"CRITICAL"}, m.badges())
		interrupt()
		m.clock = m.clock.Add(3 * time.Hour)
		m.start()
	}
	m.disk(1, 10)
	m.reload()
	m.disk(1, 10)
	require.Equal(t, []string{"CRITICAL"}, m.badges())
	m.disk(1, 1)
	require.Equal(t, []string{"CRITICAL", "STILL CRITICAL"}, m.badges())
}

func TestServerThatRefusesAndThenStallsLosesNoAlertAndDelaysNoSample(t *testing.T) {
	m := simulateMail(t, "timeout = '2s'\n[alerts]\nremind_every = 'off'")
	for _, phase := range []struct {
		mood mailtest.Mood
		text string
	}{{mailtest.Refusing, "try again later"}, {mailtest.Stalling, "STARTTLS: no answer within 2s"}} {
		m.server.Become(phase.mood)
		testenv.Eventually(t, "status to say "+phase.text, func() bool {
			m.disk(1, 1)
			return strings.Contains(m.notice("mail"), phase.text)
		})
	}
	require.NotContains(t, strings.Join(m.log, "\n"), mailtest.Password)
	m.server.Become(mailtest.Accepting)
	m.stop()
	m.start()
	m.disk(1, 1)
	require.Equal(t, []string{"CRITICAL"}, m.badges())
	m.disk(1, 1)
	require.Empty(t, m.notice("mail"))
}

func TestMaintenanceWindowSilencesAndPausesLearningAsARebuildDoes(t *testing.T) {
	m := simulateMail(t, "[[maintenance]]\nwhen = 'Monday.(Hr01|Hr02)'\nobservables = ['dis*']\npause_learning = true")
	m.disk(50, 60)
	m.disk(1, 120)
	require.Empty(t, m.badges())
	require.Contains(t, m.notice("silence"), "dis*")
	m.disk(1, 10)
	require.Equal(t, []string{"CRITICAL"}, m.badges())
	require.EqualValues(t, 70, m.observable("disk").Samples)
	require.Len(t, m.overview().Periods, 1)
	m.archive.Relearn("asked")
	m.disk(1, 2)
	require.EqualValues(t, 72, m.observable("disk").Samples)
}

func TestSilenceSetWhileTheDaemonIsDownHoldsUntilItExpires(t *testing.T) {
	m := simulateMail(t, "")
	m.disk(50, 1)
	m.stop()
	_, _, err := query.Silences{Dirs: m.dirs}.Add(query.Silence{Since: m.clock, Until: m.clock.Add(time.Hour)})
	require.NoError(t, err)
	m.start()
	m.disk(1, 60)
	require.Empty(t, m.badges())
	m.disk(1, 1)
	require.Equal(t, []string{"CRITICAL"}, m.badges())
}

func TestLearnedAnomalyIsAWarningOnceEnoughIsLearned(t *testing.T) {
	m := simulateMail(t, "[alerts]\nlearn_first = '5h'")
	m.skipCheckpoints()
	m.x(100, 200)
	m.x(400, 10)
	require.Equal(t, "anomalous", m.observable("x").Level)
	m.x(100, 200)
	require.Empty(t, m.badges())
	m.x(2000, 20)
	m.x(100, 30)
	require.Equal(t, []string{"WARNING", "RECOVERED"}, m.badges())
}

func TestIncidentEndsAsSoonAsTheSettingsDropItsObservable(t *testing.T) {
	const measure = "[[measure]]\nname = 'disk'\nfile = '/none'\n"
	for _, next := range []string{"", measure + "[observable.disk]\noff = true"} {
		m := simulateMail(t, measure)
		m.disk(1, 2)
		m.writeSettings(m.server.Table() + next)
		m.reload()
		m.sample(nil)
		require.Equal(t, []string{"CRITICAL", "NO LONGER MEASURED"}, m.badges(), next)
	}
}

func TestMailSaysWhichValuesAreWithinTheirLimitOrOld(t *testing.T) {
	m := simulateMail(t, "[alerts]\nremind_every = '10m'")
	m.sample(map[string]float64{"disk1": 1, "disk2": 2, "disk3": 3})
	for range 10 {
		m.sample(map[string]float64{"disk1": 9, "disk3": 3})
	}
	require.Equal(t, []string{"CRITICAL", "STILL CRITICAL"}, m.badges())
	reminder := m.server.Mails()[1]
	require.Contains(t, reminder.Subject, "disk3 at 3")
	require.Regexp(t, `(?s)Now 3\..*Now 9, which is within the limit.*no reading now. The last was 2`, reminder.Parts["text/plain"])
}

func TestStatusSaysWhatTheCapHoldsBack(t *testing.T) {
	m := simulateMail(t, "[alerts]\nmax_per_hour = 1")
	m.disk(1, 1)
	m.disk(50, 20)
	require.Contains(t, m.notice("mail cap"), "holds back 1")
	m.disk(50, 45)
	require.Empty(t, m.notice("mail cap"))
	require.Len(t, m.badges(), 2)
}

func TestPermanentRefusalIsShownAndNotRepeatedAndLaterMailGoesOn(t *testing.T) {
	m := simulateMail(t, "")
	m.server.Become(mailtest.Rejecting)
	m.disk(1, 2)
	require.Empty(t, m.badges())
	m.server.Become(mailtest.Accepting)
	m.disk(1, 1)
	assert.Contains(t, m.notice("mail"), "looks like spam")
	public, err := os.ReadFile(feed.Path(m.dirs.Run))
	require.NoError(t, err)
	assert.NotContains(t, string(public), "spam", "the server's words are private")

	m.disk(50, 20)
	assert.Equal(t, []string{"RECOVERED"}, m.badges())
	m.disk(50, 1)
	assert.Contains(t, m.notice("mail"), "1 refused for good")
}

func TestMailWaitsForAWrongPasswordToBeMended(t *testing.T) {
	m := simulateMail(t, "")
	require.NoError(t, os.WriteFile(m.server.Settings.PasswordFile, []byte("stale"), 0o600))
	testenv.Eventually(t, "the refusal in status", func() bool {
		m.disk(1, 1)
		return strings.Contains(m.notice("mail"), "for a reload")
	})
	require.NoError(t, os.WriteFile(m.server.Settings.PasswordFile, []byte(mailtest.Password), 0o600))
	m.reload()
	m.disk(1, 1)
	assert.Equal(t, "CRITICAL", m.badges()[0])
}

func TestDestinationThatIsAddedDuringAnIncidentIsToldOfItOnce(t *testing.T) {
	const limit = "[observable.disk]\nlimit_below = 5\n"
	m := mailed{simulate(t, time.Minute, limit), mailtest.Start(t, mail.StartTLS)}
	m.disk(1, 3)
	m.writeSettings(m.server.Table() + limit)
	for range 2 {
		m.stop()
		m.start()
		m.disk(1, 3)
	}
	m.disk(50, 20)
	require.Equal(t, []string{"CRITICAL", "RECOVERED"}, m.badges())
}

func TestDestinationThatIsAddedDuringASilenceWaitsForItsEnd(t *testing.T) {
	const limit = "[observable.disk]\nlimit_below = 5\n"
	m := mailed{simulate(t, time.Minute, limit), mailtest.Start(t, mail.StartTLS)}
	m.disk(1, 3)
	_, _, err := query.Silences{Dirs: m.dirs}.Add(query.Silence{Since: m.clock, Until: m.clock.Add(10 * time.Minute)})
	require.NoError(t, err)
	m.writeSettings(m.server.Table() + limit)
	m.reload()
	m.disk(1, 5)
	require.Empty(t, m.badges())
	m.disk(1, 10)
	require.Equal(t, []string{"CRITICAL"}, m.badges())
}

func TestIncidentHasOneIDEverywhereWithOrWithoutAlerts(t *testing.T) {
	const limits = "[observable.'disk*']\nlimit_below = 5\n"
	server := mailtest.Start(t, mail.StartTLS)
	for _, destination := range []string{"", server.Table()} {
		m := mailed{simulate(t, time.Minute, destination+limits), server}
		m.sample(map[string]float64{"disk1": 1, "disk2": 50})
		m.sample(map[string]float64{"disk1": 1, "disk2": 2})
		id := m.observable("disk1").Incident
		require.Equal(t, "20260302T000000.000Z-disk1", id)
		require.Equal(t, id, m.observable("disk2").Incident)
		for _, e := range m.kept() {
			require.Equal(t, id, e.Incident)
		}
		acknowledged, err := query.Silences{Dirs: m.dirs}.Acknowledge(id, m.clock)
		require.NoError(t, err)
		require.Equal(t, id, acknowledged.Incident)

		for range 20 {
			m.sample(map[string]float64{"disk1": 50, "disk2": 50})
		}
		shown, err := query.Show(t.Context(), query.ShowOptions{Options: query.Options{Dirs: m.dirs, Config: m.config, Logf: t.Errorf}}, m.status(), id)
		require.NoError(t, err)
		require.Len(t, shown, 2)
		require.Regexp(t, id+`.*for 1m\n.*disk1 at 1.*; over\n.*disk2 at 2.*; over\n`, shown[0].Text())
		if destination != "" {
			require.Equal(t, []string{"CRITICAL", "RECOVERED"}, m.badges())
			require.Contains(t, server.Mails()[0].Parts["text/plain"], "ack "+id)
		}
		m.sample(map[string]float64{"disk1": 1, "disk2": 50})
		_, err = query.Silences{Dirs: m.dirs}.Acknowledge(id, m.clock)
		require.ErrorContains(t, err, "is over", "an old mail's command must not acknowledge later trouble")
	}
}

// hooks records what each path of a server on loopback is sent.
type hooks struct {
	*httptest.Server
	mutex sync.Mutex
	got   map[string][]string
}

func startHooks(t *testing.T) *hooks {
	h := &hooks{got: map[string][]string{}}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var n alert.Notice
		_ = json.NewDecoder(r.Body).Decode(&n) // A heartbeat has no body.
		h.mutex.Lock()
		defer h.mutex.Unlock()
		if h.got[r.URL.Path] = append(h.got[r.URL.Path], fmt.Sprint(n.Kind, " ", n.Closes)); r.URL.Path == "/down" {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *hooks) at(path string) []string {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.Clone(h.got[path])
}

func TestEditedDestinationGetsWhatWaitedAndHearsTheEndOfWhatIsOpen(t *testing.T) {
	h, file := startHooks(t), filepath.Join(t.TempDir(), "url")
	require.NoError(t, os.WriteFile(file, []byte(h.URL+"/file"), 0o600))
	settings := func(tables string) string {
		return "[observable.disk]\nlimit_below = 5\n" + strings.ReplaceAll(tables, "URL", h.URL) + "\n[[notify]]\nurl = '" + h.URL + "/other'\n"
	}
	m := mailed{simulation: simulate(t, time.Minute, settings("[[notify]]\nurl = 'URL/down'"))}
	edit := func(tables string) {
		m.stop()
		m.writeSettings(settings(tables))
		m.start()
	}
	m.disk(1, 3)
	m.disk(50, 20)
	m.disk(1, 3)
	edit("[[notify]]\ncommand = '/bin/true'\n[[notify]]\nurl = 'URL/mended'")
	m.disk(1, 1)
	testenv.Eventually(t, "what waited", func() bool { return len(h.at("/mended")) == 3 })
	require.ElementsMatch(t, []string{"opened false", "recovered true", "opened false"}, h.at("/mended"))
	edit("[[notify]]\nname = 'ops'\nurl_file = '" + file + "'")
	m.disk(50, 70) // A relapse must be calm for longer.
	testenv.Eventually(t, "its end alone", func() bool { return slices.Equal(h.at("/file"), []string{"recovered true"}) })
	testenv.Eventually(t, "the other's own four", func() bool { return len(h.at("/other")) == 4 })
}

func TestEachDestinationHearsTheEndOfWhatItChoseAndABacktestSaysTheSame(t *testing.T) {
	h := startHooks(t)
	s := simulate(t, time.Minute, strings.ReplaceAll(`
[[notify]]
name = "pager"
url = "HOOKS/pager"
severities = ["critical"]
[[notify]]
name = "queues"
url = "HOOKS/queues"
observables = ["Q*"]
[[notify]]
name = "down"
url = "HOOKS/down"
[observable."*"]
limit_above = 5
[observable.queue]
limit_severity = "warning"
`, "HOOKS", h.URL))
	for minute := range 80 {
		if minute == 10 {
			testenv.Eventually(t, "the page", func() bool { return len(h.at("/pager")) == 1 })
			s.stop()
			s.start()
		}
		s.sample(map[string]float64{"disk": map[bool]float64{true: 9}[minute < 20], "queue": map[bool]float64{true: 9}[minute < 60]})
	}
	testenv.Eventually(t, "the last notices", func() bool { return len(h.at("/pager")) == 2 && len(h.at("/queues")) == 3 })
	require.Equal(t, []string{"opened false", "eased true"}, h.at("/pager"))
	require.Equal(t, []string{"opened false", "eased false", "recovered true"}, h.at("/queues"))
	require.Contains(t, s.notice("notify down"), "waiting in the outbox")

	trial, err := s.query().BacktestAlerts(t.Context(), query.Range{}, nil)
	require.NoError(t, err)
	var tried []string
	for _, n := range trial.Notices {
		tried = append(tried, fmt.Sprint(n.Kind, len(n.Destinations)))
	}
	require.Equal(t, []string{"opened3", "eased3", "recovered2"}, tried)

	draft, err := config.Parse("draft.toml", []byte("[observable.'*']\nlimit_above = 5\n[observable.disk]\noff = true"))
	require.NoError(t, err)
	trial, err = s.query().BacktestAlerts(t.Context(), query.Range{}, draft)
	require.NoError(t, err)
	require.Equal(t, "queue at 9, over the limit of 5", trial.Notices[0].Text, "what the draft switches off says nothing")
}

func TestHeartbeatThatFailedIsTriedAgainLongBeforeItsPeriodEnds(t *testing.T) {
	h := startHooks(t)
	s := simulate(t, time.Minute, fmt.Sprintf("[heartbeat]\nurl = '%s/down'\nevery = '1h'", h.URL))
	for range 3 {
		s.x(100, 1)
		require.NotNil(t, s.alerts.heart.result)
		testenv.Eventually(t, "the request to end", func() bool { return len(s.alerts.heart.result) > 0 })
	}
}

func TestHeartbeatStopsWhileSamplingOrDeliveryFails(t *testing.T) {
	h := startHooks(t)
	s := simulate(t, time.Minute, fmt.Sprintf("[heartbeat]\nurl = '%s/beat'\n[webhook]\nurl = '%[1]s/down'\n[observable.x]\nlimit_above = 500", h.URL))
	beats := func(sample func()) int {
		before := len(h.at("/beat"))
		for range 3 {
			sample()
			testenv.Eventually(t, "the request to end", func() bool { return s.alerts.heart.result == nil || len(s.alerts.heart.result) > 0 })
		}
		return len(h.at("/beat")) - before
	}
	require.Equal(t, 3, beats(func() { s.x(100, 1) }))
	require.Zero(t, beats(func() { s.sample(nil) }))
	testenv.Eventually(t, "delivery to fail", func() bool {
		s.x(900, 1)
		return s.notice("webhook") != ""
	})
	beats(func() { s.x(900, 1) })
	require.Zero(t, beats(func() { s.x(900, 1) }))
}
