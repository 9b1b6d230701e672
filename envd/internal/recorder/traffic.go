package recorder

import (
	"maps"
	"time"

	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
)

const peakSlots = 8

// peaks are an observable's highest samples in each five minutes of the evidence.Recent time.
// They give sources to an observable that has had no episode.
type peaks [peakSlots]struct {
	slot    int64
	time    time.Time
	value   float64
	of      string
	sources *series.Sources
}

func (r *Recorder) notePeaks(round *pipeline.Round) {
	slot := round.Time.Unix() / int64(evidence.Recent.Seconds()/peakSlots)
	for _, s := range round.Series {
		if !s.Known || s.Behind == nil {
			continue
		}
		if r.peaks[s.Name] == nil {
			r.peaks[s.Name] = new(peaks)
		}
		if p := &r.peaks[s.Name][uint64(slot)%peakSlots]; p.sources == nil || p.slot != slot || s.Value >= p.value {
			p.slot, p.time, p.value, p.of, p.sources = slot, round.Time, s.Value, s.Behind.Name, s.Behind.Sources
		}
	}
	maps.DeleteFunc(r.peaks, func(_ string, p *peaks) bool { return p.highest(round.Time) < 0 })
}

// highest returns the index of the highest recent peak, the later of equals, or -1.
func (p *peaks) highest(now time.Time) int {
	best := -1
	for i := range p {
		if p[i].sources == nil || now.Sub(p[i].time).Abs() > evidence.Recent {
			continue
		}
		if best < 0 || p[i].value > p[best].value || p[i].value == p[best].value && p[i].slot > p[best].slot {
			best = i
		}
	}
	return best
}

// PeakTraffic returns who was behind an observable's recent peak, or nil. It is kept only in memory.
func (r *Recorder) PeakTraffic(observable string, now time.Time) *evidence.Traffic {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if p := r.peaks[observable]; p != nil {
		if i := p.highest(now); i >= 0 {
			return incident.Traffic(p[i].time, new(series.Observable{Name: p[i].of}.From(0, p[i].sources)))
		}
	}
	return nil
}
