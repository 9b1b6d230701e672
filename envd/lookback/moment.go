package lookback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/store"
	"homeostat/envd/internal/timeline"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/units"
)

func (f Folder) history() (*store.View, error) {
	v, err := store.Peek(string(f))
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w; the past is private to the daemon's user, so use sudo", err)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no history in %s; start `envd run`, name its folder with --state-dir, or use sudo for the system's daemon", f)
	}
	return v, err
}

// At returns the latest sample that is no later than t. Processes are compared with the same time of day in t's zone.
// With ErrNoSample, the moment's Next is the first sample, if there is one.
func (f Folder) At(ctx context.Context, t time.Time) (Moment, error) {
	v, err := f.history()
	if err != nil {
		return Moment{}, err
	}
	stored := v.At(ctx, t)
	m := Moment{Time: stored.Time, Previous: stored.Previous, Next: stored.Next}
	if m.Time.IsZero() {
		return m, errors.Join(ErrNoSample, ctx.Err())
	}
	frame, err := timeline.Find(string(f), m.Time)
	if m.Judged = frame != nil; m.Judged {
		m.IntervalSeconds, m.Host = frame.Interval.Seconds(), frame.Host
		for i := range frame.Marks {
			if mark := &frame.Marks[i]; mark.Level != "" {
				m.Observables = append(m.Observables, Observable{Observable: verdictOf(mark, stored.Latest)})
			}
		}
	} else {
		m.Observables = f.unjudged(stored)
	}
	f.complete(ctx, &m, frame, t.Location())
	return m, errors.Join(err, ctx.Err())
}

// Latest returns the moment of a published feed, with its processes if they can be read. It has no neighbours.
func (f Folder) Latest(ctx context.Context, published feed.Feed) Moment {
	m := Moment{Time: published.Time, Judged: true, IntervalSeconds: published.IntervalSeconds, Host: published.Host}
	for _, o := range published.Observables {
		m.Observables = append(m.Observables, Observable{Observable: o})
	}
	frame, _ := timeline.Find(string(f), m.Time) // The feed is public, and the rest is not.
	f.complete(ctx, &m, frame, time.Local)
	return m
}

func verdictOf(m *timeline.Mark, values map[string]store.Sample) feed.Observable {
	o := feed.Observable{
		Name: m.Name, Unit: units.Unit(m.Unit), Sensor: m.Sensor, EntropyOf: m.EntropyOf, Harmless: m.Harmless,
		Level: m.Level, Direction: m.Direction, Score: m.Score, Reason: m.Trouble.Reason, Classes: slices.Clone(m.Classes), Incident: m.Incident,
	}
	if m.Subject.Kind.Workload() {
		o.Kind, o.Label = m.Subject.Kind, m.Subject.Label
	}
	if sample, ok := values[m.Name]; ok && m.Level != feed.Unknown {
		o.Value = &sample.Value
	}
	if m.Band.Known {
		o.Expected, o.Stddev = new(m.Band.Expected), new((m.Band.Below+m.Band.Above)/2)
		if o.Value != nil && m.Level != feed.Learning {
			*o.Stddev = m.Band.Stddev(*o.Value)
		}
	}
	if o.Classes == nil {
		o.Classes = []feed.Class{{Name: feed.ClassName{Observable: m.Name, Direction: m.Direction, Kind: m.Level}.String()}}
	}
	if suffix, _ := gravest(m); suffix == feed.Soon || m.Trouble.TimeLeft > 0 {
		o.TimeLeft = new(m.Trouble.TimeLeft)
	}
	return o
}

// unjudged gives values alone. Their units are those of the series that the daemon last published.
func (f Folder) unjudged(stored store.Instant) (all []Observable) {
	latest, _ := feed.Read(string(f))
	for name, sample := range stored.Latest {
		if stored.Time.Sub(sample.Time) > store.Lingering {
			continue
		}
		o := feed.Observable{Name: name, Value: &sample.Value, Level: Unjudged, Classes: []feed.Class{}}
		if i := slices.IndexFunc(latest.Observables, func(now feed.Observable) bool { return now.Name == name }); i >= 0 {
			now := &latest.Observables[i]
			o.Unit, o.Sensor, o.EntropyOf, o.Kind, o.Label = now.Unit, now.Sensor, now.EntropyOf, now.Kind, now.Label
		}
		all = append(all, Observable{Observable: o})
	}
	return all
}

// complete ranks and describes the observables, groups them into services, and adds the processes. frame may be nil.
func (f Folder) complete(ctx context.Context, m *Moment, frame *timeline.Frame, zone *time.Location) {
	frame = cmp.Or(frame, new(timeline.Frame))
	descriptions := make(map[string]string, len(frame.Marks))
	for i := range frame.Marks {
		descriptions[frame.Marks[i].Name] = frame.Marks[i].Description
	}
	m.Observables, m.Services = append([]Observable{}, m.Observables...), []Service{}
	slices.SortFunc(m.Observables, func(a, b Observable) int { return m.Host.Compare(&a.Observable, &b.Observable) })
	places := map[string]int{}
	for i := range m.Observables {
		o := &m.Observables[i]
		if o.Description = descriptions[o.Name]; o.Kind != series.Service {
			continue
		}
		if _, known := places[o.Label]; !known {
			places[o.Label] = len(m.Services)
			m.Services = append(m.Services, Service{Name: o.Label, Strangest: o.Name, Observables: map[string]string{}})
		}
		m.Services[places[o.Label]].Observables[strings.TrimSuffix(o.Name, "_"+o.Label)] = o.Name
	}
	m.Processes, m.UsualFrom = f.compare(ctx, frame.Processes, m.Time.In(zone))
}

// Feed returns the moment as the daemon published it, as far as that was kept.
func (m *Moment) Feed() feed.Feed {
	f := feed.Feed{Time: m.Time, IntervalSeconds: m.IntervalSeconds, Host: m.Host}
	for _, o := range m.Observables {
		f.Observables = append(f.Observables, o.Observable)
	}
	return f
}

// Misses reports whether the moment is too long before t to stand for it, as when the daemon was down.
func (m *Moment) Misses(t time.Time) bool {
	if !m.Judged {
		return t.Sub(m.Time) > store.Lingering
	}
	return t.Sub(m.Time).Seconds() > 2*m.IntervalSeconds+1
}
