package score

import (
	"slices"
	"sort"
)

// allowedDelay is how many rows after its first a window may be found.
const allowedDelay = 7

// Delay is the point-adjusted F1 of papers on the KPI set, over each series' second half.
type Delay struct {
	normal   []float64 // The score of each unlabelled row.
	labelled []finding
}

// finding says that any threshold up to score finds so many rows.
type finding struct {
	score float64
	rows  int
}

// Add takes in a series.
func (d *Delay) Add(rows []Row) {
	rows = rows[len(rows)/2:]
	for _, row := range rows {
		if row.Label == 0 {
			d.normal = append(d.normal, row.Score)
		}
	}
	for _, w := range windows(rows) {
		f := finding{rows[w.start].Score, w.length()}
		for _, row := range rows[w.start:min(w.end, w.start+allowedDelay+1)] {
			f.score = max(f.score, row.Score)
		}
		d.labelled = append(d.labelled, f)
	}
}

// BestF1 tries every threshold. Only one that just finds a window can be the best.
func (d *Delay) BestF1() float64 {
	slices.Sort(d.normal)
	sort.Slice(d.labelled, func(a, b int) bool { return d.labelled[a].score > d.labelled[b].score })
	present, found, best := 0, 0, 0.0
	for _, f := range d.labelled {
		present += f.rows
	}
	for _, f := range d.labelled {
		found += f.rows
		below, _ := slices.BinarySearch(d.normal, f.score)
		best = max(best, F1(found, len(d.normal)-below, present))
	}
	return best
}
