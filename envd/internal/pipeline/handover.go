package pipeline

import (
	"time"

	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/learn"
)

// Resume takes over the classes that an earlier daemon held, the latest episode of each observable, and its incidents.
func (p *Pipeline) Resume(published feed.Feed, episodes []evidence.Episode, tracker *incident.Tracker) {
	p.tracker, p.host.published = tracker, published.Host
	p.tracker.Resume()
	revive := func(name string, describe func(*series.Observable)) *Series {
		o := series.Named(name)
		if s := p.series[name]; s != nil {
			o = s.Observable
		}
		describe(&o)
		s := p.Define(&o, 0)
		if s != nil {
			p.activate(s)
		}
		return s
	}
	for _, o := range published.Observables {
		if s := revive(o.Name, func(known *series.Observable) {
			known.Unit, known.Harmless = o.Unit, o.Harmless
			if known.Subject.Kind == "" {
				known.Subject = series.Subject{Kind: o.Kind, Name: o.Label, Label: o.Label}
			}
		}); s != nil {
			s.Resume(o)
		}
	}
	for _, e := range episodes {
		if p.series[e.Observable] == nil && !e.End.IsZero() {
			continue
		}
		if s := revive(e.Observable, func(*series.Observable) {}); s != nil {
			s.Episode = &incident.Episode{Episode: e, Series: s.Observable}
		}
	}
}

// Copy takes the identities of another pipeline's series, and if asked, copies of their models. Otherwise it takes
// only what they know of the calendar, which may be older than history.
func (p *Pipeline) Copy(other *Pipeline, models bool) error {
	for _, theirs := range other.series {
		ours := p.Define(&theirs.Observable, 0)
		if ours == nil {
			continue
		} else if !models {
			_ = ours.Model.SetSchedule(theirs.Model.Schedule()) // It is this version's own.
			continue
		}
		state, err := theirs.Model.MarshalBinary()
		if err == nil {
			ours.Model, err = learn.Restore(state, ours.Rules.Learning)
		}
		if err != nil {
			return err
		}
		if theirs.Forecast != nil {
			ours.Forecast = new(*theirs.Forecast)
		}
	}
	if !models {
		return nil
	}
	state, _ := other.host.model.MarshalBinary() // It never fails.
	return p.RestoreHost(state)
}

// Unlearn gives every series a model that knows nothing but its calendar.
func (p *Pipeline) Unlearn() {
	for _, s := range p.series {
		schedule := s.Model.Schedule()
		s.Model, s.Forecast = learn.New(s.Rules.Learning), nil
		_ = s.Model.SetSchedule(schedule) // It is this version's own.
		p.configure(s)
	}
	p.host.model = learn.NewHost(p.settings.Host)
}

// Adopt replaces the models with those of another pipeline, which must not be used again. All else stays.
func (p *Pipeline) Adopt(other *Pipeline) {
	p.host.model = other.host.model
	p.host.model.Configure(p.settings.Host)
	for _, name := range other.Names() {
		theirs, ours := other.series[name], p.series[name]
		if ours == nil {
			ours = p.Define(&theirs.Observable, max(other.Absent(theirs), time.Nanosecond))
		}
		if ours != nil {
			ours.Model, ours.Forecast = theirs.Model, theirs.Forecast
			p.configure(ours)
		}
	}
}
