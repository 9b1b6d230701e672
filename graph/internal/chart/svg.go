package chart

import (
	"fmt"
	"io"
	"strings"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// svgCanvas keeps the layout for readers that lack Liberation Sans. It names other fonts, and
// holds each text to its measured width.
type svgCanvas struct {
	*vgsvg.Canvas
	widths []vg.Length
}

func (c *svgCanvas) FillString(face font.Face, at vg.Point, text string) {
	c.widths = append(c.widths, face.Width(text))
	c.Canvas.FillString(face, at, text)
}

func (c *svgCanvas) WriteTo(w io.Writer) (int64, error) {
	var plain, fitted strings.Builder
	if _, err := c.Canvas.WriteTo(&plain); err != nil {
		return 0, err
	}
	// What a text says is escaped, so it cannot match.
	const tag, family = "<text ", `style="font-family:Liberation Sans`
	parts := strings.Split(strings.ReplaceAll(plain.String(), family, family+",Arial,Helvetica,sans-serif"), tag)
	fitted.WriteString(parts[0])
	for i, part := range parts[1:] {
		fmt.Fprintf(&fitted, `%stextLength="%.1f" lengthAdjust="spacingAndGlyphs" %s`, tag, c.widths[i], part)
	}
	n, err := io.WriteString(w, fitted.String())
	return int64(n), err
}
