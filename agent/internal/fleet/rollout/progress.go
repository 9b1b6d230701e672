package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/sections"
)

// triesBeforeBlame is how many runs must go wrong before the revision is blamed. Fewer may be a package
// mirror that was away, or a policy that takes two runs to converge.
const triesBeforeBlame = 3

// Progress is how far one host is through a step. Its times are by the host's clock.
type Progress struct {
	Host string `json:"host"`
	// Seen is the last run that was taken in.
	Seen reports.Mark `json:"seen"`
	// Arrived is the start of its first run of the revision. An anomaly that began since is new.
	Arrived time.Time `json:"arrived,omitzero"`
	// Began is the same within this step. The daemon must have watched without a break since.
	Began time.Time `json:"began,omitzero"`
	// Unbroken is since when the daemon had judged all of the step's observables, as it first said after Began.
	Unbroken time.Time `json:"unbroken,omitzero"`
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

// catchUp takes the runs that a host has reported since the last look.
func (p *Progress) catchUp(h Host, f Fleet, commit string) {
	switch run := h.Run; {
	case latest(h).Is(p.Seen):
	case run.Sequence == p.Seen.Sequence+1 && !run.Failing() && !p.Converged.IsZero():
		p.take(run.Record, commit) // The lists that it lacks would change nothing, so a long watch reads no file.
	default:
		for _, run := range runsAfter(f, p.Host, p.Seen) {
			p.take(run, commit)
		}
	}
}

// take follows one run.
func (p *Progress) take(run runlog.Record, commit string) {
	p.Seen = reports.MarkOf(run)
	switch {
	case run.Revision.Commit == "":
		p.stray(cmp.Or(failureOf(run), "it runs "+run.Policy+", which is not from the hub"))
		return
	case run.Revision.Commit != commit:
		p.stray("it still runs " + revision.Short(run.Revision.Commit))
		if problem := failureOf(run); problem != "" {
			p.Lack += ", and " + problem
		}
		return
	case run.Paused:
		p.stray("it is " + run.PauseNote())
		return
	case run.Dry:
		p.stray("its last run was dry")
		return
	}
	p.Arrived, p.Began = cmp.Or(p.Arrived, run.Started), cmp.Or(p.Began, run.Started)
	p.Tries++
	if p.Lack = failureOf(run); p.Lack != "" {
		if run.Counts.Failed > 0 || run.Ending == runlog.Refused {
			p.Failures++
		}
		return
	}
	p.Failures = 0
	repair := slices.IndexFunc(run.Repairs, func(f runlog.Finding) bool { return !sections.OfRecord(f.Section).Recurring })
	switch {
	case run.Revision.Modified:
		p.stray("its copy of the revision has been altered")
	case !p.Converged.IsZero(): // Drift that is repaired is the agent's everyday work.
	case repair >= 0:
		p.Lack = "it has not converged: its last run repaired " + run.Repairs[repair].Object
	default:
		p.Converged = run.Started
	}
}

// stray notes a run that did not put the revision to the test. It counts neither for the watch nor
// against the revision.
func (p *Progress) stray(why string) { p.Converged, p.Tries, p.Lack = time.Time{}, 0, why }

// failureOf also finds what failed earlier, and was not tried again by this run.
func failureOf(run runlog.Record) string {
	for _, f := range slices.Concat(run.Wrong, run.Repairs) {
		if f.Error != "" {
			return fmt.Sprintf("%s failed: %s", f.Object, f.Error)
		}
	}
	switch {
	case run.Ending != runlog.Finished:
		return "its last run was " + string(run.Ending)
	case run.Counts.Failed > 0:
		return "a rule failed"
	case run.LastGood:
		return "it fell back on its last good policy"
	}
	return ""
}
