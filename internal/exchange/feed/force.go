package feed

import (
	"slices"
	"strconv"
	"time"
)

// Hold is how long a class from dev2 up stays set after it last applied.
const Hold = 15 * time.Minute

const (
	freshIntervals = 3
	minFreshness   = 10 * time.Second
)

// Age is how far the feed is from now. A feed from the future is as old as one from the past, and
// setting the clock back does not make a feed that was read from a file any younger.
func (f Feed) Age(now time.Time) time.Duration {
	return max(now.Sub(f.Time).Abs(), f.Elapsed)
}

// Fresh reports whether a running daemon stands behind the feed: it is no older than three
// intervals, or 10 s if that is more. The zero Feed, which stands for no feed at all, is stale.
func (f Feed) Fresh(now time.Time) bool {
	return !f.Stopped && !f.Time.IsZero() && f.Age(now) <= freshFor(f.IntervalSeconds)
}

// freshFor is how long a sample stands.
func freshFor(intervalSeconds float64) time.Duration {
	const century = 100 * 365 * 24 * 60 * 60 // Whatever a feed says, the result fits a Duration.
	return max(time.Duration(min(freshIntervals*intervalSeconds, century)*float64(time.Second)), minFreshness)
}

// Classes returns the classes in force at now, sorted: those of the observables, host_anomalous, any_anomalous,
// any_limit, and envd_fresh or envd_stale. A stale feed keeps only its held classes, until they expire.
func (f Feed) Classes(now time.Time) []string {
	fresh, age := f.Fresh(now), f.Age(now)
	classes := []string{EnvdStale}
	if fresh {
		classes[0] = EnvdFresh
	}
	if f.HostAnomalous(now) {
		classes = append(classes, HostAnomalous)
	}
	for _, observable := range f.Observables {
		for _, class := range observable.Classes {
			parsed, ok := ParseClass(class.Name)
			if !ok || !f.inForce(class, fresh, age) {
				continue
			}
			classes = append(classes, parsed.Implied()...)
			if summary := parsed.Any(&observable); summary != "" {
				classes = append(classes, summary)
			}
		}
	}
	slices.Sort(classes)
	return slices.Compact(classes)
}

// HostAnomalous reports whether that class is in force at now.
func (f Feed) HostAnomalous(now time.Time) bool {
	return !f.Host.Until.IsZero() && f.inForce(Class{Until: f.Host.Until}, f.Fresh(now), f.Age(now))
}

func (f Feed) inForce(class Class, fresh bool, age time.Duration) bool {
	if class.Until.IsZero() {
		return fresh
	}
	life := min(class.Until.Sub(f.Time), Hold)
	// What the latest sample showed stands until the next, even if they are over Hold apart.
	appliesNow := fresh && life > Hold-time.Second
	return appliesNow || age < life
}

// Variables returns value_X, average_X, stddev_X and timeleft_X for each observable X, where they are known.
// A stale feed has none.
func (f Feed) Variables(now time.Time) map[string]string {
	variables := map[string]string{}
	if !f.Fresh(now) {
		return variables
	}
	set := func(name string, value *float64) {
		if value != nil {
			variables[name] = strconv.FormatFloat(*value, 'f', -1, 64)
		}
	}
	for _, observable := range f.Observables {
		set("value_"+observable.Name, observable.Value)
		set("average_"+observable.Name, observable.Expected)
		set("stddev_"+observable.Name, observable.Stddev)
		set("timeleft_"+observable.Name, observable.TimeLeft)
	}
	return variables
}

// IncidentOf returns the ID of the incident that a class belongs to, or nothing.
func (f Feed) IncidentOf(class string) string {
	if slices.Contains(HostClasses(), class) {
		return f.Host.Incident
	}
	name, _ := ParseClass(class)
	for _, o := range f.Observables {
		if o.Name == name.Observable {
			return o.Incident
		}
	}
	return ""
}

// Current is Classes without those that are merely held: it has what the latest sample showed.
func (f Feed) Current(now time.Time) []string {
	if !f.Fresh(now) {
		return nil
	}
	held := func(until time.Time) bool { return !until.IsZero() && until.Sub(f.Time) < Hold-time.Millisecond }
	if held(f.Host.Until) {
		f.Host.Until = time.Time{}
	}
	f.Observables = slices.Clone(f.Observables)
	for i, o := range f.Observables {
		f.Observables[i].Classes = slices.DeleteFunc(slices.Clone(o.Classes), func(c Class) bool { return held(c.Until) })
	}
	return f.Classes(now)
}

// Recent reports whether evidence from a sample at that time still speaks for now.
func (f Feed) Recent(sampled, now time.Time) bool {
	return f.Fresh(now) && now.Sub(sampled).Abs() <= freshFor(f.IntervalSeconds)
}
