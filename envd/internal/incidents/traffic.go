package incidents

import (
	"maps"
	"math"
	"strconv"
	"time"

	"homeostat/internal/evidence"
	"homeostat/internal/feed"
	"homeostat/sensors"
)

const peakSlots = 8

// peaks are an observable's highest samples in each five minutes of the evidence.Recent time.
// They give sources to an observable that has had no incident.
type peaks [peakSlots]struct {
	slot    int64
	time    time.Time
	value   float64
	of      string
	sources *sensors.Sources
}

func (r *Recorder) notePeak(now time.Time, f Finding) {
	if f.Sources == nil {
		return
	}
	if r.peaks[f.Name] == nil {
		r.peaks[f.Name] = new(peaks)
	}
	slot := now.Unix() / int64(evidence.Recent.Seconds()/peakSlots)
	if p := &r.peaks[f.Name][uint64(slot)%peakSlots]; p.sources == nil || p.slot != slot || *f.Value >= p.value {
		p.slot, p.time, p.value, p.of, p.sources = slot, now, *f.Value, f.SourcesOf, f.Sources
	}
}

func (r *Recorder) forgetPeaks(now time.Time) {
	maps.DeleteFunc(r.peaks, func(_ string, p *peaks) bool { return p.highest(now) < 0 })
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
	if p := r.peaks[observable]; p != nil {
		if i := p.highest(now); i >= 0 {
			return traffic(p[i].time, p[i].of, p[i].sources)
		}
	}
	return nil
}

func traffic(now time.Time, of string, s *sensors.Sources) *evidence.Traffic {
	if s == nil {
		return nil
	}
	t := &evidence.Traffic{Time: now, Of: of, Events: float64(s.Events), Distinct: float64(s.Distinct), Entropy: finite(s.Entropy), Band: Band(s)}
	for _, a := range s.Addresses {
		t.Addresses = append(t.Addresses, evidence.Share{Name: a.Key.String(), Value: float64(a.Count)})
	}
	for _, p := range s.Ports {
		t.Ports = append(t.Ports, evidence.Share{Name: strconv.Itoa(int(p.Key)), Value: float64(p.Count)})
	}
	return t
}

// Band returns the entropy band of a sample's sources, or nothing if there were too few events.
func Band(s *sensors.Sources) string {
	if s == nil || s.Events < sensors.MinEntropyEvents {
		return ""
	}
	return feed.EntropyBand(s.Entropy)
}

// finite returns a number that JSON can hold.
func finite(value float64) float64 {
	if math.IsNaN(value) {
		return 0
	}
	return max(-math.MaxFloat64, min(value, math.MaxFloat64))
}
