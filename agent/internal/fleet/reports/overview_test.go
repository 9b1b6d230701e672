package reports

import (
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/page"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

// reporter is a hub's store, to which hosts report by name.
type reporter struct {
	*Store
	t *testing.T
}

func newReporter(t *testing.T) reporter {
	return reporter{&Store{Dirs: statedir.Under(t.TempDir())}, t}
}

func (h reporter) report(name string, state *State, records ...runlog.Record) Host {
	key := identity.Fingerprint(name)
	last, err := h.Last(key)
	require.NoError(h.t, err)
	_, err = h.Add(key, Report{After: last, Records: records, State: state}, records[len(records)-1].Started)
	require.NoError(h.t, err)
	status, err := h.Status(key)
	require.NoError(h.t, err)
	return Host{name, key, status}
}

func (h reporter) fail(err error) { h.t.Error(err) }

func with(r runlog.Record, change func(*runlog.Record)) runlog.Record {
	change(&r)
	return r
}

func TestHostsAreJudgedByTheirLatestRun(t *testing.T) {
	hub, calm := newReporter(t), &State{}
	warned, failed := runlog.Finding{Object: "/a", Problem: "is missing"}, runlog.Finding{Object: "/b", Error: "disk\x1b[2J full"}
	hosts := []Host{
		hub.report("mended", calm, record(1, 50, failed), record(2, 55)),
		hub.report("warned", calm, record(1, 55, warned)),
		hub.report("both", calm, record(1, 55, warned, failed)),
		hub.report("standin", calm, with(record(1, 55), func(r *runlog.Record) { r.LastGood = true })),
		hub.report("edited", calm, with(record(1, 55), func(r *runlog.Record) { r.Revision.Modified = true })),
		hub.report("canary", calm, record(1, 55)),
		hub.report("odd", calm, with(record(1, 55), func(r *runlog.Record) { r.Revision.Commit = "a\"\\\nb" })),
		hub.report("stormy", &State{Daemon: feed.Account{Anomalous: []string{"procs_high_anomalous"}}}, record(1, 55)),
		hub.report("gone", calm, record(1, 40, warned)),
		hub.report("catching-up", nil, record(1, 55)),
		{Name: "new"},
	}
	o := Judge(hosts, revision.Selection{Live: "c1"}.With("c2", "canary"), 15*time.Minute, nil, minute(60))
	got := map[string][]Condition{}
	for _, s := range o.Hosts {
		got[s.Name] = s.Conditions
	}
	assert.Equal(t, map[string][]Condition{
		"mended": {Clean}, "warned": {Dirty}, "both": {Failing, Dirty}, "standin": {Failing}, "edited": {Behind}, "canary": {Behind}, "odd": {Behind},
		"stormy": {Anomalous}, "gone": {Silent, Dirty}, "catching-up": {Silent}, "new": {Silent},
	}, got)
	assert.Contains(t, o.Text(), "11 hosts: 3 silent, 2 failing, 1 anomalous, 3 behind, 1 dirty, 1 clean. Revision c1 is live.")
	assert.Contains(t, o.Text(), `/b: disk\x1b[2J full`)
	assert.Len(t, Judge(hosts, revision.Selection{}, time.Hour, []Condition{Dirty}, minute(60)).Hosts, 3)

	problems, err := promlint.New(strings.NewReader(o.Metrics())).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)
	assert.Contains(t, o.Metrics(), `homeostat_fleet_hosts{state="behind"} 3`)
	assert.Contains(t, o.Metrics(), `homeostat_fleet_host_condition{host="gone",condition="dirty"} 1`)
}

func TestOtherPoliciesAndRefusedOnesDoNotChangeWhatAHostIs(t *testing.T) {
	hub := newReporter(t)
	before := hub.report("web", &State{Classes: []string{"canary"}}, record(1, 1), record(2, 2))
	assert.Equal(t, minute(1), before.RevisionSince)

	trial := hub.report("web", &State{Classes: []string{"any"}}, with(record(3, 3), func(r *runlog.Record) { r.Policy = "/root/try.cf" }))
	assert.Equal(t, before.Run, trial.Run)
	assert.Equal(t, before.Heard, trial.Heard)

	refused := hub.report("web", &State{Classes: []string{"any"}}, with(record(4, 4), func(r *runlog.Record) { r.Ending, r.Revision.Commit = runlog.Refused, "c2" }))
	assert.Equal(t, []string{"canary"}, refused.State.Classes)
	assert.Equal(t, minute(4), refused.RevisionSince)
	assert.True(t, refused.Run.Failing())
}

func TestWhichHostsHadThisWrongAndForHowLong(t *testing.T) {
	hub := newReporter(t)
	seen := func(at int) runlog.Finding {
		return runlog.Finding{Object: "/etc/motd", Problem: "is missing", Time: minute(at), Since: minute(10), LastRight: minute(5)}
	}
	cleared := seen(40)
	cleared.End = runlog.FoundRight
	hosts := []Host{
		hub.report("db", nil, record(1, 5), record(2, 10, seen(10)), with(record(3, 40), func(r *runlog.Record) { r.Cleared = []runlog.Finding{cleared} })),
		hub.report("fine", nil, record(1, 5, runlog.Finding{Object: "/other", Problem: "x", Time: minute(5), Since: minute(5)})),
		hub.report("web", nil, record(1, 10, seen(10)), record(2, 70, seen(70))),
		{Name: "new", Fingerprint: "new"},
	}
	w := hub.Wrong(hosts, runlog.Question{Paths: []string{"/etc"}, Since: minute(6)}, hub.fail)
	assert.Regexp(t, `db +30m to 35m .* found right +/etc/motd: is missing\nweb +1h or more .* still wrong`, w.Text())
	assert.Contains(t, w.Text(), "Wrong on 2 of 4 hosts, and still wrong on 1.")
	assert.Equal(t, []string{"web", "new"}, w.Unknown)
	assert.Equal(t, 1, hub.Wrong(hosts, runlog.Question{Paths: []string{"/etc"}, Since: minute(50)}, hub.fail).Affected)
}

func TestTheDigestGroupsAChangeAcrossHosts(t *testing.T) {
	hub := newReporter(t)
	change := func(object string, since int) runlog.Finding {
		return runlog.Finding{Object: object, Changes: []string{"replace the content"}, Diff: "-old\n+new\n", Since: minute(since)}
	}
	hosts := []Host{
		hub.report("a", &State{}, record(1, 1, change("/over", 1)), record(2, 2, change("/a", 2), change("/both", 2))),
		hub.report("b", &State{}, record(1, 1, change("/both", 1), runlog.Finding{Object: "/bad", Error: "no room"})),
	}
	d := hub.Digest(hosts, Judge(hosts, revision.Selection{}, time.Hour, nil, minute(3)), hub.fail)
	require.Len(t, d.WouldChange, 2)
	assert.Equal(t, Item{"/both", "/both: replace the content", "-old\n+new\n", []string{"a", "b"}, minute(1)}, d.WouldChange[0])
	assert.Contains(t, d.Text(), "Failed\n  /bad: no room\n    on 1 host")
	assert.Equal(t, "Fleet digest: 0 of 2 hosts clean, 2 changes waiting", d.Subject())
}

func TestAPauseNeedsNoReason(t *testing.T) {
	hub := newReporter(t)
	paused := func(name, reason string) Host {
		return hub.report(name, &State{}, with(record(1, 1), func(r *runlog.Record) { r.Dry, r.Paused, r.PauseReason = true, true, reason }))
	}
	o := Judge([]Host{paused("a", ""), paused("b", "moving")}, revision.Selection{}, time.Hour, nil, minute(2))
	assert.Regexp(t, `a .* paused\nb .* paused \(moving\)\n`, o.Text())
}

func TestAStoppedDaemonIsToldOfButNotOneThatNeverRan(t *testing.T) {
	hub := newReporter(t)
	hosts := []Host{
		hub.report("bare", &State{}, record(1, 5)),
		hub.report("live", &State{Daemon: feed.Account{Sampled: minute(5), Fresh: true}}, record(1, 5)),
		hub.report("dead", &State{Daemon: feed.Account{Sampled: minute(1)}}, record(1, 5)),
	}
	digest := func(hosts []Host) Digest {
		return hub.Digest(hosts, Judge(hosts, revision.Selection{}, time.Hour, nil, minute(6)), hub.fail)
	}
	calm, d := digest(hosts[:2]), digest(hosts)
	assert.True(t, calm.Quiet())
	assert.NotContains(t, calm.Overview.Text()+calm.Text()+calm.Subject(), "envd")
	assert.False(t, d.Quiet())
	assert.Regexp(t, `dead +clean .* envd has not sampled since `+page.Moment(minute(1)), d.Overview.Text())
	assert.Contains(t, d.Text(), "3 clean. envd has stopped on 1 host.\n\nHosts whose envd has stopped\n  dead: no sample since ")
	assert.Contains(t, d.Subject(), "envd stopped on 1 host")
	assert.Contains(t, d.Metrics(), `homeostat_fleet_host_daemon_sampled_timestamp_seconds{host="bare"} 0`+"\n")
}
