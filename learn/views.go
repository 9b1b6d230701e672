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
	lastingView               // from the forecast, over some hours
	roughnessView             // the steps between samples, over an hour
	viewCount
)

// strengths holds each view's measure of a sample, over that view's limit.
type strengths [viewCount]float64

// A band view's limit is a multiple of its tail's upper quantile. Where that quantile is itself
// beyond the light one, large values are the series' habit, and the limit grows faster still.
const (
	departureTimes = 2.6
	departureLight = 1.83
	jumpTimes      = 3.6
	jumpLight      = 2.46
)

// The margins by which a record must be beaten.
const (
	valueMargin     = 1.05
	slowMargin      = 1.67
	residualMargin  = 1.23
	lastingMargin   = 1.4
	roughnessMargin = 1.2
	// The averages' margins are wider by youngMargin / (1 + days learned): they have had few
	// chances to set a record.
	youngMargin = 0.7
)

// Records fall by chance all the time, so one counts only as far as it is also too large for
// white noise. These are the limits for that, in widths of white noise.
const (
	sampleChance    = 6.32
	lastingChance   = 0.688
	roughnessChance = 1.43
	// An average counts only while the present sample agrees with it: by agreeChance widths,
	// and by agreeShare of the average. So it stops as soon as the fault does.
	agreeChance = 0.6
	agreeShare  = 0.3
	// lastingSamples is how many samples the lasting average has where lastingChance holds as it
	// stands. With fewer, chance moves it further.
	lastingSamples = 54
)

func (m *Model) strengths(s *sample) strengths {
	var out strengths
	side, sign, floor := s.direction.side(), float64(s.direction), s.forecast.floor
	tail, jumps := &m.tails.ofDeparture(s)[side], &m.tails.jump[side]
	out[departureView] = s.departureZ / (tail.limit(departureTimes) * tail.excess(departureLight))
	excess := jumps.excess(jumpLight)
	out[jumpView] = s.jump.z / (jumps.limit(jumpTimes) * excess * math.Sqrt(excess))

	r, a, white := &m.records, &s.smoothed, s.white
	departure, centre := sign*s.departure, sign*a.centre
	now := departure / white
	chance := lastingChance * math.Sqrt(max(1, lastingSamples*s.tick.eagerGain(slowSeconds, slowSamples)))
	lasting := min(sign*a.lasting/white/chance, now/agreeChance, departure/(agreeShare*math.Abs(a.lasting)+floor))
	heavy := tail.heaviness()
	young := heavy * (1 + youngMargin/(1+s.tick.age/day))

	out[valueView] = beats(sign*s.value-centre, heavy*valueMargin*(r.value[side].best-centre), floor, now/sampleChance)
	out[slowView] = beats(sign*a.slow-centre, young*slowMargin*(r.slow[side].best-centre), floor, lasting)
	out[residualView] = beats(departure, heavy*residualMargin*r.departure[side].best, floor, now/sampleChance)
	out[lastingView] = beats(sign*a.lasting, young*lastingMargin*r.lasting[side].best, floor, lasting)
	out[roughnessView] = beats(a.roughness, young*roughnessMargin*r.roughness.best, 3*floor, now/roughnessChance)
	return out
}

// beats is the strength of a record view. Ordinary samples come close to a record every day, so
// short of it the strength falls away steeply.
func beats(measure, record, floor, beyondChance float64) float64 {
	strength := max(0, min(measure/max(record, floor), beyondChance))
	if strength < 1 {
		return strength * strength * strength
	}
	return strength
}

// secondOpinion is the weight of the other views beside the strongest.
const secondOpinion = 0.171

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
