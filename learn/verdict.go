package learn

// Direction is the side of the expected value on which a sample lies.
type Direction int8

// The directions. The zero value is neither, or in Settings, both.
const (
	Low  Direction = -1
	High Direction = 1
)

// String gives "high", "low", or nothing.
func (d Direction) String() string {
	switch d {
	case High:
		return "high"
	case Low:
		return "low"
	}
	return ""
}

// side indexes what is kept once for each direction: 0 is low, 1 is high.
func (d Direction) side() int { return int(d+1) / 2 }

// directions lists both, in the order of their sides.
func directions() [2]Direction { return [2]Direction{Low, High} }

// Level says how far from normal a sample is. Each level implies those from Dev1 up to it.
type Level uint8

// The levels, in rising order.
const (
	Learning Level = iota
	Normal
	Dev1
	Dev2
	Dev3
	Anomalous
)

// String gives the level as class names spell it.
func (l Level) String() string {
	return [...]string{"learning", "normal", "dev1", "dev2", "dev3", "anomalous"}[min(l, Anomalous)]
}

// Verdict is the judgement of one sample, made before the sample was learned.
type Verdict struct {
	Value    float64
	Expected float64
	// Stddev is the deviation on the value's side of Expected.
	Stddev float64
	// Z is (Value - Expected) / Stddev.
	Z float64
	// Score is comparable between series: 1 is the edge of anomalous, 2 is twice as far out.
	Score float64
	// Direction is zero while learning and when normal.
	Direction Direction
	Level     Level
	// Alert is true on the sample that opens an incident.
	Alert bool
	// Leap is true when the level has just leapt or shifted, in Direction.
	Leap bool
	// Micro is true when the sample would be anomalous but for Settings.MinChange.
	Micro bool

	view      view // the view that found the sample strangest
	unmatched int  // days before this one in which no value went as far
}

// Band is what the model expects at some time of the week.
type Band struct {
	Expected float64
	// Below and Above are the deviations on each side; Stddev is their mean.
	Stddev, Below, Above float64
	// Known is false for a time of day that the model has never seen.
	Known bool
}
