package runlog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/runlog/page"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

// Style says how much of an Answer is written.
type Style struct {
	// All lists the runs in which nothing happened too.
	All     bool
	NoDiffs bool
	// Extra goes before the last line.
	Extra string
}

type writer struct{ page.Page }

// Text writes the answer for people, oldest first and in local time.
func (a *Answer) Text(style Style) string {
	var p writer
	revisions, unlisted := map[string]Revision{}, 0
	for _, r := range a.Runs {
		former, known := revisions[r.Policy]
		revised := known && former != r.Revision
		revisions[r.Policy] = r.Revision
		news := slices.ContainsFunc(r.Wrong, r.first) || len(r.Repairs)+len(r.Cleared) > 0
		if style.All || news || revised || r.Ending == Interrupted {
			p.run(r, revised, style)
		} else {
			unlisted++
		}
	}
	stayed := slices.DeleteFunc(slices.Clone(a.Wrong), func(s FailurePeriod) bool { return s.End == Repaired && s.Since.Equal(s.Time) })
	p.periods("Was wrong", slices.DeleteFunc(slices.Clone(stayed), func(s FailurePeriod) bool { return s.End == "" }))
	p.periods("Still wrong", slices.DeleteFunc(stayed, func(s FailurePeriod) bool { return s.End != "" }))
	p.WriteString(style.Extra)
	switch {
	case a.Oldest.IsZero():
		p.Linef("No run is recorded.")
	case len(a.Runs) == 0:
		p.Linef("No run matches. The history goes back to %s.", page.Moment(a.Oldest))
	case unlisted > 0:
		p.Linef("%s, %d with nothing new (--all lists them). The history goes back to %s.", page.Count(len(a.Runs), "run"), unlisted, page.Moment(a.Oldest))
	default:
		p.Linef("%s. The history goes back to %s.", page.Count(len(a.Runs), "run"), page.Moment(a.Oldest))
	}
	return p.String()
}

// first reports whether this run was the first to see something wrong.
func (r Record) first(f Finding) bool { return !f.Since.Before(r.Started) && !f.Time.Before(r.Started) }

func (p *writer) run(r Record, revised bool, style Style) {
	p.Linef("%s  %s", page.Moment(r.Started), r.heading(revised))
	for _, f := range r.Repairs {
		label := "repaired"
		if r.Ending == Running || r.Ending == Killed {
			label = "began"
		} else if f.Error != "" {
			label = "tried"
		}
		f.Problem, f.Error = "", "" // They are listed as wrong.
		p.finding(label, f, style)
		if age := f.age(); age != "" && label == "repaired" {
			p.Linef("    %s", age)
		}
	}
	for _, f := range r.Wrong {
		tried := slices.ContainsFunc(r.Repairs, func(repair Finding) bool { return repair.key() == f.key() })
		if r.first(f) || tried || style.All && !f.Time.Before(r.Started) {
			p.finding(f.label(), f, style)
		}
	}
	for _, f := range r.Cleared {
		if f.End != Repaired {
			p.Linef("  %s: %s (%s:%d)", f.End, f.Object, f.File, f.Line)
		}
	}
	if r.Omitted > 0 {
		p.Linef("  and %d more, for which the record had no room", r.Omitted)
	}
	p.Linef("")
}

func (r Record) heading(revised bool) string {
	name := "run"
	if r.Sequence > 0 {
		name = fmt.Sprintf("run %d", r.Sequence)
	}
	if r.Command != "" {
		return name + ", by envagent " + r.Command
	}
	parts := []string{name + " of " + r.Policy}
	add := func(applies bool, part string) {
		if applies {
			parts = append(parts, part)
		}
	}
	add(r.Revision.Hash != "" && !revised, r.Revision.String())
	add(r.Revision.Hash != "" && revised, "now at "+r.Revision.String())
	add(r.LastGood, "the last good copy")
	add(r.Order == string(order.Random), fmt.Sprintf("seed %d", r.Seed))
	add(r.Dry, "dry")
	add(r.Paused, r.PauseNote())
	add(r.Ending != Finished, string(r.Ending))
	return strings.Join(parts, ", ")
}

// PauseNote describes a run that was Paused.
func (r Record) PauseNote() string {
	if r.PauseReason == "" {
		return "paused"
	}
	return "paused (" + r.PauseReason + ")"
}

func (p *writer) finding(label string, f Finding, style Style) {
	p.Linef("  %s: %s (%s:%d)", label, f.what(), f.File, f.Line)
	if len(f.Anomalies) > 0 {
		p.Linef("    under %s", strings.Join(f.Anomalies, ", "))
	}
	for _, id := range f.Incidents {
		p.Linef("    in incident %s", id)
	}
	for _, kept := range f.Backups {
		p.Linef("    %s", describeBackup(kept, f.Object))
	}
	if style.NoDiffs {
		return
	}
	if f.NoDiff != "" {
		p.Linef("    no diff: %s", f.NoDiff)
	}
	for line := range strings.Lines(f.Diff) {
		p.WriteString("    " + plaintext.SafeLines(strings.TrimSuffix(line, "\n")) + "\n")
	}
}

func (f Finding) label() string {
	switch {
	case f.Error != "":
		return "failed"
	case len(f.Changes) > 0:
		return "would repair"
	}
	return "wrong"
}

func (f Finding) what() string {
	if f.More > 0 {
		return fmt.Sprintf("%s: %d more that are not listed", f.Object, f.More)
	}
	parts := []string{strings.Join(f.Changes, ", "), f.Problem, f.Error}
	what := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
	if f.isCommand() || f.Error != "" && strings.Contains(what, f.Object) {
		return what
	}
	return f.Object + ": " + what
}

// age says how long the object of a repair had been wrong, as far as runs can tell.
func (f Finding) age() string {
	switch {
	case !f.Since.IsZero() && f.Since.Before(f.Time):
		return "wrong for " + length(f.Since, f.Time)
	case !f.LastRight.IsZero():
		return "wrong for at most " + length(f.LastRight, f.Time)
	}
	return ""
}

func (p *writer) periods(title string, periods []FailurePeriod) {
	if len(periods) == 0 {
		return
	}
	p.Linef("%s", title)
	for _, s := range periods {
		p.Linef("  %s (%s:%d)", s.what(), s.File, s.Line)
		line := fmt.Sprintf("for %s: from %s, %s %s", length(s.Since, s.Time), page.Moment(s.Since), cmp.Or(s.End, "last seen"), page.Moment(s.Time))
		if s.End == Unwatched {
			line = fmt.Sprintf("for %s or more: from %s, %s after %s", length(s.Since, s.Time), page.Moment(s.Since), s.End, page.Moment(s.Time))
		}
		if !s.LastRight.IsZero() {
			line += "; last right " + page.Moment(s.LastRight)
		}
		p.Linef("    %s", line)
	}
	p.Linef("")
}

func length(from, to time.Time) string {
	d := max(0, to.Sub(from))
	if d >= time.Second {
		d = d.Round(time.Second)
	}
	return units.FormatDuration(d)
}
