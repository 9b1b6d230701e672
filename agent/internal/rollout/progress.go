package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"homeostat/agent/internal/history"
	"homeostat/agent/internal/revision"
	"homeostat/internal/feed"
	"homeostat/internal/units"
)

// fairTries is how many runs must go wrong before the revision is blamed. Fewer may be a package
// mirror that was away, or a policy that takes two runs to converge.
const fairTries = 3

// routine sections have work in every run of a host that has converged.
var routine = []string{"shellcommands", "tidy"}

// Progress is how far one host is through a step. Its times are by the host's clock.
type Progress struct {
	Host string `json:"host"`
	// Seen is the last run that was taken in.
	Seen Mark `json:"seen"`
	// Arrived is the start of its first run of the revision. An anomaly that began since is new.
	Arrived time.Time `json:"arrived,omitzero"`
	// Began is the same within this step. The daemon must have watched without a break since.
	Began time.Time `json:"began,omitzero"`
	// Converged is the start of the first run that found nothing to repair. The watch counts from there.
	Converged time.Time `json:"converged,omitzero"`
	// Tries counts its runs of the revision.
	Tries int `json:"tries,omitempty"`
	// Lack is what was amiss in the latest run, and Failures how many in a row have failed.
	Lack     string `json:"lack,omitempty"`
	Failures int    `json:"failures,omitempty"`
	Passed   bool   `json:"passed,omitempty"`
	// Waiting says why the host has not passed.
	Waiting string `json:"waiting,omitempty"`
}

// take follows one run.
func (p *Progress) take(run history.Record, commit string) {
	p.Seen = markOf(run)
	switch {
	case run.Revision.Commit == "" && p.Began.IsZero():
		p.Lack = "its last run was of " + run.Policy + ", which is not from the hub"
		return
	case run.Revision.Commit == "":
		return
	case run.Revision.Commit != commit:
		p.Converged, p.Lack = time.Time{}, "it still runs "+revision.Short(run.Revision.Commit)
		if problem := failureOf(run); problem != "" {
			p.Lack += ", and " + problem
		}
		return
	case run.Paused != "":
		p.Lack = "it is paused: " + run.Paused
		return
	case run.Dry:
		p.Lack = "its last run was dry"
		return
	}
	p.Arrived, p.Began = cmp.Or(p.Arrived, run.Started), cmp.Or(p.Began, run.Started)
	p.Tries++
	if p.Lack = failureOf(run); p.Lack != "" {
		if run.Counts.Failed > 0 || run.Ending == history.Refused {
			p.Failures++
		}
		return
	}
	p.Failures = 0
	repair := slices.IndexFunc(run.Repairs, func(f history.Finding) bool { return !slices.Contains(routine, f.Section) })
	switch {
	case run.Revision.Modified:
		p.Lack = "its copy of the revision has been altered"
	case !p.Converged.IsZero(): // Drift that is repaired is the agent's everyday work.
	case repair >= 0:
		p.Lack = "it has not converged: its last run repaired " + run.Repairs[repair].Object
	default:
		p.Converged = run.Started
	}
}

// failureOf also finds what failed earlier, and was not tried again by this run.
func failureOf(run history.Record) string {
	for _, f := range slices.Concat(run.Wrong, run.Repairs) {
		if f.Error != "" {
			return fmt.Sprintf("%s failed: %s", f.Object, f.Error)
		}
	}
	switch {
	case run.Ending != history.Finished:
		return "its last run was " + string(run.Ending)
	case run.Counts.Failed > 0:
		return "a rule failed"
	case run.LastGood:
		return "it fell back on its last good policy"
	}
	return ""
}

// finding is what a host means for its step, from the best to the worst.
type finding int

const (
	passed finding = iota
	waiting
	halting
	failing
)

// judge weighs what a host has reported. overdue is true once the step's timeout has run out.
func (p *Progress) judge(step Step, h Host, overdue bool) (finding, string) {
	if anomaly := p.newAnomaly(step, h); anomaly != "" {
		return failing, anomaly
	}
	switch {
	case p.Failures >= fairTries:
		return failing, fmt.Sprintf("in %d runs in a row, %s", p.Failures, p.Lack)
	case p.Passed:
		return passed, ""
	}
	lack := cmp.Or(p.Lack, "it has not yet reported a run of "+revision.Short(step.Commit))
	if !p.Began.IsZero() {
		if blind := blindness(step, h, p.Began); blind != "" {
			return halting, blind
		}
	}
	switch {
	case overdue && p.Converged.IsZero() && p.Tries >= fairTries:
		return failing, fmt.Sprintf("after %s and %d runs, %s", span(step.Timeout), p.Tries, lack)
	case overdue && p.Converged.IsZero():
		return halting, fmt.Sprintf("after %s, %s", span(step.Timeout), lack)
	case p.Converged.IsZero() || p.Lack != "":
		return waiting, lack
	}
	return p.watch(step, h)
}

func (p *Progress) newAnomaly(step Step, h Host) string {
	for _, name := range step.Observables {
		group, _ := h.sight(name)
		if a := group.Watch.Anomaly; !p.Arrived.IsZero() && !a.First.Before(p.Arrived) {
			return fmt.Sprintf("%s, %s after it first ran %s", feed.DirectedClass(name, a.Direction, feed.Anomalous),
				span(a.First.Sub(p.Arrived)), revision.Short(step.Commit))
		}
	}
	return ""
}

// blindness says why a host's daemon cannot vouch for the time from since until its last report.
func blindness(step Step, h Host, since time.Time) string {
	for _, name := range step.Observables {
		group, known := h.sight(name)
		switch {
		case h.Daemon.Sampled.IsZero():
			return "its daemon is silent: envd is not running there"
		case !h.Daemon.Fresh:
			return "its daemon is silent: the last sample was at " + h.Daemon.Sampled.UTC().Format(time.RFC3339)
		case !known:
			return "its daemon does not observe " + name
		case group.Blind == feed.Learning:
			return "its daemon is still learning " + name
		case group.Blind != "":
			return "its daemon is not judging " + name + ": there is no reading, or the host has just booted"
		case group.Watch.Since.After(since):
			return fmt.Sprintf("its daemon was silent or learning for part of the step: it has judged %s only since %s",
				name, group.Watch.Since.UTC().Format(time.RFC3339))
		}
	}
	return ""
}

// watch passes a converged host once it has been quiet for long enough.
func (p *Progress) watch(step Step, h Host) (finding, string) {
	quiet, remark := p.Seen.Started.Sub(p.Converged), ""
	for i, name := range step.Observables {
		group, _ := h.sight(name)
		from := p.Converged
		// An older anomaly is not the revision's fault, but would hide one that is.
		if last := group.Watch.Anomaly.Last; last.After(from) {
			from, remark = last, "; "+name+" was anomalous already, and only the time since counts"
		}
		if watched := group.Watch.Until.Sub(from); i == 0 || watched < quiet {
			quiet = watched
		}
	}
	if p.Passed = quiet >= step.Watch; p.Passed {
		return passed, ""
	}
	return waiting, fmt.Sprintf("watched for %s of %s%s", span(max(quiet, 0)), span(step.Watch), remark)
}

func span(d time.Duration) string {
	if d > time.Second {
		d = d.Truncate(time.Second)
	}
	return units.FormatDuration(d)
}
