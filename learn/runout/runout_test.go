package runout_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"homeostat/learn/runout"
)

const (
	hour = 60
	day  = 24 * hour
	// Trouble starts at about onset. Warnings are counted from settled on, when a weekly job has been seen once.
	settled, onset, end = 8 * day, 16 * day, 22 * day
)

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// usage gives the percent that something takes of a disk at each minute.
type usage func(minute int) float64

func ramp(minute, from, length int) float64 {
	return min(1, max(0, float64(minute-from)/float64(length)))
}

// job fills size over an hour or two, up to 40 minutes late and a tenth off its size, and is then deleted unless kept.
func job(r *rand.Rand, size float64, every int, kept bool) usage {
	var starts []int
	var sizes []float64
	length := hour + r.IntN(hour)
	for at := every - 21*hour; at < end; at += every {
		starts, sizes = append(starts, at+r.IntN(40)), append(sizes, size*(0.95+0.1*r.Float64()))
	}
	return func(minute int) (used float64) {
		for i, start := range starts {
			if kept || minute < start+length+hour {
				used += sizes[i] * ramp(minute, start, length)
			}
		}
		return used
	}
}

func fill(r *rand.Rand, size float64, length int) usage {
	from := onset + r.IntN(day)
	return func(minute int) float64 { return size * ramp(minute, from, length) }
}

// logs grow in working hours, and are rotated at midnight.
func logs(size float64) usage {
	return func(minute int) float64 { return size * ramp(minute%day, 8*hour, 10*hour) }
}

// bursts come at random, a few in each hour, and take minutes to build up.
func bursts(r *rand.Rand, size float64) usage {
	used := make([]float64, end)
	for at := 0; at < end-10; at += 10 + r.IntN(30) {
		peak := size * r.Float64()
		for i := range 8 {
			used[at+i] = peak * float64(i+1) / 8
		}
	}
	return func(minute int) float64 { return used[minute] }
}

type scenario struct {
	name string
	free float64
	uses func(*rand.Rand) []usage
	// ahead is the least warning that is wanted, in minutes, or zero for a disk that never fills.
	ahead int
}

var scenarios = []scenario{
	{"fills in three days", 60, func(r *rand.Rand) []usage { return []usage{fill(r, 61, 3*day)} }, 20 * hour},
	{"fills in three days, with a nightly backup", 60, func(r *rand.Rand) []usage { return []usage{fill(r, 61, 3*day), job(r, 15, day, false)} }, 5 * hour},
	{"fills in twelve hours", 60, func(r *rand.Rand) []usage { return []usage{fill(r, 61, 12*hour)} }, 9 * hour},
	{"fills in an hour", 60, func(r *rand.Rand) []usage { return []usage{fill(r, 61, hour)} }, 45},
	{"fills in ten minutes", 60, func(r *rand.Rand) []usage { return []usage{fill(r, 61, 10)} }, 4},
	{"backups are never deleted", 90, func(r *rand.Rand) []usage { return []usage{job(r, 5, day, true)} }, 12 * hour},
	{"a leak among bursts", 60, func(r *rand.Rand) []usage { return []usage{fill(r, 61, 3*day), bursts(r, 15)} }, 4 * hour},
	{"nightly backup, deleted", 50, func(r *rand.Rand) []usage { return []usage{job(r, 35, day, false)} }, 0},
	{"weekly backup, deleted", 50, func(r *rand.Rand) []usage { return []usage{job(r, 35, 7*day, false)} }, 0},
	{"logs, rotated daily", 45, func(*rand.Rand) []usage { return []usage{logs(25)} }, 0},
	{"one large file", 60, func(r *rand.Rand) []usage { return []usage{fill(r, 35, 2)} }, 0},
	{"slow growth", 35, func(*rand.Rand) []usage { return []usage{func(minute int) float64 { return float64(minute) / day }} }, 0},
	{"bursts", 40, func(r *rand.Rand) []usage { return []usage{bursts(r, 25)} }, 0},
}

// freeSpace ends with the minute in which the disk is full, if there is one.
func (s scenario) freeSpace(seed uint64) (free []float64) {
	r := rand.New(rand.NewPCG(seed, 1))
	uses := s.uses(r)
	for minute := range end {
		left := s.free + 0.03*r.NormFloat64()
		for _, used := range uses {
			left -= used(minute)
		}
		if free = append(free, left); left <= 0 {
			break
		}
	}
	return free
}

func forecast(free []float64) []bool {
	var f runout.Forecast
	warned := make([]bool, len(free))
	for minute, left := range free {
		_, warned[minute] = f.Observe(monday.Add(time.Duration(minute)*time.Minute), left, 5)
	}
	return warned
}

// linear is node-mixin's NodeFilesystemSpaceFillingUp, at either severity: a line through the last six hours
// reaches zero within a day, under 40% is free, and both have held for an hour.
func linear(free []float64) []bool {
	warned, minutes, held := make([]bool, len(free)), make([]float64, 6*hour), 0
	for i := range minutes {
		minutes[i] = float64(i - len(minutes) + 1)
	}
	for minute := len(minutes); minute < len(free); minute++ {
		now, slope := stat.LinearRegression(minutes, free[minute+1-len(minutes):minute+1], nil, false)
		if held++; free[minute] >= 40 || now+slope*day >= 0 {
			held = 0
		}
		warned[minute] = held > hour
	}
	return warned
}

// score gives how many minutes before the disk is full the first true warning came, and counts those that
// came over two days before that. Warnings within an hour of each other are one.
func score(free []float64, warned []bool) (ahead, falseWarnings int) {
	full, last := math.MaxInt, -day
	if free[len(free)-1] <= 0 {
		full = len(free) - 1
	}
	for minute := settled; minute < len(free); minute++ {
		if !warned[minute] {
			continue
		}
		if full-minute <= 2*day {
			return full - minute, falseWarnings
		}
		if minute-last > hour {
			falseWarnings++
		}
		last = minute
	}
	return 0, falseWarnings
}

func TestDiskThatFillsIsToldInTimeAndNoOtherIs(t *testing.T) {
	for _, s := range scenarios {
		for seed := range uint64(10) {
			free := s.freeSpace(seed)
			ahead, falseWarnings := score(free, forecast(free))
			assert.GreaterOrEqual(t, ahead, s.ahead, "%s, seed %d", s.name, seed)
			assert.Zero(t, falseWarnings, "%s, seed %d", s.name, seed)
		}
	}
}

func TestTimeLeftIsRightAtAnyIntervalAndACleanUpEndsTheWarningButBlindsNothing(t *testing.T) {
	for _, interval := range []time.Duration{100 * time.Millisecond, time.Minute, 2 * time.Minute} {
		var f runout.Forecast
		now := monday
		observe := func(free float64) (time.Duration, bool) {
			now = now.Add(interval)
			return f.Observe(now, free, 5)
		}
		for range 2 {
			for range 260 {
				_, soon := observe(60)
				require.False(t, soon)
			}
			for free := 60.0; free > 10; free -= 0.5 {
				if left, soon := observe(free); free <= 45 {
					require.True(t, soon, "%v free, every %v", free, interval)
					require.InEpsilon(t, 2*free*interval.Seconds(), left.Seconds(), 0.05)
				}
			}
		}
	}
}

func TestSavedForecastGoesOnAsTheOriginal(t *testing.T) {
	var kept, restarted runout.Forecast
	for minute, free := range scenarios[1].freeSpace(1) {
		if minute%97 == 0 {
			data, err := restarted.AppendBinary(nil)
			require.NoError(t, err)
			restarted = runout.Forecast{}
			require.Error(t, restarted.UnmarshalBinary(data[:len(data)-1]))
			require.NoError(t, restarted.UnmarshalBinary(data))
		}
		now := monday.Add(time.Duration(minute) * time.Minute)
		want, _ := kept.Observe(now, free, 5)
		got, _ := restarted.Observe(now, free, 5)
		require.Equal(t, want, got)
	}
}

// BenchmarkAgainstLinearRule prints the manual's table, on seeds that the tests do not use.
func BenchmarkAgainstLinearRule(b *testing.B) {
	const firstSeed, seeds = 101, 20
	for b.Loop() {
		for _, s := range scenarios {
			row := "| " + s.name
			for _, rule := range []func([]float64) []bool{forecast, linear} {
				var aheads []int
				wrong := 0
				for seed := range uint64(seeds) {
					free := s.freeSpace(firstSeed + seed)
					ahead, falseWarnings := score(free, rule(free))
					aheads, wrong = append(aheads, ahead), wrong+falseWarnings
				}
				slices.Sort(aheads)
				row += fmt.Sprintf(" | %v, %v | %d", time.Duration(aheads[seeds/2])*time.Minute, time.Duration(aheads[0])*time.Minute, wrong)
			}
			fmt.Println(row, "|")
		}
	}
}
