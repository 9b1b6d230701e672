package chart

import (
	"image/color"
	"time"
)

// Colours of the furniture.
var (
	Ink   = color.NRGBA{0x1f, 0x23, 0x28, 0xff}
	Muted = color.NRGBA{0x59, 0x63, 0x6e, 0xff}
	Rule  = color.NRGBA{0x1f, 0x23, 0x28, 0x1c}
)

// Panel is a pair of axes on a sheet.
type Panel struct {
	*Sheet
	Box
	X, Y Axis
	// TextSize is that of the labels.
	TextSize float64
}

// NewPanel fits axes into a box. The labels of y go inside the box, and those of x below it.
func NewPanel(sheet *Sheet, box Box, x, y Axis, textSize float64) Panel {
	widest := 2.5 * textSize // Panels above one another mostly line up.
	for _, tick := range y.Ticks {
		widest = max(widest, sheet.Measure(tick.Label, Style{Size: textSize}))
	}
	box.Left += float64(int(widest)) + 7
	return Panel{sheet, box, x, y, textSize}
}

// At is the place of a pair of values. What is out of range lies on the edge.
func (p Panel) At(x, y float64) XY {
	return XY{p.Left + p.X.Share(x)*(p.Right-p.Left), p.Bottom - p.Y.Share(y)*(p.Bottom-p.Top)}
}

// Axes draws the grid and the labels.
func (p Panel) Axes() {
	for _, tick := range p.Y.Ticks {
		y := p.At(0, tick.At).Y
		p.Line(Rule, 0.6, XY{p.Left, y}, XY{p.Right, y})
		p.Text(XY{p.Left - 6, y}, tick.Label, Style{Size: p.TextSize, Ink: Muted, Align: Right})
	}
	p.Line(Muted, 0.6, XY{p.Left, p.Bottom}, XY{p.Right, p.Bottom})
	style := Style{Size: p.TextSize, Ink: Muted, Align: Centre}
	for _, tick := range p.X.Ticks {
		x := p.At(tick.At, 0).X
		p.Line(Muted, 0.6, XY{x, p.Bottom}, XY{x, p.Bottom + 3})
		if x+p.Measure(tick.Label, style)/2 < p.Width {
			p.Text(XY{x, p.Bottom + 3 + 0.8*p.TextSize}, tick.Label, style)
		}
	}
}

// Upright draws a line of the grid at x.
func (p Panel) Upright(x float64) { p.Line(Rule, 0.8, p.At(x, p.Y.Low), p.At(x, p.Y.High)) }

// Days parts the days of a WeekAxis, and names them so far below the panel.
func (p Panel) Days(below float64) {
	style := Style{Size: p.TextSize + 1, Ink: Ink, Align: Centre}
	for day := range 7 {
		name := time.Weekday((day + 1) % 7).String()
		p.Upright(float64((day + 1) * Day))
		p.Text(XY{p.At((float64(day)+0.5)*Day, 0).X, p.Bottom + below}, name, style)
	}
}

// Notice writes in the middle of a panel that has nothing else to show.
func (p Panel) Notice(text string) {
	p.Text(XY{(p.Left + p.Right) / 2, p.Top + 0.45*(p.Bottom-p.Top)}, text, Style{Size: p.TextSize + 2, Ink: Muted, Align: Centre})
}

// Key is an entry of a legend.
type Key struct {
	Label string
	Ink   color.Color
	// Line shows a line, not a patch.
	Line bool
}

// Legend writes keys in a row.
func (s *Sheet) Legend(at XY, size float64, keys []Key) {
	for _, key := range keys {
		half := 0.42 * size
		if key.Line {
			half = 0.8
		}
		s.Rect(Box{at.X, at.Y - half, at.X + 16, at.Y + half}, key.Ink)
		at.X += 21 + s.Text(XY{at.X + 21, at.Y}, key.Label, Style{Size: size, Ink: Ink}) + 1.3*size
	}
}
