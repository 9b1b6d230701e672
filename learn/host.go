package learn

import (
	"math"
	"slices"
	"time"
)

// HostWarmUp is how many rounds a host learns before it judges its series together. Before that,
// only a series that is itself past learning makes it anomalous, by failing or going wild.
const HostWarmUp = 160

// DefaultStrength is the default of HostSettings.Strength.
const DefaultStrength = 20

// HostSettings are the user's choices for the host's verdict. The zero value gives the defaults.
type HostSettings struct {
	// Strength is how much evidence makes news. Lower tells sooner and more often. It changes
	// neither the level nor the score.
	Strength float64
	// RecoverAfter is the calm after which people hear that trouble is over, so that its return is
	// news. The default, and the most, is 15 minutes.
	RecoverAfter time.Duration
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
	moved [companies]float64
	// lean is the strength of the lean view in the latest round.
	lean float64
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
	if s.RecoverAfter <= 0 {
		s.RecoverAfter = joinSeconds * time.Second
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
		tick: tick, baseGain: tick.gain(baseSeconds, baseSamples), unrestGain: tick.gain(unrestSeconds, unrestSamples),
		slowGain:  tick.gain(leanSeconds, leanSamples),
		toldUntil: now + tick.window(toldSeconds), leanWeight: h.lean * h.lean,
		lasting: max(lastingRounds, int64(math.Round(lastingSeconds/max(tick.cadence, minute)))),
	}
	joinWindow := tick.window(joinSeconds)
	r.joining = h.lastNews != 0 && abs(now-h.lastNews) < joinWindow
	r.recovery = min(joinWindow, max(h.settings.RecoverAfter.Milliseconds(), int64(1500*tick.cadence)))
	for i, m := range h.round {
		m.observe(&inputs[i], &r)
	}

	y, v := earlyYardstick(), HostVerdict{Level: Learning}
	if tick.samples >= HostWarmUp {
		y, v.Level = newYardstick(&h.peaks), Normal
	}
	var untold float64
	if score := y.score(r.counted); v.Level == Normal || score >= 1 {
		v.Score, untold = score, y.score(r.untold)
	}
	if r.failed {
		v.Score = max(v.Score, failureScore)
	}
	if v.Score >= 1 {
		v.Level = Anomalous
	} else if v.Score < calmScore {
		h.learnCompany(&r)
	}
	h.lean = min(y.strengths(r.counted)[leanView], maxLean)
	h.learnPeaks(&r, v.Level == Anomalous)
	v.News = h.news(&r, untold)
	return v
}

// learnPeaks learns from all series, whether or not they count. So a minimum change or a harmless
// direction only ever makes the host quieter.
func (h *Host) learnPeaks(r *round, anomalous bool) {
	r.all[singleView] = r.counted[singleView]
	for view, measure := range r.all.measures() {
		h.peaks[view].add(measure)
	}
	if anomalous && h.blocks.seconds < 2*hostBlock { // One fault stays in one block, or it would fill a young host's short ones.
		h.blocks.seconds += r.tick.step
	} else if r.judged && h.blocks.add(r.tick.step, hostBlock) {
		for view := range h.peaks {
			h.peaks[view].endBlock(hostShare)
		}
	}
}

// news adds up the score of the series that nobody has been told of, and reports when it is enough.
// At the default strength one anomalous round is. At a lower one, so is a round that is nearly anomalous.
func (h *Host) news(r *round, untold float64) bool {
	enough := (1 - calmScore) * h.settings.Strength / DefaultStrength
	h.pending = max(0, min(enough, h.pending+min(untold, newsCap)-calmScore))
	if !r.newFailure && (untold < min(1, calmScore+enough) || h.pending < enough || r.joining) {
		return false
	}
	h.pending, h.lastNews = 0, r.tick.time
	// Trouble that is spread thin may have no series that is strange by itself. The strangest then stand for it.
	var most float64
	for _, m := range h.round {
		most = max(most, m.strangeness)
	}
	for _, m := range h.round {
		if m.onset == 0 && m.strangeness > most/2 {
			m.onset = r.tick.time
		}
		m.tell(r)
	}
	return true
}

// learnCompany learns which series move together. It takes only calm rounds: trouble moves many
// series at once, and would teach the host to count them as one the next time.
func (h *Host) learnCompany(r *round) {
	gain := r.tick.startupGain(companySeconds, companySamples)
	for kind, moved := range r.moved {
		h.moved[kind] += gain * (moved - h.moved[kind])
		for _, m := range h.round {
			m.company[kind].learn(gain, moved-h.moved[kind])
		}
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
			m = &member{name: name}
			h.members[name] = m
		}
		h.round[i] = m
	}
}

// round is what the members of one round share, and what they add up to.
type round struct {
	tick                           tick
	baseGain, unrestGain, slowGain float64
	// joining is true just after news, when further series are taken as part of the same trouble.
	joining bool
	// recovery is the calm that ends a series' trouble, in milliseconds. It is more than one round.
	recovery int64
	// toldUntil is how long a series that is part of known trouble now will stay so, in Unix milliseconds.
	toldUntil int64
	// lasting is how many rounds in a row are more than a blip.
	lasting int64
	// leanWeight is how much a series' leaning adds to its strangeness: nothing, unless the host leans.
	leanWeight float64

	// The evidence of all series; of those that count; and of those that also have not been news.
	all, counted, untold evidence
	// moved holds the sums of the members' moves.
	moved [companies]float64
	// judged is true if any series is past its warm-up.
	judged bool
	// failed is true if something is down or has crashed, and newFailure if that is news.
	failed, newFailure bool
}
