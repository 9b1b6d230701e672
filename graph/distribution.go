package graph

import (
	"fmt"
	"io"
	"math"
	"strings"

	"homeostat/graph/internal/chart"
	"homeostat/learn"
)

// Distribution draws how the series scatters about its expected value, with the entropy of that.
func Distribution(w io.Writer, format Format, s Series) error {
	sheet := newSheet(format, pageWidth, pageHeight)
	box := chart.Box{Left: margin, Top: 68, Right: pageWidth - margin, Bottom: pageHeight - 70}
	d := s.distribution()
	if len(d.Bins) < 2 {
		heading(sheet, 0, s, "Distribution about the mean")
		panel := chart.NewPanel(sheet, box, chart.Axis{}, chart.Axis{}, textSize)
		panel.Axes()
		panel.Notice(fmt.Sprintf("Too few samples: judging starts after %d", learn.WarmUp))
		return sheet.Write(w)
	}
	heading(sheet, 0, s, "Distribution about the mean for the time of week, "+s.learnedFrom())
	width, edge := d.Bins[1].Z-d.Bins[0].Z, d.Bins[len(d.Bins)-1].Z
	gaussian := func(z float64) float64 { return 100 * width * math.Exp(-z*z/2) / math.Sqrt(2*math.Pi) }
	shares := chart.Extent{High: gaussian(0)}
	for _, bin := range d.Bins {
		shares.Add(100 * bin.Share)
	}
	panel := chart.NewPanel(sheet, box, deviationAxis(edge, width), chart.ValueAxis(shares, "percent", valueSteps(box)), textSize)
	panel.Axes()
	for _, bin := range d.Bins {
		if bin.Share > 0 {
			top, bottom := panel.At(bin.Z-0.45*width, 100*bin.Share), panel.At(bin.Z+0.45*width, 0)
			// A rare bin is still seen.
			sheet.Rect(chart.Box{Left: top.X, Top: min(top.Y, bottom.Y-1), Right: bottom.X, Bottom: bottom.Y}, blue)
		}
	}
	curve := chart.Trace{Panel: panel, Ink: vermilion, Width: 1.6}
	for z := -edge; z <= edge; z += width / 8 {
		curve.Add(z, gaussian(z))
	}
	curve.Break()

	strong := chart.Style{Size: 15, Ink: chart.Ink, Bold: true, Align: chart.Right}
	sheet.Text(chart.XY{X: panel.Right, Y: pageHeight - 17}, fmt.Sprintf("Entropy %.0f%%", d.Entropy), strong)
	caption := "Deviations from the expected value" + s.typicalDeviation()
	sheet.Text(chart.XY{X: panel.At(0, 0).X, Y: panel.Bottom + 30}, caption, chart.Style{Size: textSize + 1, Ink: chart.Ink, Align: chart.Centre})
	sheet.Legend(chart.XY{X: panel.Left, Y: pageHeight - 17}, textSize, []chart.Key{
		{Label: "Share of samples", Ink: blue}, {Label: "Gaussian noise, for comparison", Ink: vermilion, Line: true},
	})
	return sheet.Write(w)
}

func (s Series) distribution() learn.Distribution {
	if s.Model == nil {
		return learn.Distribution{}
	}
	return s.Model.Distribution()
}

func deviationAxis(edge, binWidth float64) chart.Axis {
	axis := chart.Axis{Extent: chart.Extent{Low: -edge - binWidth, High: edge + binWidth}}
	for z := math.Ceil(-edge); z <= edge; z++ {
		label := strings.Replace(fmt.Sprintf("%+.0f", z), "-", "−", 1)
		switch z {
		case 0:
			label = "0"
		case -edge:
			label = "≤ " + label
		case edge:
			label = "≥ " + label
		}
		axis.Ticks = append(axis.Ticks, chart.Tick{At: z, Label: label})
	}
	return axis
}

// typicalDeviation ties the axis to the series' own unit.
func (s Series) typicalDeviation() string {
	var sum, slots float64
	for _, p := range s.normalWeek() {
		if p.Level != learn.Learning {
			sum, slots = sum+(p.Below+p.Above)/2, slots+1
		}
	}
	if seen := valueExtent(s.Points); slots == 0 || seen.Low == seen.High {
		return ""
	}
	return " (on average, one is " + chart.Label(sum/slots, s.Unit) + ")"
}
