package rollout

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/fleet/revision/revisiontest"
	"homeostat/agent/internal/runlog"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

// monday is 09:00 by the hub's clock.
var monday = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

// crowd is a Fleet of scripted hosts, whose daemons sample "procs" each minute.
type crowd struct {
	now     time.Time
	members []*member
}

type member struct {
	Host
	// skew is how far its clock is from the hub's.
	skew time.Duration
	// level is its daemon's verdict, or empty while the daemon is down.
	level string
	// breach is the direction in which it is past a fixed limit, if it is.
	breach  string
	feed    feed.Feed
	records []runlog.Record
}

// newCrowd has a canary and two web servers, whose clocks are days apart.
func newCrowd(live string) *crowd {
	c := &crowd{now: monday}
	for i, name := range []string{"canary-1", "web1", "web2"} {
		m := &member{Host: Host{Name: name}, skew: time.Duration(i*50-50) * time.Hour, level: feed.Normal}
		m.State.Classes = []string{[]string{"canary", "web", "web"}[i]}
		m.feed = feed.Feed{IntervalSeconds: 60, Observables: []feed.Observable{{Name: "procs"}}}
		c.members = append(c.members, m)
	}
	c.pass(time.Hour)
	for _, m := range c.members {
		c.report(m, live)
	}
	return c
}

func (c *crowd) pass(d time.Duration) {
	for range d / time.Minute {
		c.now = c.now.Add(time.Minute)
		for _, m := range c.members {
			if m.level == "" {
				continue
			}
			o := &m.feed.Observables[0]
			o.Watch.NoteLimit(c.now.Add(m.skew), m.breach)
			if m.feed.Time, o.Level = c.now.Add(m.skew), m.level; m.level != feed.Learning {
				o.Watch.Note(m.feed.Time, time.Minute, m.level, feed.High)
			}
		}
	}
}

func (c *crowd) report(m *member, commit string, edits ...func(*runlog.Record)) {
	c.now = c.now.Add(time.Millisecond)
	at := c.now.Add(m.skew)
	run := runlog.Record{Sequence: m.Run.Sequence + 1, Started: at, Revision: runlog.Revision{Commit: commit}, Ending: runlog.Finished}
	for _, edit := range edits {
		edit(&run)
	}
	m.records = append(m.records, run)
	m.Run = reports.Run{Record: run, Failures: len(run.Wrong)}
	m.Run.Repairs, m.Run.Wrong = nil, nil
	m.Heard, m.State.Time, m.State.Daemon = c.now, at, m.feed.Account(at)
}

func repairing(section, object string) func(*runlog.Record) {
	return func(r *runlog.Record) {
		r.Counts.Repaired++
		r.Repairs = append(r.Repairs, runlog.Finding{Section: section, Object: object, Changes: []string{"change it"}})
	}
}

func failed(r *runlog.Record) {
	r.Counts.Failed++
	r.Wrong = append(r.Wrong, runlog.Finding{Object: "nginx", Error: "no such package"})
}

func (c *crowd) Hosts() (hosts []Host, silentAfter time.Duration, err error) {
	for _, m := range c.members {
		hosts = append(hosts, m.Host)
	}
	return hosts, reports.DefaultSilence, nil
}

func (c *crowd) Repairs(host string, visit func(runlog.Record)) { c.Runs(host, reports.Mark{}, visit) }

func (c *crowd) Runs(host string, _ reports.Mark, visit func(runlog.Record)) {
	if i := slices.IndexFunc(c.members, func(m *member) bool { return m.Name == host }); i >= 0 {
		for _, run := range c.members[i].records {
			visit(run)
		}
	}
}

// site is a crowd with a real hub. Each look is by a new Director, as after a restart.
type site struct {
	*crowd
	t                  *testing.T
	hub                *revisiontest.Hub
	awake              time.Time
	v1, v2             string
	canary, web1, web2 *member
	warnings           []string
}

const twoSteps = `
[[step]]
revision = "v2"
hosts = "canary"
watch = "30m"
observables = ["procs"]

[[step]]
hosts = "any"
`

func newSite(t *testing.T, windows ...string) *site {
	t.Parallel()
	s := &site{t: t, hub: revisiontest.New(t, statedir.Under(t.TempDir()), windows...), awake: monday}
	s.v1 = s.hub.Commit(map[string]string{"cfagent.conf": "# 1"})
	s.hub.Switch(s.v1)
	s.v2 = s.hub.Commit(map[string]string{"cfagent.conf": "# 2"})
	s.hub.Git("branch", "v2")
	s.crowd = newCrowd(s.v1)
	s.canary, s.web1, s.web2 = s.members[0], s.members[1], s.members[2]
	return s
}

func (s *site) director() *Director {
	store := &revision.Store{Dirs: s.hub.Store.Dirs}
	return &Director{Revisions: store, Fleet: s.crowd, Now: func() time.Time { return s.now }, Awake: s.awake}
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "change.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) try(text string, force bool) error {
	d := s.director()
	r, err := d.Plan(s.t.Context(), writeFile(s.t, text), func(message string) { s.warnings = append(s.warnings, message) })
	if err != nil {
		return err
	}
	return d.Start(s.t.Context(), r, "ann", force)
}

func (s *site) start(text string) { require.NoError(s.t, s.try(text, false)) }

func (s *site) status(r *Rollout, err error) Status {
	s.t.Helper()
	require.NoError(s.t, err)
	status, err := s.director().Status(r)
	require.NoError(s.t, err)
	return status
}

func (s *site) look() Status { return s.status(s.director().Advance(s.t.Context())) }

func (s *site) resume(without ...string) Status {
	return s.status(s.director().Resume(s.t.Context(), "ann", without))
}

func (s *site) served() revision.Selection {
	served, err := s.hub.Store.Selection()
	require.NoError(s.t, err)
	return served
}

// run has a host run what the hub serves to it, and the hub look at its report.
func (s *site) run(m *member, edits ...func(*runlog.Record)) Status {
	s.report(m, s.served().For(m.Name), edits...)
	return s.look()
}

// expect checks the state, and the reason for it or else for the first wait.
func (s *site) expect(status Status, state State, says string) {
	s.t.Helper()
	require.Equal(s.t, state, status.State, "%s", status)
	said := status.Reason
	if said == "" && len(status.Waiting) > 0 {
		said = status.Waiting[0].Host + ": " + status.Waiting[0].Reason
	}
	require.Contains(s.t, said, says, "%s", status)
}
