package score

import (
	"math"
	"sort"
)

// NAB scores alerts by the rules of the Numenta Anomaly Benchmark (Lavin and Ahmad, 2015).
// It keeps apart the sums that the benchmark's profiles weigh.
type NAB struct {
	windows, found int
	// earliness adds up to 1 for each window found, and falseAlerts up to 1 for each alert outside one.
	earliness, falseAlerts float64
}

// Add scores a series. Its first 15%, and 750 rows at most, are for learning.
func (n *NAB) Add(rows []Row) {
	all := windows(rows)
	n.windows += len(all)
	for i := min(750, len(rows)*15/100); i < len(rows); i++ {
		if !rows[i].Alert {
			continue
		}
		begun := sort.Search(len(all), func(w int) bool { return all[w].start > i })
		if begun == 0 {
			n.falseAlerts++
			continue
		}
		w := all[begun-1]
		if i >= w.end {
			n.falseAlerts -= sigmoid(float64(i-w.end+1) / float64(w.length()-1))
			continue
		}
		n.found++
		n.earliness += sigmoid(float64(i-w.end)/float64(w.length())) / sigmoid(-1)
		i = w.end - 1 // Only a window's first alert counts.
	}
}

// sigmoid weighs an alert by its distance from a window's end, in windows: near 1 well before it, and -1 well after.
func sigmoid(distance float64) float64 {
	if distance > 3 {
		return -1
	}
	return -math.Tanh(2.5 * distance)
}

// Score is 0 for silence and 100 for a perfect detector, under a profile's costs.
func (n *NAB) Score(falseAlert, miss float64) float64 {
	raw := n.earliness - falseAlert*n.falseAlerts - miss*float64(n.windows-n.found)
	silent, perfect := -miss*float64(n.windows), float64(n.windows)
	return 100 * Ratio(raw-silent, perfect-silent)
}
