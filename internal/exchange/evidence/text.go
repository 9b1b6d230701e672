package evidence

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

const barWidth = 30

// page is text for a terminal or a mail. Everything reaches it through linef, which makes it safe.
type page struct{ strings.Builder }

func (p *page) linef(format string, args ...any) {
	p.WriteString(strings.TrimRight(plaintext.Safe(fmt.Sprintf(format, args...)), " ") + "\n")
}

func (p *page) field(label, text string) {
	if text != "" {
		p.linef("  %-9s %s", label, text)
	}
}

func (p *page) heading(format string, args ...any) {
	p.linef("")
	p.linef(format, args...)
}

func moment(t time.Time) string    { return t.Local().Format("Mon " + time.DateTime) }
func clock(t time.Time) string     { return t.Local().Format(time.TimeOnly) }
func percent(value float64) string { return fmt.Sprintf("%.1f%%", value) }
func count(value float64) string   { return units.Format(math.Round(value), units.Count) }

func band(expected, stddev *float64, unit units.Unit) string {
	if expected == nil || stddev == nil {
		return ""
	}
	return units.Format(*expected, unit) + " ± " + units.Format(*stddev, unit)
}

func span(length time.Duration, end time.Time, watched bool) string {
	switch {
	case !end.IsZero():
		return "for " + units.FormatDuration(length)
	case watched:
		return "and still going on"
	}
	return "until the daemon stopped"
}

func (p *page) episode(i *Episode, watched bool) {
	p.linef("Episode %s, from %s %s", i.Class(), moment(i.Start), span(i.Duration(), i.End, watched))
	peak := units.Format(i.Peak.Value, i.Unit) + " at " + clock(i.Peak.Time)
	if expected := band(i.Peak.Expected, i.Peak.Stddev, i.Unit); expected != "" {
		peak += ", expected " + expected
	}
	p.field("Peak", peak)
	p.field("Reason", i.Reason)
	p.field("Incident", i.Incident)
	p.evidence(i, watched)
}

func (p *page) evidence(i *Episode, watched bool) {
	if len(i.Details) > 0 {
		p.heading("Details")
	}
	for _, line := range i.Details {
		p.linef("  %s", line)
	}
	if len(i.Services) > 0 {
		p.heading("Services furthest from their own normal")
	}
	for _, s := range i.Services {
		p.linef("  %s: %s, expected %s (%s)", s.Name, units.Format(s.Value, s.Unit), units.Format(s.Expected, s.Unit), s.Observable)
	}
	if i.Traffic != nil {
		p.traffic(i.Traffic)
	}
	switch {
	case i.Processes != nil:
		p.processes(i.Processes)
	case i.Looking && watched:
		p.field("Not seen", "processes: the look is under way")
	case i.Missing != "":
		p.field("Not seen", "processes: "+i.Missing)
	}
	if len(i.Repairs) > 0 {
		p.repairs(i)
	}
}

func (p *page) traffic(t *Traffic) {
	p.heading("Remote addresses of %s at %s (%s in all)", t.Of, clock(t.Time), count(t.Distinct))
	p.chart(t.Addresses, t.Events, units.Count)
	meaning := map[string]string{
		feed.Low: "low: few addresses dominate", feed.Medium: "medium", feed.High: "high: spread over many addresses",
		"": "too few events to set a class",
	}
	p.field("Entropy", percent(t.Entropy)+", "+meaning[t.Band]+" (0% is one source, 100% is an even spread)")
	if len(t.Ports) > 0 {
		p.heading("Ports")
		p.chart(t.Ports, t.Events, units.Count)
	}
}

func (p *page) processes(look *Processes) {
	by := map[Measure]string{
		Count: "number of processes", CPU: "CPU (100% is one processor)", Memory: "resident memory", Disk: "disk I/O",
		Growth: "growth of their files", Created: "files seen being made", Threads: "threads", Descriptors: "open descriptors",
	}[look.By]
	if look.On != "" {
		by += " on " + look.On
	}
	p.heading("Commands by %s, at %s", by, clock(look.Time))
	if p.chart(look.Commands, look.Total, look.By.Unit()); len(look.Commands) == 0 {
		p.linef("  none")
	}
	if len(look.Forkers) > 0 {
		p.heading("Forking, by children caught (the host made %s processes and threads a second)", count(look.ForksPerSecond))
		p.chart(look.Forkers, 0, units.Count)
	}
	p.grown(look)
	p.changes(look)
	if len(look.Users) > 0 {
		p.heading("Users")
		p.chart(look.Users, look.Total, look.By.Unit())
	}
	if len(look.Units) > 0 {
		p.heading("Units and containers")
		p.chart(look.Units, look.Total, look.By.Unit())
	}
	for n, unseen := range look.Unseen {
		if n == 0 {
			p.linef("")
		}
		p.field("Not seen", unseen)
	}
}

func (p *page) grown(look *Processes) {
	if len(look.Files) > 0 {
		p.heading("Files that grew or were written in the last day")
	}
	for _, f := range look.Files {
		remark := "written " + moment(f.Written)
		if f.Rate > 0 {
			remark = "growing by " + units.Format(f.Rate, units.BytesPerSecond)
		}
		if !f.Created.IsZero() {
			remark += ", new at " + clock(f.Created)
		}
		p.linef("  %10s  %s  (%s)", units.Format(f.Bytes, units.Bytes), f.Path, remark)
	}
	if len(look.Folders) > 0 {
		p.heading("Folders, by what is new in the last day")
	}
	for _, f := range look.Folders {
		p.linef("  %10s  %s  (entries: %s)", units.Format(f.Bytes, units.Bytes), f.Path, count(f.Entries))
	}
}

func (p *page) changes(look *Processes) {
	if look.Normal.IsZero() {
		return
	}
	unit, what := units.Count, "Processes"
	if look.By == Memory {
		unit, what = units.Bytes, "Memory"
	}
	p.heading("%s changed since it was normal, at %s", what, clock(look.Normal))
	width := 0
	for _, c := range look.Changes {
		width = max(width, columns(c.Name))
	}
	for _, c := range look.Changes {
		remark := ""
		if c.Before == 0 {
			remark = "new"
		} else if c.Now == 0 {
			remark = "gone"
		}
		p.linef("  %-*s  %s -> %s  %s", width, plaintext.Safe(c.Name), units.Format(c.Before, unit), units.Format(c.Now, unit), remark)
	}
	if len(look.Changes) == 0 {
		p.linef("  none")
	}
}

func columns(name string) int { return utf8.RuneCountInString(plaintext.Safe(name)) }

// chart draws bars as parts of total, with a last one for what the shares leave over. With a total
// of zero, it scales them to the largest.
func (p *page) chart(shares []Share, total float64, unit units.Unit) {
	rest, scale := total, total
	for _, s := range shares {
		rest, scale = rest-s.Value, max(scale, s.Value)
	}
	if rest > total/200 && len(shares) > 0 {
		shares = append(shares[:len(shares):len(shares)], Share{Name: "(others)", Value: rest})
	}
	nameWidth, valueWidth := 0, 0
	for _, s := range shares {
		nameWidth, valueWidth = max(nameWidth, columns(s.Name)), max(valueWidth, columns(units.Format(s.Value, unit)))
	}
	for _, s := range shares {
		length, remark := 0, ""
		if s.Value > 0 {
			length = max(1, min(barWidth, int(math.Round(s.Value/scale*barWidth))))
		}
		if total > 0 && unit != units.Percent {
			remark = fmt.Sprintf("%4.0f%%", 100*s.Value/scale)
		}
		if s.Parent != "" {
			remark += "  started by " + s.Parent
		}
		if s.Host != "" {
			remark += "  " + s.Host
		}
		p.linef("  %-*s |%-*s %*s%s", nameWidth, plaintext.Safe(s.Name), barWidth, strings.Repeat("*", length),
			valueWidth, units.Format(s.Value, unit), remark)
	}
}
func (p *page) repairs(i *Episode) {
	p.heading("Repairs by envagent in the hour before (`envagent history` has the diffs)")
	if i.EarlierRepairs > 0 {
		p.linef("  (%d earlier)", i.EarlierRepairs)
	}
	for _, r := range i.Repairs {
		what, rule := r.What, r.Rule
		if r.More > 0 {
			what += fmt.Sprintf(", and %d more", r.More)
		}
		if r.Failed {
			what += ", which failed"
		}
		if r.Revision != "" {
			rule += ", " + r.Revision
		}
		p.linef("  %s, %s before  %s (%s)", clock(r.Time), units.FormatDuration(i.Start.Sub(r.Time).Round(time.Second)), what, rule)
	}
}
