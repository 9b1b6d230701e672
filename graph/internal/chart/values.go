package chart

import (
	"math"
	"strconv"
)

// largest bounds what is drawn, so that sums and differences stay finite.
const largest = 1e300

// Extent is a range of values.
type Extent struct{ Low, High float64 }

// NoExtent holds no value yet.
func NoExtent() Extent { return Extent{math.Inf(1), math.Inf(-1)} }

// Empty reports whether no value was added.
func (e Extent) Empty() bool { return e.Low > e.High }

// Add widens the extent to hold a value.
func (e *Extent) Add(value float64) {
	if !math.IsNaN(value) {
		value = min(max(value, -largest), largest)
		e.Low, e.High = min(e.Low, value), max(e.High, value)
	}
}

// Tripled adds the extent's own width on each side.
func (e Extent) Tripled() Extent { return Extent{e.Low - (e.High - e.Low), e.High + (e.High - e.Low)} }

// Clamp gives the nearest value within the extent.
func (e Extent) Clamp(value float64) float64 {
	if math.IsNaN(value) {
		value = 0
	}
	return min(max(value, e.Low), e.High)
}

// Share says how far along the extent a value lies, from 0 to 1.
func (e Extent) Share(value float64) float64 {
	if e.High <= e.Low {
		return 0
	}
	return (e.Clamp(value) - e.Low) / (e.High - e.Low)
}

// Tick is a labelled place on an axis. A tick without a label is only a line.
type Tick struct {
	At    float64
	Label string
}

// Axis is a range, and its ticks.
type Axis struct {
	Extent
	Ticks []Tick
}

// ValueAxis covers the values with about so many round steps of a unit. It starts at zero unless
// that would leave most of it empty.
func ValueAxis(values Extent, unit string, steps int) Axis {
	full := unit == "percent" && values.High <= 100
	if values = roomy(values); full {
		values.High = min(values.High, 100)
	}
	size, suffix := multiple(max(-values.Low, values.High), unit)
	step := roundStep((values.High - values.Low) / size / float64(steps))
	if unit == "count" && size == 1 {
		step = max(step, 1)
	}
	const slack = 1e-6 // Rounding must not add a step.
	first, last := math.Floor(values.Low/size/step+slack), math.Ceil(values.High/size/step-slack)
	axis := Axis{Extent: Extent{first * step * size, last * step * size}}
	decimals := max(0, int(-math.Floor(math.Log10(step)+slack)))
	for i := range int(last-first) + 1 {
		n := (first + float64(i)) * step
		label := strconv.FormatFloat(n, 'f', decimals, 64) + suffix
		if n == 0 && unit != "percent" && unit != "celsius" {
			label = "0"
		}
		axis.Ticks = append(axis.Ticks, Tick{n * size, label})
	}
	return axis
}

// roomy gives an extent a width that can be divided.
func roomy(e Extent) Extent {
	magnitude := max(-e.Low, e.High)
	switch {
	case e.Empty() || magnitude < 1/largest:
		return Extent{0, 1}
	case e.High-e.Low < magnitude*1e-9:
		return Extent{min(0, e.Low*1.1), max(0, e.High*1.1)}
	case e.Low > 0 && e.Low < 0.4*e.High:
		e.Low = 0
	}
	return e
}

// roundStep is the nearest of 1, 2 and 5 times a power of ten.
func roundStep(step float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(step)))
	for _, round := range []float64{1, 2, 5} {
		if step <= 1.4*round*power {
			return round * power
		}
	}
	return 10 * power
}

// Label writes one value to three figures, as an axis would name it.
func Label(value float64, unit string) string {
	size, suffix := multiple(math.Abs(value), unit)
	if n := value / size; math.Abs(n) >= 100 {
		return strconv.FormatFloat(n, 'f', 0, 64) + suffix
	}
	return strconv.FormatFloat(value/size, 'g', 3, 64) + suffix
}

// multiple chooses the multiple of a unit in which to count values of some magnitude.
func multiple(magnitude float64, unit string) (size float64, suffix string) {
	symbol := map[string]string{"percent": "%", "bytes": " B", "bytes/s": " B/s", "1/s": "/s", "seconds": " s", "celsius": " °C"}[unit]
	switch {
	case magnitude >= 1e15 || magnitude > 0 && magnitude < 1e-4:
		exponent := int(math.Floor(math.Log10(magnitude)))
		return math.Pow10(exponent), "e" + strconv.Itoa(exponent) + symbol
	case (unit == "bytes" || unit == "bytes/s") && magnitude >= 1024:
		power := int(math.Log2(magnitude)) / 10
		return math.Exp2(float64(10 * power)), " " + "KMGTP"[power-1:power] + "i" + symbol[1:]
	case unit == "seconds":
		return timeMultiple(magnitude)
	case magnitude >= 1e4:
		power := int(math.Log10(magnitude)) / 3
		return math.Pow10(3 * power), "kMGTP"[power-1:power] + symbol
	}
	return 1, symbol
}

func timeMultiple(seconds float64) (size float64, suffix string) {
	switch {
	case seconds >= 3*86400:
		return 86400, " d"
	case seconds >= 3*3600:
		return 3600, " h"
	case seconds >= 3*60:
		return 60, " min"
	case seconds > 0 && seconds < 1:
		return 1e-3, " ms"
	}
	return 1, " s"
}
