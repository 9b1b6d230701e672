package reports

import (
	"fmt"
	"strconv"
	"strings"
)

// exposition is Prometheus's text format. It is written here since the client library's start-up
// would be paid by every run of the agent.
type exposition struct {
	strings.Builder
	name string
}

func (e *exposition) family(name, kind, help string) {
	e.name = "homeostat_fleet_" + name
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %s %s\n", e.name, help, e.name, kind)
}

// sample takes labels as pairs of name and value.
func (e *exposition) sample(value float64, labels ...string) {
	var pairs []string
	for i := 0; i+1 < len(labels); i += 2 {
		text := strings.ToValidUTF8(labels[i+1], "?")
		for _, escape := range [][2]string{{`\`, `\\`}, {`"`, `\"`}, {"\n", `\n`}} {
			text = strings.ReplaceAll(text, escape[0], escape[1])
		}
		pairs = append(pairs, labels[i]+`="`+text+`"`)
	}
	fmt.Fprintf(e, "%s{%s} %s\n", e.name, strings.Join(pairs, ","), strconv.FormatFloat(value, 'f', -1, 64))
}

// commitLabel is empty for anything but a commit's name. The text is a host's, and anyone may read the metrics.
func commitLabel(commit string) string {
	if len(commit) > 64 || strings.Trim(commit, "0123456789abcdef") != "" {
		return ""
	}
	return commit
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// Metrics is the overview for Prometheus.
func (o Overview) Metrics() string {
	var e exposition
	e.family("hosts", "gauge", "Hosts, each counted once under its gravest condition.")
	for _, c := range Conditions() {
		e.sample(float64(o.Counts[c]), "state", string(c))
	}
	e.family("live_revision_info", "gauge", "The commit that the hub serves to hosts that are not pinned.")
	if o.Live != "" {
		e.sample(1, "commit", o.Live)
	}
	e.family("host_condition", "gauge", "Whether a condition holds for a host. Several may.")
	for _, s := range o.Hosts {
		for _, c := range Conditions() {
			e.sample(oneIf(s.has(c)), "host", s.Name, "condition", string(c))
		}
	}
	e.family("host_revision_info", "gauge", "The commit of a host's latest run, and the one that it should have.")
	for _, s := range o.Hosts {
		e.sample(1, "host", s.Name, "commit", commitLabel(s.Run.Revision.Commit), "wanted", s.Wanted)
	}
	for _, m := range []struct {
		name, kind, help string
		value            func(HostStatus) float64
	}{
		{"host_heard_timestamp_seconds", "gauge", "When a host last reported, or 0.", func(s HostStatus) float64 { return float64(max(0, s.Heard.Unix())) }},
		{"host_wrong_objects", "gauge", "Objects that a host's latest run left wrong.", func(s HostStatus) float64 { return float64(s.Run.Open) }},
		{"host_repaired_rules", "gauge", "Rules that made repairs in a host's latest run, or would have.", func(s HostStatus) float64 { return float64(s.Run.Counts.Repaired) }},
		{"host_dry_run", "gauge", "Whether a host's latest run was dry or paused.", func(s HostStatus) float64 { return oneIf(s.Run.Dry) }},
		{"host_daemon_fresh", "gauge", "Whether envd was running at a host's latest report.", func(s HostStatus) float64 { return oneIf(s.DaemonFresh) }},
		{"host_daemon_sampled_timestamp_seconds", "gauge", "When envd had last sampled at a host's latest report, or 0 if it never ran.", func(s HostStatus) float64 { return float64(max(0, s.DaemonSampled.Unix())) }},
		{"host_records_total", "counter", "Run records received from a host.", func(s HostStatus) float64 { return float64(s.Received) }},
		{"host_lost_records_total", "counter", "Run records that a host dropped before it could send them.", func(s HostStatus) float64 { return float64(s.Lost) }},
	} {
		e.family(m.name, m.kind, m.help)
		for _, s := range o.Hosts {
			e.sample(m.value(s), "host", s.Name)
		}
	}
	return e.String()
}
