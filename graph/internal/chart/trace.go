package chart

import (
	"image/color"
	"math"
	"slices"
)

// columnsPerPoint is how finely lines are drawn. Finer detail is reduced to its extremes.
const columnsPerPoint = 1

// Trace draws a line of any length, given from left to right, in bounded memory. It keeps the
// lowest and the highest value of each column, so no spike is lost.
type Trace struct {
	Panel Panel
	Ink   color.Color
	Width float64

	line   []XY
	column []XY
}

// Add extends the line.
func (t *Trace) Add(x, y float64) {
	at := t.Panel.At(x, y)
	if len(t.column) > 0 && !sameColumn(at.X, t.column[0].X) {
		t.line, t.column = append(t.line, t.column...), t.column[:0]
	}
	if t.column = append(t.column, at); len(t.column) > 2 {
		// Of three, one lies between the others.
		a, b, c := t.column[0].Y, t.column[1].Y, t.column[2].Y
		middle := max(min(a, b), min(max(a, b), c))
		i := slices.IndexFunc(t.column, func(p XY) bool { return p.Y == middle })
		t.column = slices.Delete(t.column, i, i+1)
	}
}

// Break draws the line so far; what is added next starts another. A line too short to see is a dot.
func (t *Trace) Break() {
	t.line = append(t.line, t.column...)
	line := t.line
	t.line, t.column = line[:0], t.column[:0]
	if len(line) == 0 {
		return
	}
	if line[len(line)-1].X-line[0].X < 1 {
		t.Panel.Dot(line[0], t.Width+0.5, t.Ink)
	}
	// Short pieces keep the rasterizer's tables small.
	const piece = 64
	for ; len(line) > 1; line = line[min(piece, len(line)-1):] {
		t.Panel.Line(t.Ink, t.Width, line[:min(piece+1, len(line))]...)
	}
}

func sameColumn(a, b float64) bool {
	return math.Floor(a*columnsPerPoint) == math.Floor(b*columnsPerPoint)
}

// Ribbon fills between two lines, given from left to right. It keeps each column's widest reach.
type Ribbon struct {
	Panel Panel
	Ink   color.Color

	upper, lower []XY
}

// Add extends the ribbon.
func (r *Ribbon) Add(x, low, high float64) {
	bottom, top := r.Panel.At(x, low), r.Panel.At(x, high)
	if n := len(r.upper) - 1; n >= 0 && sameColumn(top.X, r.upper[n].X) {
		r.upper[n].Y, r.lower[n].Y = min(r.upper[n].Y, top.Y), max(r.lower[n].Y, bottom.Y)
		return
	}
	r.upper, r.lower = append(r.upper, top), append(r.lower, bottom)
}

// Break draws the ribbon so far; what is added next starts another.
func (r *Ribbon) Break() {
	if len(r.upper) > 1 {
		slices.Reverse(r.lower)
		r.Panel.Polygon(r.Ink, append(r.upper, r.lower...)...)
	}
	r.upper, r.lower = r.upper[:0], r.lower[:0]
}
