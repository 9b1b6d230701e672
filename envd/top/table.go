package top

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"homeostat/envd/lookback"
	"homeostat/internal/text/plaintext"
)

// tone is how much attention a line asks for.
type tone uint8

const (
	plain tone = iota
	heading
	odd
	grave
)

// line is text that a terminal shows and does not obey.
type line struct {
	text string
	tone tone
}

// fit makes text safe, and exactly so many cells wide. What is too long loses its end.
func fit(text string, width int, right bool) string {
	text = plaintext.Safe(text)
	if uniseg.StringWidth(text) > width {
		end, used := 0, 0
		for clusters := uniseg.NewGraphemes(text); clusters.Next() && used+clusters.Width() < width; used += clusters.Width() {
			_, end = clusters.Positions()
		}
		text = text[:end] + strings.Repeat("…", max(0, min(1, width)))
	}
	padding := strings.Repeat(" ", max(0, width-uniseg.StringWidth(text)))
	if right {
		return padding + text
	}
	return text + padding
}

// column is as wide as its widest cell, if there is room.
type column struct {
	title string
	// A number is set to the right. A column of text may be cut down to least, unless that is zero.
	number bool
	least  int
	// usual is a width that most cells fit, so that columns stay in place from one moment to the next.
	usual int
}

type row struct {
	cells []string
	tone  tone
	// name and amounts are what it is sorted by. The amounts are CPU, memory and I/O.
	name    string
	amounts [3]float64
}

type table struct {
	columns []column
	rows    []row
}

// widths cuts down the column that has most to spare, until all fit. Padding goes before any text.
func (t *table) widths(total int) []int {
	widths, needed, least := make([]int, len(t.columns)), make([]int, len(t.columns)), make([]int, len(t.columns))
	excess := len(t.columns) - 1 - total
	for i, c := range t.columns {
		needed[i] = uniseg.StringWidth(c.title)
		for _, r := range t.rows {
			needed[i] = max(needed[i], uniseg.StringWidth(plaintext.Safe(r.cells[i])))
		}
		widths[i], least[i] = max(c.usual, needed[i]), cmp.Or(c.least, needed[i])
		excess += widths[i]
	}
	for _, floors := range [][]int{needed, least} {
		for ; excess > 0; excess-- {
			widest, spare := -1, 0
			for i := range widths {
				if widths[i]-floors[i] > spare {
					widest, spare = i, widths[i]-floors[i]
				}
			}
			if widest < 0 {
				break
			}
			widths[widest]--
		}
	}
	return widths
}

// lines gives the titles, and then so many rows from first on.
func (t table) lines(width, first, count int) (lines []line) {
	t.rows = t.rows[min(first, len(t.rows)):]
	t.rows = t.rows[:min(count, len(t.rows))]
	titles := row{tone: heading}
	for _, c := range t.columns {
		titles.cells = append(titles.cells, c.title)
	}
	widths := t.widths(width)
	for _, r := range slices.Concat([]row{titles}, t.rows) {
		cells := make([]string, len(widths))
		for i, cell := range r.cells {
			cells[i] = fit(cell, widths[i], t.columns[i].number)
		}
		lines = append(lines, line{strings.Join(cells, " "), r.tone})
	}
	return lines
}

// bars are the heights of a small graph.
const bars = "▁▂▃▄▅▆▇█"

// graph draws the buckets that end at a time. Its scale takes in the band, so that ordinary noise stays small.
func graph(chart lookback.Chart, end time.Time, columns int) string {
	const deviations = 3
	low, high := math.Inf(1), math.Inf(-1)
	for _, p := range chart.Points {
		low, high = min(low, p.Mean), max(high, p.Mean)
	}
	floor := min(low, 0)
	if len(chart.Bands) > 0 {
		b := chart.Bands[len(chart.Bands)-1]
		low, high = min(low, max(floor, b.Expected-deviations*b.Below)), max(high, b.Expected+deviations*b.Above)
	}
	heights, cells := []rune(bars), []rune(strings.Repeat(" ", columns))
	for _, p := range chart.Points {
		step := chart.Step.Milliseconds()
		if back := int(end.UnixMilli()/step - p.Time.UnixMilli()/step); back >= 0 && back < columns {
			cells[columns-1-back] = heights[0]
			if share := (p.Mean - low) / (high - low); share > 0 && share <= 1 {
				cells[columns-1-back] = heights[int(math.Round(share*float64(len(heights)-1)))]
			}
		}
	}
	return string(cells)
}
