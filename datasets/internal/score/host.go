package score

import (
	"cmp"
	"path"
	"slices"
)

// Precision is the mean, over series or hosts, of the area under the score's precision-recall
// curve. It goes row by row, with no allowance for delay.
type Precision struct {
	areas float64
	count int
}

// Add takes in a series. One without a labelled row is left out.
func (p *Precision) Add(rows []Row) {
	rows = slices.Clone(rows)
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(b.Score, a.Score) })
	var area, found float64
	for start, end := 0, 0; start < len(rows); start = end {
		tied := 0.0
		for ; end < len(rows) && rows[end].Score == rows[start].Score; end++ {
			if rows[end].Label != 0 {
				tied++
			}
		}
		found += tied
		area += tied * found / float64(end)
	}
	if found > 0 {
		p.areas, p.count = p.areas+area/found, p.count+1
	}
}

// Mean is 1 for a score that puts every labelled row above every other.
func (p *Precision) Mean() float64 { return Ratio(p.areas, float64(p.count)) }

// Causes counts how often the series that is ranked first is one of the true causes.
type Causes struct{ Known, FirstRight int }

// Add reads the ranking at the highest score of each run of rows with the same true causes.
func (c *Causes) Add(rows []Row) {
	for start, end := 0, 0; start < len(rows); start = end {
		causes := rows[start].Causes
		for end < len(rows) && slices.Equal(rows[end].Causes, causes) {
			end++
		}
		if len(causes) == 0 {
			continue
		}
		c.Known++
		peak := slices.MaxFunc(rows[start:end], func(a, b Row) int { return cmp.Compare(a.Score, b.Score) })
		if slices.ContainsFunc(causes, func(pattern string) bool {
			matches, _ := path.Match(pattern, peak.FirstCause) // A bad pattern matches nothing.
			return matches
		}) {
			c.FirstRight++
		}
	}
}
