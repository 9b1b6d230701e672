package learn

import "math"

// The ways in which a host can be strange. All but the last add up over its series.
const (
	shiftView  = iota // series are far from their forecasts
	changeView        // many series have just moved, each perhaps a little
	unrestView        // series keep moving
	leanView          // many series have stepped to one side, each perhaps within its band
	spikeView         // a few series have just moved far
	singleView        // one series is anomalous, and stays so
	hostViews
)

// evidence holds a number for each view.
type evidence [hostViews]float64

// weigh turns one series' measures into its parts of the host's. A series counts by its square, from
// a threshold under which it is noise, and levels off, so that it cannot outweigh all the others.
func (e *evidence) weigh() {
	e[leanView] = saturate(e[leanView]-leanFrom, leanCap)
	e[shiftView] = saturate(e[shiftView]-shiftFrom, shiftCap)
	e[changeView] = saturate(e[changeView]-changeFrom, changeCap)
	e[unrestView] = saturate(e[unrestView]-unrestFrom, unrestCap)
	e[spikeView] = saturate(e[spikeView]-spikeFrom, spikeCap)
}

func saturate(x, limit float64) float64 {
	if x <= 0 {
		return 0
	}
	return x * x * limit * limit / (x*x + limit*limit)
}

// add enters one series' parts.
func (e *evidence) add(parts *evidence, trust float64) {
	for view := range singleView {
		e[view] += trust * trust * parts[view]
	}
	if single := trust * parts[singleView]; single > e[singleView] {
		e[singleView] = single
	}
}

// measures takes the roots of the sums.
func (e evidence) measures() evidence {
	for view := range singleView {
		e[view] = math.Sqrt(e[view])
	}
	return e
}

// A yardstick turns each view's measure into a strength, which is 0 at origin and 1 at limit.
type yardstick struct{ origin, limit evidence }

// newYardstick puts each limit a fixed gap over the peak that the view reaches on most days. The roots
// of the sums rise with the number of series, but scatter by about as much, so the origin rises too.
// Otherwise a large host would stand near the limit in every view at once.
func newYardstick(peaks *[hostViews]peaks) (y yardstick) {
	for view, gap := range (evidence{shiftGap, changeGap, unrestGap, leanGap, spikeGap, singleGap}) {
		usual := peaks[view].usual
		y.origin[view], y.limit[view] = max(0, usual-originBelow), usual+gap
	}
	// However calm the host, one series' spike is not enough. It must last, as the single view asks.
	y.limit[spikeView] = max(y.limit[spikeView], spikeCap)
	// Every noisy series adds to the unrest all the time, so on a large host it drifts by a share of itself.
	y.limit[unrestView] += y.origin[unrestView]
	return y
}

// earlyYardstick is for a host that does not yet know its peaks. It leaves only the single view, which needs none.
func earlyYardstick() (y yardstick) {
	for view := range singleView {
		y.limit[view] = math.Inf(1)
	}
	y.limit[singleView] = singleGap
	return y
}

func (y *yardstick) strengths(e evidence) evidence {
	for view, measure := range e.measures() {
		e[view] = max(0, measure-y.origin[view]) / (y.limit[view] - y.origin[view])
	}
	return e
}

// score is a little more than the strongest view's strength.
func (y *yardstick) score(e evidence) float64 {
	e = y.strengths(e)
	e[leanView] *= cube(min(1, e[leanView])) // A slight lean says nothing.
	var sum float64
	for _, x := range e {
		sum += x * x * x * x
	}
	return math.Sqrt(math.Sqrt(sum))
}

// company tells how many series move when one does. It regresses the sum of all series' moves on
// that one's: the slope is 1 for a series that moves alone, and 20 for one of twenty that always move together.
type company struct {
	// moved is how far the series has moved in the latest round.
	moved                float64
	variance, covariance float64
}

// learn takes how far the sum of the moves is over its mean.
func (c *company) learn(gain, excess float64) {
	c.variance += gain * (c.moved*c.moved - c.variance)
	c.covariance += gain * (c.moved*excess - c.covariance)
}

// share is how much of a witness the series is.
func (c *company) share() float64 {
	if variance := c.variance + companyRidge; c.covariance > variance {
		return variance / c.covariance
	}
	return 1
}

// Series that drift together need not jump together, so a series has a company for each.
const (
	jumping = iota
	leaning
	companies
)
