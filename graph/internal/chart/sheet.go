// Package chart draws the parts of a picture: text, axes, lines, bands and legends.
// Lengths are in points, from the top left corner.
package chart

import (
	"image/color"
	"io"
	"math"
	"strings"
	"unicode"

	"codeberg.org/go-fonts/liberation/liberationsansbold"
	"codeberg.org/go-fonts/liberation/liberationsansregular"
	xfont "golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// XY is a place on a sheet.
type XY struct{ X, Y float64 }

// Box is a rectangle on a sheet.
type Box struct{ Left, Top, Right, Bottom float64 }

// Overlaps reports whether two boxes share any area.
func (b Box) Overlaps(other Box) bool {
	return b.Left < other.Right && other.Left < b.Right && b.Top < other.Bottom && other.Top < b.Bottom
}

// Sheet is one picture.
type Sheet struct {
	Width, Height float64

	canvas        vg.CanvasWriterTo
	regular, bold *opentype.Font
}

// NewPNG returns a white sheet with so many pixels to the point.
func NewPNG(width, height, scale float64) *Sheet {
	canvas := vgimg.NewWith(vgimg.UseWH(vg.Length(width), vg.Length(height)), vgimg.UseDPI(int(72*scale)))
	return newSheet(vgimg.PngCanvas{Canvas: canvas}, width, height)
}

// NewSVG returns a white sheet of vectors.
func NewSVG(width, height float64) *Sheet {
	s := newSheet(&svgCanvas{Canvas: vgsvg.New(vg.Length(width), vg.Length(height))}, width, height)
	s.Rect(Box{0, 0, width, height}, color.White)
	return s
}

func newSheet(canvas vg.CanvasWriterTo, width, height float64) *Sheet {
	// The fonts are compiled in, so they parse.
	regular, _ := opentype.Parse(liberationsansregular.TTF)
	bold, _ := opentype.Parse(liberationsansbold.TTF)
	return &Sheet{Width: width, Height: height, canvas: canvas, regular: regular, bold: bold}
}

// Write encodes the picture.
func (s *Sheet) Write(w io.Writer) error {
	_, err := s.canvas.WriteTo(w)
	return err
}

func (s *Sheet) point(p XY) vg.Point {
	return vg.Point{X: vg.Length(p.X), Y: vg.Length(s.Height - p.Y)}
}

func (s *Sheet) path(points []XY) vg.Path {
	path := make(vg.Path, 0, len(points)+1)
	path.Move(s.point(points[0]))
	for _, p := range points[1:] {
		path.Line(s.point(p))
	}
	return path
}

// Line joins one or more points.
func (s *Sheet) Line(ink color.Color, width float64, points ...XY) {
	s.canvas.SetColor(ink)
	s.canvas.SetLineWidth(vg.Length(width))
	s.canvas.Stroke(s.path(points))
}

// Polygon fills the shape that one or more points enclose.
func (s *Sheet) Polygon(ink color.Color, points ...XY) {
	path := s.path(points)
	path.Close()
	s.canvas.SetColor(ink)
	s.canvas.Fill(path)
}

// Rect fills a box.
func (s *Sheet) Rect(b Box, ink color.Color) {
	s.Polygon(ink, XY{b.Left, b.Top}, XY{b.Right, b.Top}, XY{b.Right, b.Bottom}, XY{b.Left, b.Bottom})
}

// Dot fills a circle.
func (s *Sheet) Dot(at XY, radius float64, ink color.Color) {
	var path vg.Path
	path.Move(s.point(XY{at.X + radius, at.Y}))
	path.Arc(s.point(at), vg.Length(radius), 0, 2*math.Pi)
	path.Close()
	s.canvas.SetColor(ink)
	s.canvas.Fill(path)
}

// Style is how text looks.
type Style struct {
	Size float64
	Ink  color.Color
	Bold bool
	// Align is the share of the text that lies left of its place: 0, Centre or Right.
	Align float64
}

// The alignments besides left.
const (
	Centre = 0.5
	Right  = 1.0
)

func (s *Sheet) face(style Style) font.Face {
	face := font.Face{Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: vg.Length(style.Size)}, Face: s.regular}
	if style.Bold {
		face.Face, face.Font.Weight = s.bold, xfont.WeightBold
	}
	return face
}

// Measure gives the width of a text.
func (s *Sheet) Measure(text string, style Style) float64 {
	face := s.face(style)
	return float64(face.Width(text))
}

// Text writes one line, whose small letters are centred on at.Y, and returns its width.
func (s *Sheet) Text(at XY, text string, style Style) float64 {
	if text == "" {
		return 0
	}
	width := s.Measure(text, style)
	s.canvas.SetColor(style.Ink)
	s.canvas.FillString(s.face(style), s.point(XY{at.X - width*style.Align, at.Y + 0.34*style.Size}), text)
	return width
}

// Fit makes any text one printable line, and cuts out its middle until it is no wider than width.
// Names that differ often differ at the end.
func (s *Sheet) Fit(text string, style Style, width float64) string {
	letters := []rune(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		if !unicode.IsPrint(r) || r == unicode.ReplacementChar {
			return '?'
		}
		return r
	}, text))
	const longest = 240 // No sheet is wide enough for more.
	if len(letters) <= longest && s.Measure(string(letters), style) <= width {
		return string(letters)
	}
	for keep := min(len(letters), longest) / 2; keep > 0; keep-- {
		if short := string(letters[:keep]) + "…" + string(letters[len(letters)-keep:]); s.Measure(short, style) <= width {
			return short
		}
	}
	return ""
}
