package breaker

import (
	"slices"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
)

// lostAfter is how long an observable that fell silent in trouble keeps its incident from ending.
// Without a bound, one broken sensor would disarm a rule for good.
const lostAfter = 24 * time.Hour

// Ended says whether a cause is seen to be over. That its class is not set does not show this: a
// daemon that is stopped, or has no verdict, sets none. The causes of an observable that it no longer has are over.
type Ended func(cause string) bool

// EndedIn judges causes by a feed as it stands at now.
func EndedIn(f feed.Feed, now time.Time) Ended {
	return func(cause string) bool {
		classes := f.Classes(now)
		if !f.Fresh(now) || lasts(cause, func(class string) bool { return slices.Contains(classes, class) }) {
			return false
		}
		if cause == feed.HostAnomalous { // While it learns or settles, the host has no verdict.
			return f.Host.Watch.Until.Equal(f.Time) || f.Time.Sub(f.Host.Watch.Until) >= lostAfter
		}
		if cause == feed.AnyAnomalous {
			return !slices.ContainsFunc(f.Observables, func(o feed.Observable) bool {
				return open(o.Watch.Anomaly) && o.Counts(o.Watch.Anomaly.Direction) && inDoubt(o, false, f.Time)
			})
		}
		if cause == feed.AnyLimit {
			return !slices.ContainsFunc(f.Observables, func(o feed.Observable) bool {
				return open(o.Watch.Breach) && inDoubt(o, true, f.Time)
			})
		}
		class, ok := feed.ParseClass(cause)
		if !ok { // It was "!X_normal", and X is normal.
			return true
		}
		return !slices.ContainsFunc(f.Observables, func(o feed.Observable) bool {
			return o.Name == class.Observable && inDoubt(o, class.Kind == feed.Limit, f.Time)
		})
	}
}

func open(a feed.Anomaly) bool { return !a.First.IsZero() && !a.Over }

// inDoubt reports whether an observable that sets no class may still be in trouble. A fixed limit needs only a reading.
func inDoubt(o feed.Observable, ofLimit bool, sampled time.Time) bool {
	if ofLimit {
		return o.Value == nil && !o.Dormant() && sampled.Sub(o.Watch.Breach.Last) < lostAfter
	}
	return !judged(o, sampled) && sampled.Sub(o.Watch.Until) < lostAfter
}

// judged reports whether the sample at a time gave an observable a full verdict. While the host settles
// after a boot it has a level, but can be no anomaly, and its Watch stands still.
func judged(o feed.Observable, sampled time.Time) bool {
	settling := !o.Watch.Until.IsZero() && o.Watch.Until.Before(sampled)
	return o.Dormant() || o.Value != nil && o.Level != feed.Learning && !settling
}

// unrelated reports whether present causes are a new incident, though earlier ones were not seen to end:
// none of those is set, and another observable is in trouble. So a silent sensor does
// not hold back a rule that also answers others.
func unrelated(earlier, present []string) bool {
	if slices.ContainsFunc(present, func(cause string) bool { return slices.Contains(earlier, cause) }) {
		return false
	}
	return slices.ContainsFunc(present, func(cause string) bool {
		class, ok := feed.ParseClass(cause)
		return ok && !slices.ContainsFunc(earlier, func(old string) bool {
			before, _ := feed.ParseClass(strings.TrimPrefix(old, "!"))
			return before.Observable == class.Observable
		})
	})
}
