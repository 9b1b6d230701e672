package lookback

import (
	"cmp"
	"context"
	"slices"
	"time"

	"homeostat/envd/internal/timeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/units"
)

// Between ranks what was unusual from one time until just before another, and lists what changed.
func (f Folder) Between(ctx context.Context, from, to time.Time) (Span, error) {
	s := Span{From: from, To: to, Unusual: []Unusual{}, Changes: []Change{}, Incidents: []evidence.Incident{}}
	// The scan below begins an hour early, and so cannot see where a longer pause began.
	if err := f.noteGap(ctx, &s, from, time.Hour); err != nil {
		return s, err
	}
	within := func(t time.Time) bool { return !t.Before(from) && t.Before(to) }
	unusual := map[string]*Unusual{}
	var last time.Time
	var interval time.Duration
	err := timeline.Scan(ctx, string(f), from.Add(-time.Hour), func(frame *timeline.Frame) bool {
		// A pause of a minute or two is only a restart.
		if least := 2*interval + time.Minute; !last.IsZero() && frame.Time.Sub(last) > least && last.Before(to) && frame.Time.After(from) {
			_ = f.noteGap(ctx, &s, last, least) // History could be read a moment ago.
		}
		for _, change := range frame.Changes {
			if within(change.Time) {
				s.Changes = append(s.Changes, change)
			}
		}
		if frame.Time.After(last) { // A clock that was wrong leaves frames for times that others have.
			if last, interval = frame.Time, frame.Interval; within(frame.Time) {
				s.Judged++
				noteUnusual(unusual, frame)
			}
		}
		return frame.Time.Sub(to) < timeline.Lateness
	})
	if err != nil {
		return s, err
	}
	slices.SortFunc(s.Changes, func(a, b Change) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Text, b.Text)) })
	s.Changes = slices.Compact(s.Changes)
	for _, u := range unusual {
		s.Unusual = append(s.Unusual, *u)
	}
	slices.SortFunc(s.Unusual, func(a, b Unusual) int {
		return cmp.Or(cmp.Compare(b.blamed, a.blamed), cmp.Compare(b.tier(), a.tier()), cmp.Compare(b.Score, a.Score), cmp.Compare(a.Name, b.Name))
	})
	incidents, err := f.Incidents()
	for _, i := range incidents {
		if i.Start.Before(to) && !cmp.Or(i.End, i.Last).Before(from) {
			s.Incidents = append(s.Incidents, i)
		}
	}
	return s, err
}

// noteGap adds the pause in history at t, if it is longer than least. The timeline alone would not do: it may be
// damaged, and it keeps frames that history has set aside as being in the future.
func (f Folder) noteGap(ctx context.Context, s *Span, t time.Time, least time.Duration) error {
	history, err := f.history()
	if err != nil {
		return err
	}
	if in := history.At(ctx, t); !in.Time.IsZero() && in.Next.Sub(in.Time) > least && in.Next.After(s.From) {
		text := "nothing was recorded for " + units.FormatDuration(in.Next.Sub(in.Time).Round(time.Second))
		s.Changes = append(s.Changes, Change{Time: in.Time, Kind: "gap", Text: text})
	}
	return nil
}

// Incidents returns those of the host that are kept and can be read, oldest first.
func (f Folder) Incidents() ([]evidence.Incident, error) {
	incidents, _, err := evidence.Incidents(string(f)).List()
	return incidents, err
}

// tier orders by class. What is harmless comes last.
func (u *Unusual) tier() int {
	if u.Harmless {
		return -1
	}
	return feed.Gravity(u.Level)
}

// gravest returns the gravest class that a sample itself set, from dev2 up, or nothing.
func gravest(m *timeline.Mark) (suffix, direction string) {
	if m.Level == "" || m.Trouble.Reason == "" {
		return "", ""
	}
	if feed.Gravity(m.Level) >= feed.Gravity(feed.Dev2) {
		suffix, direction = m.Level, m.Direction
	}
	for _, class := range m.Classes {
		if !class.Until.IsZero() {
			continue
		}
		if name, _ := feed.ParseClass(class.Name); name.Kind == feed.Limit || name.Kind == feed.Soon && suffix != feed.Limit {
			suffix, direction = name.Kind, name.Direction
		}
	}
	return suffix, direction
}

func noteUnusual(all map[string]*Unusual, frame *timeline.Frame) {
	for i := range frame.Marks {
		m := &frame.Marks[i]
		suffix, direction := gravest(m)
		if suffix == "" {
			continue
		}
		now := Unusual{
			Name: m.Name, Unit: units.Unit(m.Unit), Level: suffix, Direction: direction, First: frame.Time, Seconds: frame.Interval.Seconds(), Score: m.Score,
			Harmless: m.Harmless.Has(direction) && suffix == m.Level, Peak: evidence.Sample{Time: frame.Time, Value: m.Trouble.Value},
		}
		if m.Band.Known {
			now.Peak.Expected, now.Peak.Stddev = new(m.Band.Expected), new(m.Band.Stddev(m.Trouble.Value))
		}
		u := all[m.Name]
		if u == nil {
			u = new(now)
			all[m.Name] = u
		} else {
			u.merge(now)
		}
		// A cause is named for as long as the class is held, so only a sample that set that counts.
		if h := &frame.Host; h.Until.Sub(frame.Time) == feed.Hold && len(h.Causes) > 0 && h.Causes[0] == m.Name {
			u.Cause, u.blamed = true, u.blamed+frame.Interval
		}
	}
}

// merge takes in a later sample.
func (u *Unusual) merge(later Unusual) {
	switch {
	case later.tier() < u.tier():
	case later.tier() > u.tier() || later.Direction != u.Direction && later.Score > u.Score:
		later.Cause, later.blamed = u.Cause, u.blamed
		*u = later
	case later.Direction == u.Direction:
		u.Score, u.Seconds = max(u.Score, later.Score), u.Seconds+later.Seconds
		if further := later.Peak.Value - u.Peak.Value; further != 0 && further > 0 == (u.Direction == feed.High) {
			u.Peak = later.Peak
		}
	}
}
