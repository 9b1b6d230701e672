package graph

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/graph/internal/chart"
	"homeostat/learn"
)

// File is a file's name and content.
type File struct {
	Name string
	Data []byte
}

// Columns gathers series as cfenvgraph's columns, t y1 y2 ..., which gnuplot reads.
// t counts five-minute slots from Monday, and what is unknown is NaN.
type Columns struct {
	names                 []string
	means, sigmas, latest [][]float64
}

// Add takes in a series, whose name must be an observable's, and gives the files of that one alone.
func (c *Columns) Add(s Series) []File {
	unknown := slices.Repeat([]float64{math.NaN()}, slotsPerWeek)
	mean, sigma, latest := slices.Clone(unknown), slices.Clone(unknown), unknown
	for slot, p := range s.normalWeek() {
		if p.Level != learn.Learning {
			mean[slot], sigma[slot] = p.Expected, (p.Below+p.Above)/2
		}
	}
	_, to := s.period()
	slotOf := func(t time.Time) int { return int(chart.OfWeek(t.In(s.zone()))) / slotSeconds }
	for _, p := range between(s.Points, to.AddDate(0, 0, -7), to) {
		latest[slotOf(p.Time)] = p.Value
	}
	c.names, c.means, c.sigmas, c.latest = append(c.names, s.Name), append(c.means, mean), append(c.sigmas, sigma), append(c.latest, latest)

	var deviations, percents []float64
	for _, bin := range s.distribution().Bins {
		deviations, percents = append(deviations, bin.Z), append(percents, 100*bin.Share)
	}
	return []File{
		table(s.Name+".E-sigma", "t mean sigma", slotNumbers(), mean, sigma),
		table(s.Name+".q", "t value zero", slotNumbers(), latest, make([]float64, slotsPerWeek)),
		table(s.Name+".distr", "deviations percent", deviations, percents),
	}
}

// Files gives the tables that have a column for each series.
func (c *Columns) Files() []File {
	header := "t " + strings.Join(c.names, " ")
	return []File{
		table("cfenv-average", header, slotNumbers(), c.means...),
		table("cfenv-stddev", header, slotNumbers(), c.sigmas...),
		table("cfenv-now", header, slotNumbers(), c.latest...),
	}
}

func slotNumbers() []float64 {
	numbers := make([]float64, slotsPerWeek)
	for i := range numbers {
		numbers[i] = float64(i)
	}
	return numbers
}

func table(name, header string, first []float64, columns ...[]float64) File {
	data := []byte("# " + header + "\n")
	for row, t := range first {
		data = strconv.AppendFloat(data, t, 'g', -1, 64)
		for _, column := range columns {
			data = strconv.AppendFloat(append(data, ' '), column[row], 'g', 12, 64)
		}
		data = append(data, '\n')
	}
	return File{name + ".dat", data}
}
