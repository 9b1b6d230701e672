package recorder

import (
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"time"

	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/learn"
)

// noteSuspects keeps the file from which the agent learns who is behind the present trouble.
func (r *Recorder) noteSuspects(round *pipeline.Round) {
	r.troubled = r.troubled[:0]
	r.regulars.note(round)
	var proven []netip.Addr
	for _, s := range round.Series {
		if e := s.Episode; e == nil || !e.Last.Equal(round.Time) || !e.End.IsZero() {
			continue
		}
		t := trouble{name: s.Name, record: r.records[s.Episode.ID], unit: s.Subject.Unit, own: s.Subject.Kind == series.Service}
		t.known.Addresses = addresses(s, round.Time)
		for _, a := range t.known.Addresses.Top {
			if a.Handshake {
				proven = append(proven, netip.MustParseAddr(a.Name))
			}
		}
		rising := s.Episode.Direction == feed.High
		if rising && t.unit != "" {
			t.known.Units = evidence.Ranking{Time: round.Time, Excess: 1, Top: []evidence.Suspect{{Name: t.unit, Excess: 1}}}
		}
		if v := &s.Verdict; rising && v.Level != learn.Learning && !s.Symptom && s.Value > 0 {
			t.abnormal = min(1, (s.Value-v.Expected)/s.Value)
		}
		if !s.Episode.Harmless && (rising || !t.own) {
			t.usual = usualUnits(round, shares[s.Resource], t.own)
			r.troubled = append(r.troubled, t)
		}
	}
	// Packets prove nothing. Not even a connection does, since anyone can forge a flood in a real client's name.
	for _, t := range r.troubled {
		for i, a := range t.known.Addresses.Top {
			suspect, address := &t.known.Addresses.Top[i], netip.MustParseAddr(a.Name)
			suspect.Handshake, suspect.Regular = slices.Contains(proven, address), r.regulars.has(t.name, address)
		}
	}
}

// trouble is a series that is out of bounds in the latest round.
type trouble struct {
	name   string
	record *record
	// known is what the round itself tells, without a look.
	known evidence.Suspects
	// own is true for the series of a service, and unit is that if systemd runs it.
	own  bool
	unit string
	// abnormal is the part of its value that is above what was expected, or 0 if that cannot be said.
	abnormal float64
	// usual are the units that use as much of its resource as they always do at this time.
	usual []string
}

// addresses ranks the senders by the least that each can be above its normal, which is as if it had all the usual
// traffic. So the client that is always the biggest is not blamed for a crowd.
func addresses(s *pipeline.Series, now time.Time) evidence.Ranking {
	if s.Sources == nil || s.Sources.Events == 0 || s.Flow == series.Out {
		return evidence.Ranking{}
	}
	v := &s.Verdict
	normal, least := v.Expected, max(s.Rules.Learning.MinChange, 3*v.Stddev)
	if v.Level < learn.Dev2 || v.Direction != learn.High {
		if normal, least = s.Limit, 0; s.PastLimit != learn.High {
			return evidence.Ranking{}
		}
	}
	ranking, scale := evidence.Ranking{Time: now, Excess: s.Value - normal}, s.Value/float64(s.Sources.Events)
	unproven := float64(s.Sources.Events-s.Sources.Handshakes) * scale
	for _, a := range s.Sources.Addresses {
		if excess := float64(a.Count)*scale - normal; excess > least {
			ranking.Top = append(ranking.Top, evidence.Suspect{Name: a.Key.String(), Excess: excess, Handshake: excess-unproven > least})
		}
	}
	return ranking
}

func usualUnits(round *pipeline.Round, family string, own bool) (units []string) {
	// A slow leak is within the band at every step, so only rates can clear a unit.
	if own || family != series.ServiceCPU && family != series.ServiceIO {
		return nil
	}
	for _, s := range round.Series {
		if s.Family == family && s.Known && s.Subject.Unit != "" && s.Verdict.Level == learn.Normal {
			units = append(units, s.Subject.Unit)
		}
	}
	return units
}

// suspects adds what the latest look found.
func (t trouble) suspects() evidence.Suspects {
	all := t.known
	if t.record == nil || t.record.latest == nil || t.record.latest.Suspects == nil {
		return all
	}
	look := t.record.latest
	narrow := func(ranking evidence.Ranking, unitOf func(evidence.Suspect) string) evidence.Ranking {
		ranking.Top = slices.DeleteFunc(slices.Clone(ranking.Top), func(s evidence.Suspect) bool {
			return slices.Contains(t.usual, unitOf(s)) || t.own && (t.unit == "" || unitOf(s) != t.unit)
		})
		if !t.own {
			ranking.Excess = max(ranking.Excess, look.Total*t.abnormal)
		} else if i := slices.IndexFunc(look.Suspects.Units.Top, func(s evidence.Suspect) bool { return s.Name == t.unit }); i >= 0 {
			ranking.Excess = look.Suspects.Units.Top[i].Excess
		}
		return ranking
	}
	if all.Processes = narrow(look.Suspects.Processes, func(s evidence.Suspect) string { return s.Unit }); !t.own {
		all.Units = narrow(look.Suspects.Units, func(s evidence.Suspect) string { return s.Name })
	}
	return all
}

// saveSuspects writes nothing while there are none.
func (r *Recorder) saveSuspects() error {
	present := evidence.Present{Observables: map[string]evidence.Suspects{}}
	for _, t := range r.troubled {
		if s := t.suspects(); len(s.Addresses.Top)+len(s.Units.Top)+len(s.Processes.Top) > 0 {
			present.Observables[t.name] = s
		}
	}
	if len(present.Observables) > 0 {
		return r.present.Replace(present)
	}
	if err := os.Remove(r.present.Path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
