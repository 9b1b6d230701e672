package rollout

import (
	"cmp"
	"fmt"
	"time"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/units"
)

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
	if anomaly := newAnomaly(step, h, p.Arrived); anomaly != "" {
		return failing, anomaly
	}
	// Runs from a queue come before the account of the daemon, and may have failed only for want of the hub.
	queued := h.State.Time.Before(p.Seen.Started)
	switch {
	case queued && !p.Passed:
		return waiting, "more of its reports are on their way"
	case !queued && p.Failures >= triesBeforeBlame:
		return failing, fmt.Sprintf("in %d runs in a row, %s", p.Failures, p.Lack)
	}
	lack := cmp.Or(p.Lack, "it has not yet reported a run of "+revision.Short(step.Commit))
	if !p.Began.IsZero() {
		if blind := cmp.Or(blindness(step, h, p.Began), p.broken(step, h)); blind != "" {
			return halting, blind
		}
	}
	switch {
	case p.Passed:
		return passed, ""
	case overdue && p.Converged.IsZero() && p.Tries >= triesBeforeBlame:
		return failing, fmt.Sprintf("after %s and %d runs, %s", span(step.Timeout), p.Tries, lack)
	case overdue && p.Converged.IsZero():
		return halting, fmt.Sprintf("after %s, %s", span(step.Timeout), lack)
	case p.Converged.IsZero() || p.Lack != "":
		return waiting, lack
	}
	return p.watch(step, h)
}

// newAnomaly also counts a fixed limit that was passed, since the model takes a slow slide for growth.
func newAnomaly(step Step, h Host, arrived time.Time) string {
	for _, name := range step.Observables {
		group, _ := sight(h, name)
		a, kind := group.Watch.Anomaly, feed.Anomalous
		if a.First.Before(arrived) {
			a, kind = group.Watch.Breach, feed.Limit
		}
		if !arrived.IsZero() && !a.First.Before(arrived) {
			class := feed.DirectedClass(name, a.Direction, kind)
			if name == feed.WholeHost {
				class = feed.HostAnomalous
			}
			return fmt.Sprintf("%s, %s after it first ran %s", class, span(a.First.Sub(arrived)), revision.Short(step.Commit))
		}
	}
	return ""
}

// blindness says why a host's daemon cannot vouch for the time from since until its last report.
func blindness(step Step, h Host, since time.Time) string {
	for _, name := range step.Observables {
		group, known := sight(h, name)
		switch {
		case h.State.Daemon.Sampled.IsZero():
			return "its daemon is silent: envd is not running there"
		case !h.State.Daemon.Fresh:
			return "its daemon is silent: the last sample was at " + h.State.Daemon.Sampled.UTC().Format(time.RFC3339)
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

// broken finds the one break that blindness cannot: a clock that was set back dates the daemon's new
// stretch, and any anomaly in it, before the step.
func (p *Progress) broken(step Step, h Host) string {
	var since time.Time
	for _, name := range step.Observables {
		if group, _ := sight(h, name); group.Watch.Since.After(since) {
			since = group.Watch.Since
		}
	}
	if p.Unbroken = cmp.Or(p.Unbroken, since); !p.Unbroken.Equal(since) {
		return "its clock was set back during the step"
	}
	return ""
}

// watch passes a converged host once it has been quiet for long enough.
func (p *Progress) watch(step Step, h Host) (finding, string) {
	quiet, remark := p.Seen.Started.Sub(p.Converged), ""
	for i, name := range step.Observables {
		group, _ := sight(h, name)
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
