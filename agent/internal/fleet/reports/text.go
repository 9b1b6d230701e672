package reports

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/page"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

type writer struct{ page.Page }

func (p *writer) table(rows [][]string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(columns, plaintext.Safe(strings.ReplaceAll(cell, "\t", " ")), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush() // A Builder never fails.
	for line := range strings.Lines(aligned.String()) {
		p.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	p.WriteString("\n")
}

// Text is a table of the hosts, and their counts.
func (o Overview) Text() string {
	var p writer
	rows := [][]string{{"HOST", "STATE", "REVISION", "HEARD", "NOTES"}}
	for _, s := range o.Hosts {
		var conditions []string
		for _, c := range s.Conditions {
			conditions = append(conditions, string(c))
		}
		heard := "never"
		if !s.Heard.IsZero() {
			heard = length(o.Time.Sub(s.Heard)) + " ago"
		}
		rows = append(rows, []string{s.Name, strings.Join(conditions, ","), shortRevision(s.Run.Revision), heard, s.notes()})
	}
	if len(o.Hosts) > 0 {
		p.table(rows)
	}
	p.Linef("%s", o.summary())
	return p.String()
}

func (s HostStatus) notes() string {
	var notes []string
	add := func(applies bool, note string) {
		if applies {
			notes = append(notes, note)
		}
	}
	add(s.Run.Paused, s.Run.PauseNote())
	add(s.Run.Dry && !s.Run.Paused, "dry run")
	notes = append(notes, s.Why...)
	add(s.daemonStopped(), "envd has not sampled since "+page.Moment(s.DaemonSampled))
	add(s.State == Clean && !s.Run.Dry && s.Run.Counts.Repaired > 0, page.Count(s.Run.Counts.Repaired, "rule")+" made repairs")
	add(s.Lost > 0, fmt.Sprintf("%d of its records never arrived", s.Lost))
	return strings.Join(notes, "; ")
}

func (o Overview) summary() string {
	var counts []string
	for _, c := range Conditions() {
		if o.Counts[c] > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", o.Counts[c], c))
		}
	}
	summary := page.Count(len(o.Hosts), "host") + ": " + strings.Join(counts, ", ") + "."
	if len(o.Hosts) == 0 {
		summary = "No hosts."
	}
	if n := len(o.stoppedDaemons()); n > 0 {
		summary += " envd has stopped on " + page.Count(n, "host") + "."
	}
	if o.Live != "" {
		summary += " Revision " + revision.Short(o.Live) + " is live."
	}
	return summary
}

func shortRevision(r runlog.Revision) string {
	switch {
	case r.Commit == "":
		return cmp.Or(r.String(), "-")
	case r.Modified:
		return revision.Short(r.Commit) + " modified"
	}
	return revision.Short(r.Commit)
}

// someOf names the first hosts of a list.
func someOf(hosts []string) string {
	const shown = 20
	return strings.Join(hosts[:min(shown, len(hosts))], ", ") + andMore(len(hosts)-shown)
}

func length(d time.Duration) string {
	if d >= time.Hour {
		d = d.Round(time.Minute)
	}
	return units.FormatDuration(max(0, d).Round(time.Second))
}
