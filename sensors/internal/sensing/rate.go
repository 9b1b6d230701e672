package sensing

import "time"

// Rate turns a counter into its rise per second. The zero value has no baseline.
type Rate struct {
	count float64
	at    time.Time
}

// Next takes the counter's new value. There is no rate at first, nor when the counter
// has gone back: a reset cannot be told from a wrap, and a guess would be a spike.
func (r *Rate) Next(count float64, now time.Time) (perSecond float64, known bool) {
	before := *r
	*r = Rate{count, now}
	elapsed := now.Sub(before.at).Seconds()
	if before.at.IsZero() || elapsed <= 0 || count < before.count {
		return 0, false
	}
	return (count - before.count) / elapsed, true
}

// Total is the summed rate of counters that come and go, such as those of interfaces.
// It remembers only the counters that it last saw. The zero value has no baseline.
type Total struct {
	rates map[string]Rate
}

// Next takes all present counters. A new one joins the sum at its second sighting,
// and a reset of any gives a gap.
func (t *Total) Next(counts map[string]float64, now time.Time) (perSecond float64, known bool) {
	rates := make(map[string]Rate, len(counts))
	reset := false
	for key, count := range counts {
		rate, seen := t.rates[key]
		rise, ok := rate.Next(count, now)
		perSecond += rise
		known = known || ok
		reset = reset || seen && !ok
		rates[key] = rate
	}
	t.rates = rates
	return perSecond, known && !reset
}
