package learn

import "math"

// A view is one way in which a sample can be strange. The first two ask whether it is far outside
// a band; the others, whether it beats the series' own record.
type view uint8

const (
	departureView view = iota // from the week's envelope, in the slot's scale
	jumpView                  // from the last few samples
	valueView                 // the value itself
	slowView                  // the value over some hours
	residualView              // from the week's envelope, in the series' units
	roughnessView             // the steps between samples, over an hour
	viewCount
)

// strengths holds each view's measure of a sample, over that view's limit.
type strengths [viewCount]float64

// A band view's limit is a multiple of its tail's upper quantile. Where that quantile is itself
// beyond the light one, large values are the series' habit, and the limit grows faster still.
const (
	departureTimes = 2.6
	leastDeparture = 4.4 // scales, however light the tail
	departureLight = 1.8
	jumpTimes      = 3.6
	// A jump must also be jumpChance widths of the slot's white noise, or every noisy hour of a
	// quiet series would be full of them.
	jumpChance = 4.5
	jumpLight  = 2.2
)

// The margins by which a record must be beaten.
const (
	valueMargin     = 1.05
	slowMargin      = 1.8
	residualMargin  = 1.25
	roughnessMargin = 1.2
	// The record of roughness is taken as at least roughFloors floors.
	roughFloors = 3
	// The averages' margins are wider by youngMargin / (1 + days learned): they have had few
	// chances to set a record.
	youngMargin = 0.85
	// Margins grow with the tail's heaviness, and with its square for a lone sample, one whose
	// forerunner was within loneScales of the forecast: heavy tails throw those up by themselves.
	loneScales = 3.0
)

// Records fall by chance all the time, so one counts only as far as it is also too large for
// white noise. These are the limits for that, in widths of white noise.
const (
	sampleChance    = 5.35
	lastingChance   = 0.69
	roughnessChance = 1.4
	// An average counts only while the present sample agrees with it: by agreeChance widths,
	// and by agreeShare of the average. So it stops as soon as the fault does.
	agreeChance = 0.6
	agreeShare  = 0.5
	// lastingSamples is how many samples the lasting average has where lastingChance holds as it
	// stands. With fewer, chance moves it further.
	lastingSamples = 54
)

func (m *Model) strengths(s *sample) strengths {
	var out strengths
	white := m.white(s)
	m.bandViews(s, white, &out)
	m.recordViews(s, white+s.outlook.doubt, &out)
	return out
}

func (m *Model) bandViews(s *sample, white float64, out *strengths) {
	departures, jumps := &m.tails.ofDeparture(s)[s.direction.side()], &m.tails.jump[s.direction.side()]
	limit := departures.limit(departureTimes) * departures.excess(departureLight)
	out[departureView] = s.departureZ / max(leastDeparture, limit)

	excess := jumps.excess(jumpLight)
	limit = jumps.limit(jumpTimes) * excess * math.Sqrt(excess)
	out[jumpView] = min(s.jump.z/limit, math.Abs(s.jump.size)/white/jumpChance)
}

func (m *Model) recordViews(s *sample, white float64, out *strengths) {
	r, a := &m.records, &s.smoothed
	side, sign, floor := s.direction.side(), float64(s.direction), s.forecast.floor
	departure, centre := sign*s.departure, sign*a.centre

	// How far beyond chance the sample is, and the last hours are.
	now := departure / white
	chance := lastingChance * math.Sqrt(max(1, lastingSamples*s.tick.eagerGain(slowSeconds, slowSamples)))
	lasting := min(sign*a.lasting/white/chance, now/agreeChance, departure/(agreeShare*math.Abs(a.lasting)+floor))

	heavy := m.tails.ofDeparture(s)[side].heaviness()
	if sign*(m.recent.latest()-s.forecast.expected) < loneScales*s.forecast.scale {
		heavy *= heavy
	}
	young := heavy * (1 + youngMargin/(1+s.tick.age/day))

	out[valueView] = beats(sign*s.value-centre, heavy*valueMargin*(r.value[side].best-centre), floor, now/sampleChance)
	out[slowView] = beats(sign*a.slow-centre, young*slowMargin*(r.slow[side].best-centre), floor, lasting)
	out[residualView] = beats(departure, heavy*residualMargin*r.departure[side].best, floor, now/sampleChance)
	out[roughnessView] = beats(a.roughness, young*roughnessMargin*r.roughness.best, roughFloors*floor, now/roughnessChance)
}

// beats is the strength of a record view. Ordinary samples come close to a record every day, so
// it is steep on both conditions.
func beats(measure, record, floor, beyondChance float64) float64 {
	if measure <= 0 || beyondChance <= 0 {
		return 0
	}
	if beyondChance < 1 {
		beyondChance = cube(beyondChance * beyondChance)
	}
	return min(cube(measure/max(record, floor)), beyondChance)
}

func cube(x float64) float64 { return x * x * x }

// secondOpinion is the weight of the other views beside the strongest.
const secondOpinion = 0.4

// combined gives the score, and the strongest view.
func (s *strengths) combined() (score float64, strongest view) {
	var squares float64
	for v, strength := range s {
		squares += strength * strength
		if strength > s[strongest] {
			strongest = view(v)
		}
	}
	top := s[strongest] * s[strongest]
	return math.Sqrt(top + secondOpinion*(squares-top)), strongest
}
