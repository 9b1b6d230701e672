package runlog

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/page"
	"homeostat/agent/internal/runlog/report"
	"homeostat/agent/internal/sections"
	"homeostat/internal/text/plaintext"
)

// Limits on one record, in bytes.
const (
	maxText  = 4 << 10
	maxDiff  = 64 << 10
	maxDiffs = 512 << 10
	// maxList bounds each list of findings, as JSON and without its diffs.
	maxList = 512 << 10
)

// findingBuilder turns steps into findings, and decides which diffs may be kept.
type findingBuilder struct {
	// home is the folder that records lie in, with its links resolved.
	home string
	// diffBytes is how much of maxDiffs is spent.
	diffBytes int
}

// findings are a run's repairs, and what it saw to be wrong.
func (s *findingBuilder) findings(run *report.Run) (repairs, wrong []Finding) {
	for i := range run.Rules {
		of := &run.Rules[i]
		repairsBefore, wrongBefore := len(repairs), len(wrong)
		for _, step := range of.Steps {
			changes := changesHost(of, step)
			if !changes && step.Wrong+step.Error == "" {
				continue
			}
			f := s.finding(of, step)
			planned := changes && !step.Applied && step.Error == ""
			if changes && !planned {
				repairs = append(repairs, f)
				f.Changes, f.Diff, f.NoDiff, f.Backups, f.Edits = nil, "", "", nil, nil
			}
			if !f.succeeded() || planned {
				wrong = append(wrong, f)
			}
		}
		switch {
		case of.Omitted == 0:
		case len(repairs) > repairsBefore:
			repairs = append(repairs, repairs[len(repairs)-1].summarize(of.Omitted))
		case len(wrong) > wrongBefore:
			wrong = append(wrong, wrong[len(wrong)-1].summarize(of.Omitted))
		}
	}
	// A service's own changes lie before and after those of its parts.
	slices.SortStableFunc(repairs, func(a, b Finding) int { return a.Time.Compare(b.Time) })
	return repairs, wrong
}

// changesHost is false for alerts, which only log and remember.
func changesHost(of *report.Rule, step report.Step) bool {
	return len(step.Changes) > 0 && !sections.OfRecord(of.Section).Is(rule.Messages)
}

func (s *findingBuilder) finding(of *report.Rule, step report.Step) Finding {
	f := Finding{
		Time: instant(step.Time), Rule: of.Name, File: absolute(of.File), Line: of.Line, Section: of.Section,
		Object: text(cmp.Or(step.Object, of.Subject)), Problem: text(step.Wrong), Error: text(step.Error), Anomalies: of.Anomalies,
		Incidents: of.Incidents, QuotesHost: step.QuotesHost,
	}
	if subject := text(of.Subject); subject != f.Object {
		f.Subject = subject
	}
	for _, change := range step.Changes {
		f.Changes = append(f.Changes, text(change))
	}
	for _, edit := range step.Edits {
		if text(edit.Path) == edit.Path { // Spelt otherwise, it would name another object.
			f.Edits = append(f.Edits, edit)
		}
	}
	for _, kept := range step.Backups {
		f.Backups = append(f.Backups, printable(kept))
	}
	switch {
	case step.Private || step.Diff != "" && s.hidden(step.Object):
		f.NoDiff = "others cannot read the file"
	case step.Diff != "" && s.diffBytes >= maxDiffs:
		f.NoDiff = "this run's diffs are over 512 KiB"
	default:
		f.Diff = cutDiff(step.Diff)
		s.diffBytes += len(f.Diff)
	}
	return f
}

// hidden reports whether others are kept from a file as it is now, by its mode or by a folder above
// it. A folder that also holds the records does not count, since the diff stays inside it.
func (s *findingBuilder) hidden(path string) bool {
	if info, err := os.Stat(path); err == nil && info.Mode()&0o004 == 0 {
		return true
	}
	for dir := filepath.Dir(safefs.Resolved(path)); !safefs.Within(s.home, dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.Mode()&0o001 == 0 {
			return true
		}
	}
	return false
}

// summarize returns a finding that stands for n more of the same rule.
func (f Finding) summarize(n int) Finding {
	return Finding{
		Time: f.Time, Rule: f.Rule, File: f.File, Line: f.Line, Section: f.Section, Object: cmp.Or(f.Subject, f.Object),
		More: n, Anomalies: f.Anomalies, Incidents: f.Incidents, Since: f.Since, LastRight: f.LastRight, End: f.End,
	}
}

// fit brings a list within maxList. The rules with most objects lose theirs first, so that a large
// tidy does not crowd out one edit.
func fit(all []Finding) (kept []Finding, omitted int) {
	kept = all
	for each := report.MaxSteps / 2; size(kept) > maxList && each > 0; each /= 2 {
		kept = thin(all, each)
	}
	for size(kept) > maxList {
		keep := len(kept) * 3 / 4
		for _, f := range kept[keep:] {
			omitted += max(1, f.More)
		}
		kept = kept[:keep]
	}
	return kept, omitted
}

func thin(all []Finding, each int) (kept []Finding) {
	for len(all) > 0 {
		n := slices.IndexFunc(all, func(f Finding) bool { return f.Rule != all[0].Rule || f.Line != all[0].Line })
		if n < 0 {
			n = len(all)
		}
		kept = append(kept, all[:min(n, each)]...)
		if n > each {
			more := 0
			for _, f := range all[each:n] {
				more += max(1, f.More)
			}
			kept = append(kept, all[each].summarize(more))
		}
		all = all[n:]
	}
	return kept
}

func size(list []Finding) (bytes int) {
	for _, f := range list {
		f.Diff = ""
		data, _ := json.Marshal(f) // A Finding can always be encoded.
		bytes += len(data) + 1
	}
	return bytes
}

func cutDiff(diff string) string {
	if len(diff) <= maxDiff {
		return diff
	}
	return diff[:strings.LastIndexByte(diff[:maxDiff], '\n')+1] + "[the diff is cut at 64 KiB]\n"
}

// text bounds a text, and makes it one that JSON gives back unchanged.
func text(s string) string {
	if !utf8.ValidString(s) {
		s = plaintext.Safe(s)
	}
	return page.Clip(s, maxText)
}
