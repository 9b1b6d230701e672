package learn

import "math"

// extremeDays is how many days of lowest and highest values are kept.
const extremeDays = 42

// extremes holds each recent day's lowest and highest value, exactly as they were. Unlike the
// aged records, they can back a claim such as "no day in five weeks went so high".
type extremes struct {
	// days holds today first; lows are negated. A day without samples holds -Inf.
	days  [extremeDays][2]float32
	count int   // of days in use
	today int64 // UTC days since 1970
	// bounds is the lowest, negated, and the highest over all the days.
	bounds [2]float64
}

func dayOf(t *tick) int64 { return int64(math.Floor(float64(t.time) / (1000 * day))) }

// add enters a sample, and says how many days have begun since the last one.
func (e *extremes) add(s *sample) (begun int64) {
	today := dayOf(&s.tick)
	if begun = today - e.today; e.count == 0 {
		begun = 1
	}
	if begun > 0 {
		e.turn(int(min(begun, extremeDays)))
		e.today = today
	}
	for side, d := range directions() {
		value := float64(d) * s.value
		e.days[0][side], e.bounds[side] = max(e.days[0][side], float32(value)), max(e.bounds[side], value)
	}
	return begun
}

func (e *extremes) turn(days int) {
	none := math.Inf(-1)
	copy(e.days[days:], e.days[:])
	for i := range days {
		e.days[i] = [2]float32{float32(none), float32(none)}
	}
	e.count, e.bounds = min(e.count+days, extremeDays), [2]float64{none, none}
	for _, d := range e.days[:e.count] {
		e.bounds = [2]float64{max(e.bounds[0], float64(d[0])), max(e.bounds[1], float64(d[1]))}
	}
}

// within limits a forecast to what the series has been seen to do, so that no count is expected
// to be negative, nor any share over 100%.
func (e *extremes) within(value float64) float64 { return max(-e.bounds[0], min(e.bounds[1], value)) }

// unmatched is for how many days before today no value went as far as this one.
func (e *extremes) unmatched(s *sample) int {
	first := 0
	if dayOf(&s.tick) == e.today {
		first = 1
	}
	value := float32(float64(s.direction) * s.value)
	for i := first; i < e.count; i++ {
		if e.days[i][s.direction.side()] >= value {
			return i - first
		}
	}
	return e.count - first
}

// The distribution has bins a quarter of a deviation wide, out to five on each side.
const (
	binsPerDeviation = 4
	binsPerSide      = 5 * binsPerDeviation
	bins             = 2*binsPerSide + 1
)

// distribution counts samples, aged, by their distance from the expected value.
type distribution [bins]float64

func (d *distribution) add(v Verdict) {
	if v.Level != Learning && !math.IsNaN(v.Z) {
		d[binsPerSide+int(math.RoundToEven(clip(v.Z*binsPerDeviation, binsPerSide)))]++
	}
}

func (d *distribution) age(halfLives float64) {
	keep := math.Exp2(-halfLives)
	for i := range d {
		d[i] *= keep
	}
}

// Bin is the share of samples that lay about Z deviations from their expected value.
type Bin struct{ Z, Share float64 }

// Distribution is how a series scatters about its expected value.
type Distribution struct {
	// Bins are evenly spaced. The first and last also hold all that lay beyond them.
	// There are none while the model is warming up.
	Bins []Bin
	// Entropy is Shannon's over the bins, in percent of the most that it could be.
	Entropy float64
}

// Distribution gives the aged distribution of samples about their expected values.
func (m *Model) Distribution() Distribution {
	var total float64
	for _, count := range m.distribution {
		total += count
	}
	var out Distribution
	if total == 0 {
		return out
	}
	for i, count := range m.distribution {
		share := count / total
		out.Bins = append(out.Bins, Bin{Z: float64(i-binsPerSide) / binsPerDeviation, Share: share})
		if share > 0 {
			out.Entropy -= 100 * share * math.Log(share) / math.Log(bins)
		}
	}
	return out
}
