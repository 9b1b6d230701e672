package incidents

import (
	"slices"
	"time"

	"homeostat/internal/evidence"
	"homeostat/internal/feed"
	"homeostat/sensors"
)

// Finding is the verdict on one observable in one sample.
type Finding struct {
	*feed.Observable
	// LimitSide is the direction of the limit that the value has passed, or empty.
	LimitSide string
	// Sources are those of the observable SourcesOf, which may be another. They may be nil.
	Sources   *sensors.Sources
	SourcesOf string
}

// odd reports whether the sample belongs in an incident.
func (f Finding) odd() bool {
	return f.LimitSide != "" || f.Level == feed.Dev2 || f.Level == feed.Dev3 || f.Level == feed.Anomalous
}

// incident is one that starts with this finding.
func (f Finding) incident(now time.Time) evidence.Incident {
	i := evidence.Incident{
		ID: evidence.NewID(f.Name, now), Observable: f.Name, Unit: f.Unit, Start: now, Last: now,
		Direction: f.Direction, Level: f.Level, Score: finite(f.Score), Reason: f.Reason,
		Peak:    evidence.Sample{Time: now, Value: *f.Value},
		Traffic: traffic(now, f.SourcesOf, f.Sources),
	}
	if f.Expected != nil && f.Stddev != nil {
		i.Peak.Expected, i.Peak.Stddev = new(finite(*f.Expected)), new(finite(*f.Stddev))
	}
	if f.LimitSide != "" {
		i.Limit, i.Direction = true, f.LimitSide
	} else {
		i.Harmless = f.Harmless.Has(f.Direction)
	}
	return i
}

// record is an observable's latest incident.
type record struct {
	evidence.Incident
	// departure is the latest sample's, and looked that of the sample whose processes are kept.
	departure, looked float64
	// saved is what Last was when the incident was last given to the shelf.
	saved time.Time
}

// continuedBy joins noise for as long as its class is held, so that it makes few records. Anything
// serious is split by a calm, or by a pause after which the traffic is of another kind.
func (rec *record) continuedBy(sample *evidence.Incident, interval time.Duration) bool {
	gap := sample.Start.Sub(rec.Last)
	switch {
	case sample.Direction != rec.Direction || gap < 0:
		return false
	case rec.End.IsZero() || !rec.Serious() && !sample.Serious():
		return gap <= max(feed.Hold, bridgedSamples*interval)
	case rec.Traffic != nil && sample.Traffic != nil && rec.Traffic.Band != sample.Traffic.Band:
		return false
	default:
		return rec.Serious() && gap <= (bridgedSamples+1)*interval
	}
}

// absorb reports whether more than the incident's length has changed.
func (rec *record) absorb(sample *evidence.Incident) (changed bool) {
	further := sample.Peak.Value > rec.Peak.Value
	if rec.Direction == feed.Low {
		further = sample.Peak.Value < rec.Peak.Value
	}
	graver := sample.Gravity() > rec.Gravity()
	if graver || further && sample.Gravity() == rec.Gravity() {
		rec.Reason, rec.Harmless = sample.Reason, sample.Harmless
	}
	if further {
		rec.Peak, rec.Traffic = sample.Peak, sample.Traffic
	}
	ladder := []string{feed.Normal, feed.Dev1, feed.Dev2, feed.Dev3, feed.Anomalous}
	higher := slices.Index(ladder, sample.Level) > slices.Index(ladder, rec.Level)
	if higher {
		rec.Level = sample.Level
	}
	changed = further || graver || higher || !rec.End.IsZero()
	rec.Last, rec.End = sample.Last, time.Time{}
	rec.Limit, rec.Score = rec.Limit || sample.Limit, max(rec.Score, sample.Score)
	return changed
}
