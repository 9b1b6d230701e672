// Package runout forecasts when something that is used up, such as free disk, will be gone. Like learn, it is pure.
//
// It follows the headroom: how much is left. It warns in two cases. The headroom is falling steadily, below its
// ordinary lows and unlike any job that ran at this time yesterday or last week. Or what was used on the last two days, or in the
// last two weeks, from this time on, no longer fits.
package runout

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"
)

const (
	// Horizon is how far ahead a warning begins. It ends when the time left is half as long again.
	Horizon    = 24 * time.Hour
	hysteresis = 1.5

	// A fall is followed into the future for at most reach times as long as it has lasted.
	reach = 6
	// A fall is steady if it went on in each of this many parts of its time. One large file is not.
	parts = 4
	// Trends are taken over parts of 1, 2, 4 and so on samples, so that they work at any interval.
	scales = 14
	// warmUp is in samples. It lets a service that has just started take the memory that it needs.
	warmUp = 20
	// Over noiseTime, a steady fall of any size is more than noise.
	noiseTime = 3 * time.Hour

	// The lowest headroom of each hour is kept for two weeks and a day.
	day, week, hours = 24, 7 * 24, 15 * 24
	// A job is measured from the highest of the lookBack hours before it, and may start lateness hours off its time.
	lookBack, lateness = 6, 2
	// A job may use growth times what it used before. One that needs over tight of what is left may not fit.
	growth, tight = 1.25, 0.9
)

// Forecast is what has been seen of one series. The zero value knows nothing.
type Forecast struct{ state }

// state has a fixed size, and is saved as it is. Times are Unix milliseconds.
type state struct {
	Samples, Last int64
	Trends        [scales]trend
	// Lows are by Unix hour, modulo their number. One is zero if there was no sample, and negative if there was a warning.
	Lows [hours]float32
	// Recurring is when the usual use will not fit, or zero. It was worked out with Top for the headroom.
	Recurring int64
	Top       float32
	Warning   bool
}

// trend is the latest parts of one length. Lows[parts] is the last that has ended.
type trend struct {
	Lows [parts + 1]float32
	Ends [parts + 1]int64
	// Low is that of the part under way.
	Low float32
	// Rate is the slowest part's fall in a millisecond, or zero if the fall is not steady.
	Rate float32
}

// Observe takes a sample, and says how long the headroom will last if that is soon. minChange is the smallest
// change of it that matters. A sample no later than the last is not learned.
func (f *Forecast) Observe(t time.Time, headroom, minChange float64) (left time.Duration, soon bool) {
	now, h := t.UnixMilli(), float32(min(max(headroom, math.SmallestNonzeroFloat32), math.MaxFloat32))
	if now > f.Last || f.Samples == 0 {
		f.learn(now, h)
	}
	leeway := 1.0
	if f.Warning {
		leeway = hysteresis
	}
	least := leeway * float64(Horizon.Milliseconds())
	shortest := f.falling(h, float32(minChange), leeway)
	if f.Recurring != 0 {
		shortest = min(shortest, float64(max(0, f.Recurring-now)))
	}
	if f.Warning = shortest <= least && headroom > 0 && f.Samples > warmUp; !f.Warning {
		return 0, false
	}
	low := f.low(0)
	*low = -abs(*low)
	return time.Duration(max(0, shortest)) * time.Millisecond, true
}

func hourOf(milli int64) int64 { return milli / time.Hour.Milliseconds() }

// low is that of the hour which is so many before the last sample's.
func (f *Forecast) low(ago int) *float32 {
	return &f.Lows[((hourOf(f.Last)-int64(ago))%hours+hours)%hours]
}

func (f *Forecast) learn(now int64, h float32) {
	passed := int(min(hourOf(now)-hourOf(f.Last), hours))
	f.Samples, f.Last = f.Samples+1, now
	for ago := range passed {
		*f.low(ago) = 0
	}
	if low := f.low(0); *low == 0 || h < abs(*low) {
		*low = float32(math.Copysign(float64(h), float64(*low)))
	}
	if passed > 0 || f.Recurring != 0 && h > f.Top {
		_, top := f.span(lookBack, 0)
		f.Top = max(top, h)
		f.Recurring = f.recurring()
	}
	for i, low := 0, h; i < scales; i++ { // Each part that ends is half of one at the next scale.
		t := &f.Trends[i]
		if t.Low == 0 || low < t.Low {
			t.Low = low
		}
		if f.Samples%(1<<i) != 0 {
			break
		}
		low = t.endPart(now)
	}
}

func (t *trend) endPart(now int64) (low float32) {
	copy(t.Lows[:], t.Lows[1:])
	copy(t.Ends[:], t.Ends[1:])
	t.Lows[parts], t.Ends[parts], t.Low, t.Rate = t.Low, now, 0, math.MaxFloat32
	for i := range parts {
		t.Rate = max(0, min(t.Rate, (t.Lows[i]-t.Lows[i+1])/float32(max(1, t.Ends[i+1]-t.Ends[i]))))
	}
	return t.Lows[parts]
}

// falling returns the milliseconds that the steepest steady fall leaves, or infinity.
func (f *Forecast) falling(h, minChange float32, leeway float64) float64 {
	shortest := math.Inf(1)
	for i := range f.Trends {
		t := &f.Trends[i]
		if t.Rate == 0 {
			continue
		}
		left, lasted := float64(h/t.Rate), t.Ends[parts]-t.Ends[0]
		// It has paused if the headroom is above what it would have been a part earlier.
		paused := h > t.Lows[parts-1]-t.Rate*float32(f.Last-t.Ends[parts])
		if paused || left >= shortest || left > leeway*float64(min(reach*lasted, Horizon.Milliseconds())) {
			continue
		}
		if fall := min(t.Lows[0], f.ordinaryLow(t.Ends[0])) - h; f.Warning || fall >= min(minChange, h) || fall > 0 && lasted >= noiseTime.Milliseconds() {
			shortest = left
		}
	}
	if !math.IsInf(shortest, 1) && f.familiar(h) {
		return math.Inf(1)
	}
	return shortest
}

// ordinaryLow is how low the headroom went just before a fall, or often in that day, with no warning. So neither a burst like
// the others nor a service that fills again after a restart is taken to go on for ever.
func (f *Forecast) ordinaryLow(start int64) float32 {
	const often = 3
	lows, first := make([]float32, 0, day), int(min(hourOf(f.Last)-hourOf(start), week))+1
	for ago := first; ago < first+day; ago++ {
		if low := *f.low(ago); low > 0 {
			lows = append(lows, low)
		}
	}
	if len(lows) == 0 {
		return math.MaxFloat32
	}
	latest := lows[0]
	slices.Sort(lows)
	return min(latest, lows[(often-1)*len(lows)/day])
}

// span returns the lowest and the highest of the lows from one hour through a later one. Both are zero if none is known.
func (f *Forecast) span(from, through int) (bottom, top float32) {
	for ago := from; ago >= through; ago-- {
		if low := abs(*f.low(ago)); low > 0 {
			if top = max(top, low); bottom == 0 || low < bottom {
				bottom = low
			}
		}
	}
	return bottom, top
}

// familiar reports whether, at about this time yesterday or last week, a fall as large ended by itself, and would fit now.
func (f *Forecast) familiar(h float32) bool {
	const tail, mostInTail = 4, 0.1 // A fall had ended if the last hours of its day added little.
	_, top := f.span(lookBack, 0)
	for _, ago := range [...]int{day, week} {
		_, before := f.span(ago+lookBack, ago)
		soonAfter, _ := f.span(ago+lateness, ago-lateness)
		bottom, _ := f.span(ago+lateness, ago+lookBack-day+tail)
		later, _ := f.span(ago+lookBack-day+tail, ago+lookBack-day)
		size, fall := before-bottom, top-h
		if bottom > before/100 && before-soonAfter >= fall/2 && bottom-later <= mostInTail*size &&
			size < top && fall <= min(growth*size, (size+top)/2) {
			return true
		}
	}
	return false
}

// recurring returns the first time in the coming day by which, on both of the last two days or weeks,
// more had been used than is left now. What happened only once is not expected again.
func (f *Forecast) recurring() (when int64) {
	for _, period := range [...]int{day, week} {
		_, once := f.span(period+lookBack, period)
		_, twice := f.span(2*period+lookBack, 2*period)
		for ahead := 1; ahead < min(day, period-lookBack); ahead++ { // The two must not overlap.
			first, second := abs(*f.low(period - ahead)), abs(*f.low(2*period - ahead))
			if first > 0 && second > 0 && min(once-first, twice-second) >= tight*f.Top {
				at := (2*(hourOf(f.Last)+int64(ahead)) + 1) * time.Hour.Milliseconds() / 2
				if when == 0 || at < when {
					when = at
				}
				break
			}
		}
	}
	return when
}

func abs(x float32) float32 { return max(x, -x) }

const version = 1

// AppendBinary appends the state. It never fails.
func (f *Forecast) AppendBinary(b []byte) ([]byte, error) {
	return binary.Append(append(b, version), binary.LittleEndian, &f.state)
}

// UnmarshalBinary reads what AppendBinary wrote. The forecast then goes on exactly as the original would have.
func (f *Forecast) UnmarshalBinary(data []byte) error {
	data, ok := bytes.CutPrefix(data, []byte{version})
	if !ok || len(data) != binary.Size(&f.state) {
		return errors.New("the forecast is from another version")
	}
	_, err := binary.Decode(data, binary.LittleEndian, &f.state)
	return err
}
