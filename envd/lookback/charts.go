package lookback

import (
	"cmp"
	"context"
	"time"

	"homeostat/envd/internal/timeline"
)

// bucket keeps running means, which no value can make overflow.
type bucket struct {
	count, time float64
	values      [3]float64
}

func (b *bucket) add(t time.Time, values [3]float64) {
	b.count++
	b.time += (float64(t.UnixMilli()) - b.time) / b.count
	for i, value := range values {
		b.values[i] += value/b.count - b.values[i]/b.count
	}
}

func (b *bucket) at() time.Time { return time.UnixMilli(int64(b.time + 0.5)) }

// column is one bucket of a chart.
type column struct {
	value, band bucket
	least, most float64
}

// Charts cuts the time between from and to into about so many buckets, for each name.
func (f Folder) Charts(ctx context.Context, names []string, from, to time.Time, buckets int) (map[string]Chart, error) {
	charts := make(map[string]Chart, len(names))
	if len(names) == 0 || buckets < 1 || to.Before(from) {
		return charts, nil
	}
	step := max(1, (to.UnixMilli()-from.UnixMilli()+int64(buckets)-1)/int64(buckets))
	first := from.UnixMilli() / step
	from = time.UnixMilli(min(from.UnixMilli(), first*step))
	place := func(t time.Time) int64 { return t.UnixMilli()/step - first }
	columns := make(map[string][]column, len(names))
	for _, name := range names {
		columns[name] = make([]column, place(to)+1)
	}

	history, err := f.history()
	if err != nil {
		return nil, err
	}
	history.Between(from, to).Scan(ctx, names, func(name string, t time.Time, value float64) {
		c := &columns[name][place(t)]
		if c.value.add(t, [3]float64{value}); c.value.count == 1 {
			c.least, c.most = value, value
		}
		c.least, c.most = min(c.least, value), max(c.most, value)
	})
	err = f.scanBands(ctx, from, to, func(name string) bool { return columns[name] != nil }, func(t time.Time, m *timeline.Mark) {
		columns[m.Name][place(t)].band.add(t, [3]float64{m.Band.Expected, m.Band.Below, m.Band.Above})
	})

	for name, all := range columns {
		chart := Chart{Step: time.Duration(step) * time.Millisecond}
		for _, c := range all {
			if c.value.count > 0 {
				chart.Points = append(chart.Points, Point{c.value.at(), c.value.values[0], c.least, c.most})
			}
			if b := c.band; b.count > 0 {
				chart.Bands = append(chart.Bands, Band{b.at(), b.values[0], b.values[1], b.values[2]})
			}
		}
		charts[name] = chart
	}
	return charts, cmp.Or(err, ctx.Err())
}

// scanBands visits the marks that have a band, of the observables that are named.
func (f Folder) scanBands(ctx context.Context, from, to time.Time, named func(string) bool, visit func(time.Time, *timeline.Mark)) error {
	// wanted are the places of the named marks among the first so many of a file, so that no frame looks through all.
	var wanted []int
	var file *timeline.Frame
	looked := 0
	return timeline.Scan(ctx, string(f), from, func(frame *timeline.Frame) bool {
		if frame.Time.After(to) {
			return false
		}
		if frame != file {
			file, wanted, looked = frame, nil, 0
		}
		for ; looked < len(frame.Marks); looked++ {
			if named(frame.Marks[looked].Name) {
				wanted = append(wanted, looked)
			}
		}
		for _, i := range wanted {
			if m := &frame.Marks[i]; m.Level != "" && m.Band.Known && named(m.Name) {
				visit(frame.Time, m)
			}
		}
		return true
	})
}
