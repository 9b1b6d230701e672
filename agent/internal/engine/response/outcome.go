package response

import (
	"math"
	"slices"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
)

// calmSamples must follow a countermeasure before it counts as a cure, so that the dip of a restart does not.
const calmSamples = 2

// Watched returns the classes that must end for a rule's causes to be cured, of those that the latest sample has. A
// level must fall below dev2, since an anomaly that the learner has grown used to is not over.
func Watched(causes, current []string) (watched []string) {
	for _, class := range current {
		name, ok := feed.ParseClass(class)
		lesser := name.Kind != feed.Dev2 && name.Kind != feed.Limit && name.Kind != feed.Soon
		if slices.ContainsFunc(causes, func(cause string) bool {
			of, _ := feed.ParseClass(strings.TrimPrefix(cause, "!"))
			switch {
			case !ok:
				return cause == class
			case lesser || of.Observable != name.Observable:
				return false
			case of.Kind == feed.Limit || of.Kind == feed.Soon:
				return cause == class
			}
			return of.Kind == feed.Normal || name.Kind == feed.Dev2 && of.Direction == name.Direction
		}) {
			watched = append(watched, class)
		}
	}
	return watched
}

// Observables returns those whose trouble the watched classes tell of. The host's is that of its likeliest cause.
func Observables(watched []string, f feed.Feed, current []string) (names []string) {
	if slices.Contains(watched, feed.HostAnomalous) && len(f.Host.Causes) > 0 {
		names = append(names, f.Host.Causes[0])
	}
	for _, class := range current {
		name, ok := feed.ParseClass(class)
		counts := slices.Contains(watched, class) || name.Kind == feed.Limit && slices.Contains(watched, feed.AnyLimit) ||
			name.Kind == feed.Anomalous && slices.Contains(watched, feed.AnyAnomalous)
		if ok && counts && !slices.Contains(names, name.Observable) {
			names = append(names, name.Observable)
		}
	}
	return names
}

func (r *Response) watching() bool { return len(r.Watched) > 0 && r.Outcome == "" }

func (r *Response) lasts(current []string) bool {
	return slices.ContainsFunc(r.Watched, func(class string) bool { return slices.Contains(current, class) })
}

// Classes returns those that its outcome sets now. A cure is told once. The lack of one holds while the trouble does,
// so that an escalation which fails can be tried again, and none is made once the trouble has gone.
func (r *Response) Classes(current []string) []string {
	switch {
	case r.Outcome == repairs.Cured && !r.Told:
		return r.Cured
	case r.Outcome == repairs.Uncured && !r.Over && r.lasts(current):
		return r.Uncured
	}
	return nil
}

// judge brings the outcome up to date with a feed, and reports whether it changed.
func (r *Response) judge(f feed.Feed, now time.Time) bool {
	if !r.watching() && (r.Outcome != repairs.Uncured || r.Over) {
		return false
	}
	deadline := r.Time.Add(time.Duration(r.Seconds * float64(time.Second)))
	interval := time.Duration(f.IntervalSeconds * float64(time.Second))
	last, judged := r.lastTrouble(f)
	judged = judged && f.Fresh(now) && f.Time.After(r.Time)
	lasts := r.lasts(f.Current(now))
	back := judged && !lasts && f.Time.Sub(latest(last, r.Time)) > (calmSamples-1)*interval+interval/2
	switch {
	case r.Outcome == repairs.Uncured:
		r.Over = back
		return back
	case back && !last.After(deadline):
		// Where the feed does not tell when the trouble ended, all that is known is that it has by now.
		ended := f.Time
		if !last.IsZero() {
			ended = latest(last.Add(interval), r.Time)
		}
		r.Outcome, r.Seconds = repairs.Cured, max(1, math.Ceil(ended.Sub(r.Time).Seconds()))
	case judged && (last.After(deadline) || lasts && f.Time.After(deadline)):
		r.Outcome, r.Over = repairs.Uncured, back
	case now.Sub(deadline) > max(feed.Hold, (calmSamples+2)*interval):
		r.Outcome = repairs.Unknown
	default:
		return false
	}
	return true
}

// lastTrouble returns the latest sample that is known to have set a watched class, and whether the feed has a verdict on them all.
func (r *Response) lastTrouble(f feed.Feed) (last time.Time, judged bool) {
	for _, class := range r.Watched {
		name, ok := feed.ParseClass(class)
		i := slices.IndexFunc(f.Observables, func(o feed.Observable) bool { return o.Name == name.Observable })
		switch {
		case class == feed.HostAnomalous && f.Host.Level == feed.Learning:
			return last, false
		case class == feed.HostAnomalous:
			last = latest(last, f.Host.Watch.Anomaly.Last)
		case !ok:
		case i < 0 || f.Observables[i].Value == nil || name.Kind == feed.Dev2 && f.Observables[i].Level == feed.Learning:
			return last, false
		case name.Kind == feed.Limit:
			last = latest(last, f.Observables[i].Watch.Breach.Last)
		case name.Kind == feed.Dev2:
			last = latest(last, f.Observables[i].Watch.Anomaly.Last)
			for _, held := range f.Observables[i].Classes {
				if held.Name == class && !held.Until.IsZero() {
					last = latest(last, held.Until.Add(-feed.Hold))
				}
			}
		}
	}
	return last, true
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Settle returns the entries with their outcomes up to date. Unless dry, it stores those that have changed.
func (l Ledger) Settle(f feed.Feed, now time.Time, dry bool) (all []Response, err error) {
	judge := func(all []Response) (changed bool) {
		for i := range all {
			changed = all[i].judge(f, now) || changed
		}
		return changed
	}
	if all, err = l.List(); !judge(all) || dry {
		return all, err
	}
	return all, l.update(func(c *content) error {
		judge(c.Responses)
		all = slices.Clone(c.Responses)
		return nil
	})
}

// Tell notes that a run has had the classes of these entries.
func (l Ledger) Tell(ids []int) error {
	return l.update(func(c *content) error {
		for _, id := range ids {
			c.find(id).Told = true
		}
		return nil
	})
}
