package pipeline

import (
	"cmp"
	"slices"
	"time"

	"homeostat/internal/series"
)

// Replay runs a pipeline over history. The samples of a daemon give back its very rounds. Series that do
// not keep time with each other are gathered into rounds too: a round ends when one of its series comes again.
// The cost is linear in the samples.
type Replay struct {
	*Pipeline
	// Periods are not learned.
	Periods series.Periods
	// Silenced, if set, gives the observables that were silenced at a time.
	Silenced func(time.Time) func(name string) bool
	// Visit, if set, is given each round. An error ends the replay.
	Visit func(*Round) error

	sources map[string]*source
	// current are the series that have a sample in the round being gathered, or whose last still stands.
	current []*source
	// first is the first series of that round, or nil if it is empty, and newest the time of its last sample.
	first  *source
	newest int64
	rounds pace
	input  Input
}

// source is a series as history has it.
type source struct {
	series.Reading
	pace
	// fresh is true if its sample is in the round being gathered.
	fresh, current bool
}

// pace is the rhythm of some times, in milliseconds.
type pace struct {
	last, gap int64
	// step is the shorter of the last two gaps, so that one pause does not count. It is zero until there is a gap.
	step  int64
	begun bool
}

func (p *pace) beat(now int64) {
	if p.begun {
		p.step, p.gap = min(now-p.last, cmp.Or(p.gap, now-p.last)), now-p.last
	}
	p.last, p.begun = now, true
}

// NewReplay judges with p, whose series keep their identities however late history has them. interval is taken
// to lie before the first round, unless the second tells better.
func NewReplay(p *Pipeline, interval time.Duration) *Replay {
	for _, s := range p.series {
		s.pinned = true
	}
	return &Replay{Pipeline: p, sources: map[string]*source{}, input: Input{Interval: interval}}
}

// Add takes a page of history, which must be later than the last. Its last round waits for more, or for Flush.
func (r *Replay) Add(page []series.History) error {
	sources := make([]*source, len(page))
	for i, h := range page {
		if sources[i] = r.sources[h.Name]; sources[i] == nil {
			sources[i] = &source{Reading: series.Named(h.Name).Is(0)}
			if known := r.Series(h.Name); known != nil {
				sources[i].Observable = known.Observable
			}
			r.sources[h.Name] = sources[i]
		}
	}
	for now, positions := range series.Rounds(page) {
		if r.first != nil && (now-r.first.last >= r.first.step || slices.ContainsFunc(positions, func(p series.Position) bool { return sources[p.Series].fresh })) {
			if !r.rounds.begun && now-r.newest <= time.Hour.Milliseconds() {
				r.input.Interval = time.Duration(now-r.newest) * time.Millisecond
			}
			if err := r.Flush(); err != nil {
				return err
			}
		}
		for _, p := range positions {
			s := sources[p.Series]
			if s.beat(now); !s.current {
				r.current = append(r.current, s)
			}
			s.Value, s.Time, s.fresh, s.current = page[p.Series].Values[p.Sample], time.UnixMilli(now), true, true
		}
		r.first, r.newest = cmp.Or(r.first, sources[positions[0].Series]), now
	}
	return nil
}

// Flush runs the round that is being gathered, if there is one.
func (r *Replay) Flush() error {
	if r.first == nil {
		return nil
	}
	in := &r.input
	if r.rounds.beat(r.newest); r.rounds.step > 0 {
		in.Interval = time.Duration(r.rounds.step) * time.Millisecond
	}
	in.Time, in.Periods, in.Readings, r.first = time.UnixMilli(r.newest), r.Periods, in.Readings[:0], nil
	r.current = slices.DeleteFunc(r.current, func(s *source) bool {
		// The sample of a series that is slower than the rounds stands until its next is overdue.
		slow := s.step > in.Interval.Milliseconds()*3/2
		if s.current, s.fresh = s.fresh || slow && r.newest-s.last <= s.step*3/2, false; s.current {
			in.Readings = append(in.Readings, s.Reading)
		}
		return !s.current
	})
	if r.Silenced != nil {
		in.Silenced = r.Silenced(in.Time)
	}
	if round := r.Step(in); r.Visit != nil {
		return r.Visit(round)
	}
	return nil
}

// Run is Add and Flush, for history that is all in memory.
func (r *Replay) Run(all ...series.History) error {
	if err := r.Add(all); err != nil {
		return err
	}
	return r.Flush()
}
