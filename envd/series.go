package envd

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"time"

	"homeostat/envd/internal/classes"
	"homeostat/envd/internal/config"
	"homeostat/envd/internal/silence"
	"homeostat/internal/feed"
	"homeostat/internal/suggest"
	"homeostat/learn"
	"homeostat/sensors"
)

const (
	// maxSeries bounds memory, whatever comes and goes on the host.
	maxSeries = 2048
	// An observable that has been absent for expireAfter is forgotten: long enough for a disk
	// that is mounted once a week. At the cap, evictAfter is enough.
	expireAfter = 15 * 24 * time.Hour
	evictAfter  = time.Hour
)

// series is all that the daemon keeps about one observable.
type series struct {
	// reading is the latest. It is not Known while the observable is absent.
	reading  sensors.Reading
	rules    config.Rules
	calendar string
	model    *learn.Model
	holds    classes.Holds
	watch    feed.Watch
	// absent is for how much sampling time the sensors have not reported the observable.
	absent    time.Duration
	pastLimit bool
}

func newSeries(o sensors.Observable, c *config.Config) *series {
	s := &series{reading: sensors.Reading{Observable: o}, model: learn.New(learn.Settings{})}
	s.configure(c)
	return s
}

func (s *series) configure(c *config.Config) {
	s.rules = c.RulesFor(s.reading.Observable)
	s.calendar = calendarOf(s.rules.Learning)
	s.model.Configure(s.rules.Learning)
}

// calendarOf identifies how time is folded onto the week. It goes by the zone's offsets through
// one fixed year, since the host's own zone is called "Local" wherever that is.
func calendarOf(s learn.Settings) string {
	sum := crc32.NewIEEE()
	for week := range 52 {
		_, offset := time.Date(2025, 1, 1+7*week, 0, 0, 0, 0, time.UTC).In(s.Zone).Zone()
		fmt.Fprint(sum, offset, " ")
	}
	fmt.Fprint(sum, s.Holidays)
	return fmt.Sprintf("%08x", sum.Sum32())
}

func (s *series) known() bool {
	return s.reading.Known && !math.IsNaN(s.reading.Value) && !math.IsInf(s.reading.Value, 0)
}

// judge gives the verdict on the latest reading. While the host is settling nothing is anomalous.
func (s *series) judge(now time.Time, learning, settling bool) learn.Verdict {
	if learning {
		return s.model.Observe(now, s.reading.Value)
	}
	v := s.model.Judge(now, s.reading.Value)
	if settling {
		v.Level, v.Alert, v.Micro = min(v.Level, learn.Dev3), false, false
	}
	return v
}

func (d *daemon) seriesNames() []string { return slices.Sorted(maps.Keys(d.series)) }

// admit hands each reading to its series, makes new series up to the cap, and expires old ones.
func (d *daemon) admit(readings []sensors.Reading) {
	for _, s := range d.series {
		s.reading.Known = false
		s.absent += d.config.Interval
	}
	var newcomers []sensors.Reading
	for _, r := range readings {
		if s := d.series[r.Name]; s != nil {
			s.take(r, d.config)
		} else if feed.ValidName(r.Name) == nil {
			newcomers = append(newcomers, r)
		}
	}
	maps.DeleteFunc(d.series, func(_ string, s *series) bool { return s.absent > expireAfter })
	refusal := ""
	for _, r := range newcomers {
		if len(d.series) >= maxSeries && !d.evict() {
			refusal = fmt.Sprintf("the limit of %d is reached, so new ones are left out; switch some off in envd.toml", maxSeries)
			break
		}
		d.series[r.Name] = newSeries(r.Observable, d.config)
		d.series[r.Name].reading = r
	}
	d.notices.remark("observables", refusal)
	d.remarkOnUnmatched()
}

func (s *series) take(r sensors.Reading, c *config.Config) {
	old := s.reading
	s.reading, s.absent = r, 0
	if old.MinChange != r.MinChange || old.HarmlessHigh != r.HarmlessHigh || old.HarmlessLow != r.HarmlessLow ||
		!sameLimit(old.LimitBelow, r.LimitBelow) || !sameLimit(old.LimitAbove, r.LimitAbove) {
		s.configure(c)
	}
}

func sameLimit(a, b *float64) bool { return a == b || a != nil && b != nil && *a == *b }

// evict forgets the long-absent series that had learned least, and reports whether there was one.
func (d *daemon) evict() bool {
	var victim *series
	for _, s := range d.series {
		if s.absent > evictAfter && (victim == nil || s.model.Samples() < victim.model.Samples()) {
			victim = s
		}
	}
	if victim != nil {
		delete(d.series, victim.reading.Name)
	}
	return victim != nil
}

// remarkOnUnmatched points out a misspelt observable in the settings, which only a running daemon can know.
func (d *daemon) remarkOnUnmatched() {
	names, text := d.seriesNames(), ""
	if patterns := d.config.Unmatched(names); len(patterns) > 0 {
		text = fmt.Sprintf("[observable.%q] matches nothing on this host; the nearest name is %s", patterns[0], suggest.Nearest(patterns[0], names))
	}
	for _, window := range d.config.Alerts.Windows {
		for _, pattern := range window.Observables {
			if !slices.ContainsFunc(names, silence.Scope{Observables: []string{pattern}}.Covers) {
				text = fmt.Sprintf("%q in [[maintenance]] matches nothing on this host; the nearest name is %s", pattern, suggest.Nearest(pattern, names))
			}
		}
	}
	d.notices.remark("overrides", text)
}
