package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/page"
)

// Condition is a way in which a host stands.
type Condition string

// A host is Clean if nothing else holds.
const (
	Silent    Condition = "silent"
	Failing   Condition = "failing"
	Anomalous Condition = "anomalous"
	Behind    Condition = "behind"
	Dirty     Condition = "dirty"
	Clean     Condition = "clean"
)

// Conditions lists them all, the gravest first.
func Conditions() []Condition { return []Condition{Silent, Failing, Anomalous, Behind, Dirty, Clean} }

// HostStatus is a host as it is judged at one moment.
type HostStatus struct {
	Name string `json:"host"`
	// State is the gravest of Conditions. Those of a silent host are as it last reported.
	State      Condition   `json:"state"`
	Conditions []Condition `json:"conditions"`
	// Why has a reason for each condition but Clean.
	Why         []string `json:"why,omitempty"`
	Fingerprint string   `json:"fingerprint"`
	// Wanted is the commit that the hub serves to it.
	Wanted      string    `json:"wanted,omitempty"`
	Heard       time.Time `json:"heard,omitzero"`
	Run         Run       `json:"run,omitzero"`
	DaemonFresh bool      `json:"daemon_fresh"`
	// DaemonSampled is its daemon's latest sample, by its own clock. It is zero if it has never run one.
	DaemonSampled time.Time `json:"daemon_sampled,omitzero"`
	Anomalies     []string  `json:"anomalies,omitempty"`
	Classes       []string  `json:"classes,omitempty"`
	Received      uint64    `json:"received"`
	Lost          uint64    `json:"lost"`
}

// Overview is how all hosts stand. The table, the JSON and the metrics are all made from it.
type Overview struct {
	Time time.Time `json:"time"`
	Live string    `json:"live,omitempty"`
	// Counts has each host once, by its State.
	Counts map[Condition]int `json:"counts"`
	// Hosts are in the order of their states, and then of their names.
	Hosts []HostStatus `json:"hosts"`
}

// Judge says how hosts stand at now. Unless only is empty, it leaves out those that have none of these conditions.
func Judge(hosts []Host, served revision.Selection, silentAfter time.Duration, only []Condition, now time.Time) Overview {
	o := Overview{Time: now.UTC(), Live: served.Live, Counts: map[Condition]int{}, Hosts: []HostStatus{}}
	for _, c := range Conditions() {
		o.Counts[c] = 0
	}
	for _, h := range hosts {
		s := h.judge(served.For(h.Name), silentAfter, now)
		if len(only) == 0 || slices.ContainsFunc(only, s.has) {
			o.Counts[s.State]++
			o.Hosts = append(o.Hosts, s)
		}
	}
	slices.SortStableFunc(o.Hosts, func(a, b HostStatus) int {
		return cmp.Compare(slices.Index(Conditions(), a.State), slices.Index(Conditions(), b.State))
	})
	return o
}

func (s HostStatus) has(c Condition) bool { return slices.Contains(s.Conditions, c) }

// daemonStopped is no Condition, since the policy may be kept all the same. But the host can report no anomaly.
func (s HostStatus) daemonStopped() bool { return !s.DaemonFresh && !s.DaemonSampled.IsZero() }

func (o Overview) stoppedDaemons() []HostStatus {
	return slices.DeleteFunc(slices.Clone(o.Hosts), func(s HostStatus) bool { return !s.daemonStopped() })
}

func (h Host) judge(wanted string, silentAfter time.Duration, now time.Time) HostStatus {
	s := HostStatus{
		Name: h.Name, Fingerprint: string(h.Fingerprint), Wanted: wanted, Heard: h.Heard, Run: h.Run, Received: h.Received, Lost: h.Lost,
		DaemonFresh: h.State.Daemon.Fresh, DaemonSampled: h.State.Daemon.Sampled, Anomalies: h.State.Daemon.Anomalous, Classes: h.State.Classes,
	}
	note := func(holds bool, c Condition, why string) {
		if holds {
			s.Conditions, s.Why = append(s.Conditions, c), append(s.Why, why)
		}
	}
	note(h.Received == 0, Silent, "it has never reported")
	if run := h.Run; h.Received > 0 {
		// A report from the future is as old as one from the past, or a wrong clock would hide a dead host.
		note(h.Heard.IsZero(), Silent, "its latest run has not arrived")
		note(!h.Heard.IsZero() && now.Sub(h.Heard).Abs() > silentAfter, Silent, "no report since "+page.Moment(h.Heard))
		note(run.Failing(), Failing, run.failure())
		note(len(s.Anomalies) > 0, Anomalous, strings.Join(s.Anomalies[:min(3, len(s.Anomalies))], ", ")+andMore(len(s.Anomalies)-3))
		note(wanted != "" && !run.Has(wanted), Behind, "it should have "+revision.Short(wanted))
		note(run.Open > run.Failures, Dirty, run.dirt())
	}
	if len(s.Conditions) == 0 {
		s.Conditions = []Condition{Clean}
	}
	s.State = s.Conditions[0]
	return s
}

func (r Run) failure() string {
	switch {
	case r.Failures > 0:
		return r.Trouble + andMore(r.Failures-1)
	case r.Ending != runlog.Finished:
		return "its run was " + string(r.Ending)
	case r.LastGood:
		return "its policy is broken, so it runs the last good one"
	}
	return page.Count(r.Counts.Failed, "rule") + " failed"
}

func (r Run) dirt() string {
	if r.Failures > 0 {
		return fmt.Sprintf("%d more wrong", r.Open-r.Failures)
	}
	return r.Trouble + andMore(r.Open-1)
}

func andMore(n int) string {
	if n <= 0 {
		return ""
	}
	return fmt.Sprintf(", and %d more", n)
}
