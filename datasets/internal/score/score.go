// Package score measures verdicts against labels. docs/history.md states the rules.
package score

import "homeostat/learn"

// Row is a sample's label, and what the learner made of it.
type Row struct {
	Milli int64
	// Label is zero for a normal sample. Neighbours with the same label are one window.
	Label float64
	Score float64
	Level learn.Level
	Alert bool
	// Causes are patterns for the series that are known to be at fault, and FirstCause is the one ranked first.
	Causes     []string
	FirstCause string
}

// window is a run of rows, from start until just before end.
type window struct{ start, end int }

func (w window) length() int { return w.end - w.start }

func windows(rows []Row) []window {
	var found []window
	for start, end := 0, 0; start < len(rows); start = end {
		for end < len(rows) && rows[end].Label == rows[start].Label {
			end++
		}
		if rows[start].Label != 0 {
			found = append(found, window{start, end})
		}
	}
	return found
}

// F1 is the harmonic mean of precision and recall, given what was found, wrongly flagged, and there to find.
func F1(found, wrong, present int) float64 {
	return Ratio(2*float64(found), float64(found+wrong+present))
}

// Ratio is zero when there is nothing to divide by.
func Ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
