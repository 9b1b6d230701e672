package learn

import "math"

// forecast is what is expected of one sample, and how closely.
type forecast struct {
	expected float64
	// resolution is the data's, and floor the least that any scale may be.
	resolution, floor float64
	// spread is the mean absolute residual at this time of the week, and noise the standard deviation.
	spread, noise float64
	// scale is noise with the doubt about a young slot added.
	scale float64
}

const (
	// spreadToStddev turns a mean absolute residual into a standard deviation, for Gaussian noise.
	spreadToStddev = 5 / 4.
	// No scale is under these shares of the resolution, of the range between the series'
	// records, or of the expected value (which is kept as a float32).
	resolutionFloor = 0.5
	rangeFloor      = 0.007
	precisionFloor  = 1e-6
	// Where the series holds a level clearSpreads spreads clear of zero, the floor from the range
	// is at most that level, or a few giant spikes would hide a hundredfold rise.
	clearSpreads = 6.0
)

func (m *Model) forecast(o *outlook, r resolution, widen float64) forecast {
	f := forecast{expected: o.mean + m.level.shift, resolution: float64(r)}
	if !o.known {
		f.expected = m.level.latest
	}
	f.expected = m.extremes.within(f.expected)
	f.spread = o.spread(m.spread, m.pace.cadence) * widen
	size, ofRange := math.Abs(f.expected), rangeFloor*m.records.span()
	if size > clearSpreads*f.spread+ofRange*precisionFloor {
		ofRange = min(ofRange, size)
	}
	f.floor = max(resolutionFloor*f.resolution, ofRange, precisionFloor*size)
	f.noise = max(spreadToStddev*f.spread, f.floor)
	f.scale = math.Sqrt(f.noise*f.noise + o.doubt*o.doubt)
	return f
}

// settled reports whether the forecast is good enough for its errors to say anything of the series.
func (s *sample) settled() bool { return s.outlook.known && s.outlook.doubt < s.forecast.noise }
