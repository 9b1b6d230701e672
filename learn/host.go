package learn

import (
	"math"
	"slices"
	"time"
)

// HostWarmUp is how many rounds a host learns before it judges its series together. Before that,
// only the failure of a series that is itself past learning makes it anomalous.
const HostWarmUp = 160

// DefaultStrength is the default of HostSettings.Strength.
const DefaultStrength = 20

// HostSettings are the user's choices for the host's verdict. The zero value gives the defaults.
type HostSettings struct {
	// Strength is how much evidence makes news. Lower tells sooner and more often. It changes
	// neither the level nor the score.
	Strength float64
}

// Role is the part that a series plays in trouble.
type Role uint8

// The roles.
const (
	NoRole Role = iota
	// Demand is work that arrives, such as requests, connections or traffic.
	Demand
	// Resource is what work uses up, such as CPU, memory or disk I/O.
	Resource
	// Symptom is how well work is served, such as latency, errors or load. It spreads to callers.
	Symptom
	// Availability is whether something is up, or a count of its crashes. An anomaly in it is
	// trouble for the host, whatever the other series do.
	Availability
)

// Input is one series in one round.
type Input struct {
	// Name identifies the series from round to round.
	Name string
	// Verdict is what the series' Model.Observe gave in this round.
	Verdict Verdict
	// HarmlessHigh and HarmlessLow mark directions that are never trouble.
	HarmlessHigh, HarmlessLow bool
	// Group is the service or device that the series belongs to, if that is known.
	Group string
	Role  Role
	// Muted keeps the series out of the verdict and the causes.
	Muted bool
}

// HostVerdict is the judgement of one round.
type HostVerdict struct {
	// Level is Learning, Normal or Anomalous.
	Level Level
	// Score is 1 at the edge of anomalous, and higher for a stranger host.
	Score float64
	// News is true in a round that brings word of new trouble: its start, or a different cause
	// while older trouble goes on.
	News bool
}

// Host judges all of a host's series together, against the host's own past. It is not safe for concurrent use.
type Host struct {
	settings HostSettings
	pace     pace
	members  map[string]*member
	// round holds the members of the latest round, in the order of its inputs.
	round []*member

	blocks blocks
	peaks  [hostViews]peaks
	// pending is the evidence of trouble that has not been news yet.
	pending float64
	// lastNews is in Unix milliseconds.
	lastNews int64
	// moved is the mean of round.moved.
	moved float64
}

// NewHost returns a host that knows nothing.
func NewHost(s HostSettings) *Host {
	h := &Host{members: map[string]*member{}}
	h.Configure(s)
	return h
}

// Configure changes the settings and keeps what was learned.
func (h *Host) Configure(s HostSettings) {
	if !(s.Strength > 0) {
		s.Strength = DefaultStrength
	}
	h.settings = s
}

// Rounds is how many rounds the host has learned.
func (h *Host) Rounds() int64 { return h.pace.samples }

// Last is the time of the newest round, to the millisecond; zero if there is none.
func (h *Host) Last() time.Time { return h.pace.lastTime() }

// Forget drops what is known of a series. One that is merely left out of a round is kept.
func (h *Host) Forget(name string) {
	gone := h.members[name]
	delete(h.members, name)
	h.round = slices.DeleteFunc(h.round, func(m *member) bool { return m == gone })
}

// Observe judges a round, then learns it. The inputs are the series that have a value in this round.
// It allocates only for a series that it has not seen, and is quickest when their order stays the same.
// A round no later than Last is taken to follow it at the usual interval.
func (h *Host) Observe(t time.Time, inputs []Input) HostVerdict {
	now := t.UnixMilli()
	tick := h.pace.tick(now)
	h.pace.advance(tick)
	h.lookUp(inputs)
	r := round{
		tick: tick, baseGain: tick.gain(baseSeconds, baseSamples),
		joining:   h.lastNews != 0 && abs(now-h.lastNews) < tick.window(joinSeconds),
		toldUntil: now + tick.window(toldSeconds),
	}
	for i, m := range h.round {
		m.observe(&inputs[i], &r)
	}

	raw := r.raw.total()
	raw[singleView] = r.all[singleView]
	young := hostLimit
	var limits evidence
	margins, floors := evidence{shiftMargin, changeMargin, driftMargin, singleMargin}, evidence{shiftFloor, changeFloor, driftFloor, singleFloor}
	all, untold := r.all.total(), r.untold.total()
	for view := range limits {
		limits[view] = young * (margins[view]*h.peaks[view].usual + floors[view])
		h.peaks[view].add(all[view] + rawShare*(raw[view]-all[view]))
	}
	if r.judged && h.blocks.add(tick.step, hostBlock) {
		for view := range h.peaks {
			h.peaks[view].endBlock(hostShare)
		}
	}

	var v HostVerdict
	var fresh float64
	if tick.samples >= HostWarmUp {
		v.Level, v.Score, fresh = Normal, all.score(&limits), untold.score(&limits)
	}
	if r.failed {
		v.Score = max(v.Score, failureScore)
	}
	if v.Score >= 1 {
		v.Level = Anomalous
	}
	if v.Level != Anomalous {
		h.learnCompany(&r)
	}
	need := newsEvidence * h.settings.Strength / DefaultStrength
	h.pending = max(0, min(need, h.pending+min(fresh, newsCap)-newsFrom))
	if v.News = r.newFailure || fresh >= 1 && h.pending >= need && !r.joining; v.News {
		h.pending, h.lastNews = 0, now
		for _, m := range h.round {
			m.tell(&r)
		}
	}
	return v
}

// learnCompany regresses the sum of all series' moves on each one's own, in ordinary rounds. The
// slope is 1 for a series that moves alone, and 20 for one of twenty that always move together.
func (h *Host) learnCompany(r *round) {
	gain := r.tick.startupGain(companySeconds, companySamples)
	h.moved += gain * (r.moved - h.moved)
	for _, m := range h.round {
		m.variance += gain * (m.moved*m.moved - m.variance)
		m.covariance += gain * (m.moved*(r.moved-h.moved) - m.covariance)
		m.share = 1 / max(1, companyPower*m.covariance/(m.variance+companyRidge))
	}
}

// lookUp puts the inputs' members in h.round.
func (h *Host) lookUp(inputs []Input) {
	if len(inputs) < len(h.round) {
		clear(h.round[len(inputs):])
	}
	h.round = slices.Grow(h.round[:0], len(inputs))[:len(inputs)]
	for i := range inputs {
		name := inputs[i].Name
		if m := h.round[i]; m != nil && m.name == name {
			continue
		}
		m := h.members[name]
		if m == nil {
			m = &member{name: name, share: 1}
			h.members[name] = m
		}
		h.round[i] = m
	}
}

// The ways in which a host can be strange. The first three add up over the series.
const (
	shiftView  = iota // series are far from their forecasts
	changeView        // series have moved suddenly
	driftView         // series lean to one side, each within its band
	singleView        // one series is anomalous, and stays so
	hostViews
)

// evidence holds a measure for each view.
type evidence [hostViews]float64

// add enters one series' evidence. In the views that add up, it counts by its square, from a
// threshold under which it is noise, and levels off, so that no one series outweighs the rest.
func (e *evidence) add(series *evidence, share float64) {
	e[shiftView] += share * saturate(series[shiftView]-shiftFrom, shiftCap)
	e[changeView] += share * saturate(series[changeView]-changeFrom, changeCap)
	e[driftView] += share * saturate(series[driftView]-driftFrom, driftCap)
	e[singleView] = max(e[singleView], series[singleView])
}

func saturate(x, limit float64) float64 {
	if x <= 0 {
		return 0
	}
	return x * x * limit * limit / (x*x + limit*limit)
}

// total takes the roots of the sums.
func (e evidence) total() evidence {
	for view := range singleView {
		e[view] = math.Sqrt(e[view])
	}
	return e
}

// score is a little more than the strongest view's measure over its limit.
func (e *evidence) score(limits *evidence) float64 {
	var sum float64
	for view, measure := range e {
		sum += math.Pow(measure/limits[view], viewPower)
	}
	return math.Pow(sum, 1/viewPower)
}

// round is what the members of one round share, and what they add up to.
type round struct {
	tick     tick
	baseGain float64
	// joining is true just after news, when further series are taken as part of the same trouble.
	joining bool
	// toldUntil is how long a series that is part of known trouble now will stay so, in Unix milliseconds.
	toldUntil int64

	// untold is the evidence of the series that have not been part of any news.
	all, untold, raw evidence
	moved            float64
	// judged is true if any series is past its warm-up.
	judged bool
	// failed is true if something is down or has crashed, and newFailure if that is news.
	failed, newFailure bool
}
