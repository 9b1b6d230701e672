package graph

import (
	"image/color"
	"time"

	"homeostat/graph/internal/chart"
)

// The colours are Okabe and Ito's blue and vermilion, with black. They differ in lightness too,
// so they hold for every kind of colour blindness, and in grey print.
var (
	blue      = color.NRGBA{0x00, 0x72, 0xb2, 0xff}
	vermilion = color.NRGBA{0xd5, 0x5e, 0x00, 0xff}
	paleInk   = color.NRGBA{0x1f, 0x23, 0x28, 0xb8}
	shade     = color.NRGBA{0xe6, 0x9f, 0x00, 0x50}
	// bandInks are for one, two and three deviations.
	bandInks = [...]color.NRGBA{{0x9c, 0xcb, 0xea, 0xff}, {0xc2, 0xdf, 0xf3, 0xff}, {0xe2, 0xf0, 0xf9, 0xff}}
)

// Sizes, in points.
const (
	pageWidth, pageHeight = 900, 420
	margin                = 18
	textSize              = 11
)

func bandKeys(values string) []chart.Key {
	return []chart.Key{
		{Label: values, Ink: chart.Ink, Line: true},
		{Label: "Expected", Ink: blue, Line: true},
		{Label: "±1", Ink: bandInks[0]}, {Label: "±2", Ink: bandInks[1]}, {Label: "±3 deviations", Ink: bandInks[2]},
		{Label: "Incident", Ink: shade},
	}
}

// heading writes a title, a line below it and the source, in the 50 points below top.
func heading(sheet *chart.Sheet, top float64, s Series, subtitle string) {
	room := sheet.Width - 2*margin
	small := chart.Style{Size: textSize, Ink: chart.Muted, Align: chart.Right}
	source := sheet.Text(chart.XY{X: sheet.Width - margin, Y: top + 43}, sheet.Fit(s.Source, small, room/4), small)
	small.Align = 0
	sheet.Text(chart.XY{X: margin, Y: top + 43}, sheet.Fit(subtitle, small, room-source-12), small)

	title, about := chart.Style{Size: 17, Ink: chart.Ink, Bold: true}, chart.Style{Size: 13, Ink: chart.Ink}
	used := sheet.Text(chart.XY{X: margin, Y: top + 22}, sheet.Fit(s.Name, title, room), title) + 10
	sheet.Text(chart.XY{X: margin + used, Y: top + 23.4}, sheet.Fit(s.Description, about, room-used), about)
}

// during names a period in full, with its zone.
func during(from, to time.Time) string {
	if to.IsZero() {
		return "No history"
	}
	const day, clock = "Mon 2 Jan 2006 ", "15:04 MST"
	if from.Format(day) == to.Format(day) {
		return from.Format(day+clock) + " to " + to.Format(clock)
	}
	return from.Format(day+clock) + " to " + to.Format(day+clock)
}
