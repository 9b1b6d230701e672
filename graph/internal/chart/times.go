package chart

import (
	"fmt"
	"time"
)

// Lengths of time on an axis, in seconds.
const (
	Day  = 86400
	Week = 7 * Day
)

// Seconds is a time's place on a TimeAxis.
func Seconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// TimeAxis runs between two times, with at most so many ticks at round times of from's zone.
func TimeAxis(from, to time.Time, most int) Axis {
	axis := Axis{Extent: Extent{Seconds(from), max(Seconds(to), Seconds(from)+0.001)}}
	nth, layout := timeSteps(from, (axis.High-axis.Low)/float64(most))
	for n := 0; ; n++ {
		t := nth(n)
		if t.After(to) {
			return axis
		}
		// The hour that daylight saving skips comes out as one of its neighbours.
		if t.Before(from) || len(axis.Ticks) > 0 && Seconds(t) <= axis.Ticks[len(axis.Ticks)-1].At {
			continue
		}
		label := t.Format(layout)
		if label == "00:00" {
			label = t.Format("Mon 2")
		}
		axis.Ticks = append(axis.Ticks, Tick{Seconds(t), label})
	}
}

// timeSteps numbers round times at least so many seconds apart, from one no later than start.
func timeSteps(start time.Time, least float64) (nth func(int) time.Time, layout string) {
	year, month, day := start.Date()
	zone := start.Location()
	for _, step := range []int{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600} {
		if float64(step) < least {
			continue
		}
		if layout = "15:04"; step < 60 {
			layout = time.TimeOnly
		}
		if step > 3600 {
			return func(n int) time.Time { return time.Date(year, month, day, 0, 0, n*step, 0, zone) }, layout
		}
		// Short steps count elapsed time, so that an hour that comes twice is labelled twice.
		midnight := time.Date(year, month, day, 0, 0, 0, 0, zone)
		return func(n int) time.Time { return midnight.Add(time.Duration(n*step) * time.Second) }, layout
	}
	monday := Monday(start)
	for _, step := range []int{1, 2, 7, 14} {
		if float64(step*Day) >= least {
			return func(n int) time.Time { return monday.AddDate(0, 0, n*step) }, "Mon 2 Jan"
		}
	}
	const monthLong = 30 * Day
	for _, step := range []int{1, 2, 3, 6} {
		if float64(step*monthLong) >= least {
			return func(n int) time.Time { return time.Date(year, time.Month(1+n*step), 1, 0, 0, 0, 0, zone) }, "Jan 2006"
		}
	}
	years := int(least/(12*monthLong)) + 1
	return func(n int) time.Time { return time.Date(year+n*years, 1, 1, 0, 0, 0, 0, zone) }, "2006"
}

// Monday is the start of the week that holds t, in t's zone.
func Monday(t time.Time) time.Time {
	year, month, day := t.Date()
	return time.Date(year, month, day-int(OfWeek(t))/Day, 0, 0, 0, 0, t.Location())
}

// OfWeek is a time's place on a WeekAxis: seconds since Monday began, by the wall clock.
func OfWeek(t time.Time) float64 {
	hour, minute, second := t.Clock()
	return float64((int(t.Weekday())+6)%7*Day+hour*3600+minute*60+second) + float64(t.Nanosecond())/1e9
}

// WeekAxis runs from Monday to Sunday, with a tick every so many hours. Midnights have no label.
func WeekAxis(hours int) Axis {
	axis := Axis{Extent: Extent{0, Week}}
	for hour := 0; hour <= 7*24; hour += hours {
		tick := Tick{At: float64(hour * 3600)}
		if hour%24 != 0 {
			tick.Label = fmt.Sprintf("%02d", hour%24)
		}
		axis.Ticks = append(axis.Ticks, tick)
	}
	return axis
}
