package graph

import (
	"bytes"
	"encoding/xml"
	"image"
	"image/png"
	"io"
	"math"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"

	"homeostat/graph/internal/chart"
	"homeostat/learn"
)

var monday = time.Date(2026, time.March, 16, 0, 0, 0, 0, time.UTC)

// learned has n samples half an hour apart.
func learned(n int, value func(i int) float64) Series {
	s := Series{Name: "dial", Model: learn.New(learn.Settings{})}
	for i := range n {
		t := monday.Add(time.Duration(i) * 30 * time.Minute)
		band := s.Model.Expect(t)
		s.Record(t, band, s.Model.Observe(t, value(i)))
	}
	return s
}

var kinds = map[string]func(io.Writer, Format, Series) error{
	"week": Week, "distribution": Distribution, "heatmap": HeatMap,
	"history": func(w io.Writer, f Format, s Series) error { return History(w, f, s) },
	"overview": func(w io.Writer, f Format, s Series) error {
		var o Overview
		o.Add(s)
		return o.Write(w, f)
	},
}

// texts draws an SVG, checks that it is sound, and returns what is written in it.
func texts(t *testing.T, kind string, s Series) []string {
	t.Helper()
	var svg bytes.Buffer
	require.NoError(t, kinds[kind](&svg, SVG, s))
	require.NotContains(t, svg.String(), "NaN")
	require.NotContains(t, svg.String(), "Inf")
	var picture struct {
		Texts []string `xml:"g>text"`
	}
	require.NoError(t, xml.Unmarshal(svg.Bytes(), &picture))
	return picture.Texts
}

func TestEveryKindDrawsAwkwardSeries(t *testing.T) {
	for name, s := range map[string]Series{
		"empty":    {Name: "dial"},
		"single":   learned(1, func(int) float64 { return 5 }),
		"zero":     learned(400, func(int) float64 { return 0 }),
		"flat":     learned(400, func(int) float64 { return -7 }),
		"tiny":     learned(400, func(i int) float64 { return float64(i%3) * math.SmallestNonzeroFloat64 }),
		"boundary": learned(400, func(i int) float64 { return float64(i%3-1) * math.MaxFloat64 }),
	} {
		for kind := range kinds {
			t.Run(name+"/"+kind, func(t *testing.T) { require.NotEmpty(t, texts(t, kind, s)) })
		}
	}
}

func TestNamesStayText(t *testing.T) {
	s := learned(3, func(i int) float64 { return float64(i) })
	s.Name = "<b>$x^2$ & \x00\xff\n\u202e"
	for kind := range kinds {
		require.Contains(t, texts(t, kind, s), "<b>$x^2$ & ?? ?", kind)
	}
}

func TestASpikeLeavesTheNormalWeekReadable(t *testing.T) {
	s := learned(660, func(i int) float64 {
		if i == 600 {
			return 5e6
		}
		return float64(40 + i%48)
	})
	week := texts(t, "week", s)
	require.Subset(t, week, []string{"Monday", "Sunday", "80", "5M"})
	require.NotContains(t, week[slices.Index(week, "5M")+1:], "5M", "a peak is labelled once")
	require.Subset(t, texts(t, "overview", s), []string{"1 incident", "5M"})
}

func TestAnIncidentLastsUntilItsValuesComeBack(t *testing.T) {
	var s Series
	at := func(i int) time.Time { return monday.Add(time.Duration(i) * time.Minute) }
	for i, level := range []learn.Level{learn.Dev3, learn.Anomalous, learn.Dev3, learn.Dev3, learn.Normal, learn.Dev3} {
		s.Record(at(i), learn.Band{}, learn.Verdict{Level: level})
	}
	require.Equal(t, []Incident{{at(1), at(3)}}, s.Incidents)
}

func small(t *testing.T, s Series) image.Image {
	var data bytes.Buffer
	require.NoError(t, Small(&data, s))
	picture, err := png.Decode(&data)
	require.NoError(t, err)
	require.Equal(t, image.Rect(0, 0, smallWidth, smallHeight), picture.Bounds())
	return picture
}

func TestLimitIsDrawnAcrossThePictureEvenIfNoSampleIsNearIt(t *testing.T) {
	widestRedRow := func(s Series) (widest int) {
		picture := small(t, s)
		for y := range smallHeight {
			count := 0
			for x := range smallWidth {
				if red, green, blue, _ := picture.At(x, y).RGBA(); red > green+0x3000 && red > blue+0x6000 {
					count++
				}
			}
			widest = max(widest, count)
		}
		return widest
	}
	s := learned(50, func(int) float64 { return 2 })
	require.Less(t, widestRedRow(s), smallWidth/10)
	s.Limit = new(5.0)
	require.Greater(t, widestRedRow(s), smallWidth*3/4)
}

// inked reports whether anything darker than the grid lies in a part of the picture.
func inked(picture image.Image, part image.Rectangle) bool {
	for y := part.Min.Y; y < part.Max.Y; y++ {
		for x := part.Min.X; x < part.Max.X; x++ {
			if red, _, _, _ := picture.At(x, y).RGBA(); red < 0xc000 {
				return true
			}
		}
	}
	return false
}

func TestOneSampleAmongManySurvivesAndAGapIsEmpty(t *testing.T) {
	var s Series
	for i := range 50_000 {
		if i < 30_000 || i > 40_000 {
			s.Points = append(s.Points, Point{Time: monday.Add(time.Duration(i) * time.Second), Value: 20})
		}
	}
	s.Points[10_007].Value = 100
	picture := small(t, s)
	require.True(t, inked(picture, image.Rect(180, 90, 230, 110)), "the spike")
	require.True(t, inked(picture, image.Rect(300, 90, 400, 275)), "the line")
	require.False(t, inked(picture, image.Rect(520, 90, 610, 275)), "the gap")
}

func TestAChangeOfPaceIsNoGap(t *testing.T) {
	var points []Point
	at := monday
	for _, step := range slices.Concat(slices.Repeat([]time.Duration{time.Hour}, 9), slices.Repeat([]time.Duration{time.Second}, 9)) {
		at = at.Add(step)
		points = append(points, Point{Time: at})
	}
	require.Len(t, runs(points, chart.Seconds), 1)
}

func TestWeeksWithAClockChangeKeepToTheWallClock(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	require.NoError(t, err)
	onWeek := func(t time.Time) float64 { return chart.OfWeek(t.In(oslo)) }
	for _, change := range []time.Time{time.Date(2026, 3, 29, 1, 0, 0, 0, time.UTC), time.Date(2026, 10, 25, 1, 0, 0, 0, time.UTC)} {
		s := Series{Zone: oslo}
		for i := -20; i < 20; i++ {
			s.Points = append(s.Points, Point{Time: change.Add(time.Duration(i) * 10 * time.Minute)})
		}
		require.Len(t, runs(s.Points, onWeek), 2)
		require.Len(t, runs(s.Points, chart.Seconds), 1)
		for slot, p := range s.normalWeek() {
			require.Equal(t, slot, int(onWeek(p.Time))/slotSeconds)
		}
	}
}

func BenchmarkSmall(b *testing.B) {
	s := learned(1440, func(i int) float64 { return float64(i * i % 97) })
	b.ReportAllocs()
	for b.Loop() {
		require.NoError(b, Small(io.Discard, s))
	}
}
