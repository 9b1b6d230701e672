package order

import (
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

func noon() time.Time { return time.Date(2026, time.January, 5, 12, 0, 0, 0, time.Local) }

// fire runs an agent at each step from start, and returns the moments at which the trigger fired.
func fire(timing Timing, start time.Time, step, length time.Duration) (fired []time.Time) {
	var timer Timer
	random := Rand(1, "")
	for now := start; now.Sub(start) < length; now = now.Add(step) {
		if timer = timing.Current(timer, now, random); timing.Piece(timer, now).Share() == 1 {
			fired, timer = append(fired, now), timing.Advance(timer, now, random)
		}
	}
	return fired
}

func TestAnAbsoluteTriggerFiresOnceADayAndEvenlyWithinItsJitter(t *testing.T) {
	fired := fire(Timing{cycle: day, at: 4 * time.Hour, jitter: 4 * time.Hour}, noon(), time.Minute, 400*day)
	require.Len(t, fired, 400)
	hours := map[int]int{}
	for i, moment := range fired {
		require.Equal(t, noon().AddDate(0, 0, i+1).YearDay(), moment.YearDay())
		hours[moment.Add(-time.Second).Hour()]++
	}
	require.Len(t, hours, 4)
	for hour := 4; hour < 8; hour++ {
		assert.InDelta(t, 100, hours[hour], 26)
	}
}

func TestAJitterOfAWholeDayStillFiresOnceADay(t *testing.T) {
	assert.InDelta(t, 100, len(fire(Timing{cycle: day, jitter: day}, noon(), 5*time.Minute, 100*day)), 1)
}

func TestAnHourlyTrigger(t *testing.T) {
	fired := fire(Timing{cycle: time.Hour, at: 15 * time.Minute}, noon(), time.Minute, 2*time.Hour)
	assert.Equal(t, []time.Time{noon().Add(15 * time.Minute), noon().Add(75 * time.Minute)}, fired)
}

func TestAPeriodicTriggerLeavesItsPeriodPlusAnOffset(t *testing.T) {
	fired := fire(Timing{every: 6 * time.Hour, jitter: time.Hour}, noon(), time.Minute, 100*day)
	assert.WithinRange(t, fired[0], noon(), noon().Add(time.Hour))
	gaps := map[time.Duration]bool{}
	for i, moment := range fired[1:] {
		require.WithinRange(t, moment, fired[i].Add(6*time.Hour), fired[i].Add(7*time.Hour))
		gaps[moment.Sub(fired[i])] = true
	}
	assert.Greater(t, len(gaps), 50)
}

func TestAnAgentThatIsASecondEarlyDoesNotMissItsPeriod(t *testing.T) {
	assert.Len(t, fire(Timing{every: time.Hour}, noon().Add(30*time.Second), time.Hour-time.Second, 9*time.Hour), 10)
}

func TestMissedTimesAreMadeUpOnceAndAClockSetBackBlocksNothing(t *testing.T) {
	random := Rand(1, "")
	for _, timing := range []Timing{{cycle: day, at: 2 * time.Hour, jitter: time.Hour}, {every: day}, {spread: day}} {
		timer, late := timing.Current(Timer{}, noon(), random), noon().AddDate(0, 0, 30)
		require.Equal(t, timer, timing.Current(timer, late, random))
		assert.Equal(t, Piece{to: 1}, timing.Piece(timer, late))
		timer = timing.Advance(timer, late, random)
		assert.Zero(t, timing.Piece(timer, late).Share())
		assert.WithinRange(t, timing.Current(timer, noon(), random).Due, noon(), noon().Add(day))
	}
}

func TestARoundCoversEveryFileHoweverTheRunsFall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		timing, now, random := Timing{spread: 6 * time.Hour}, noon(), Rand(rapid.Uint64().Draw(t, "seed"), "")
		timer := timing.Current(Timer{}, now, random)
		round, visits := timer, make([]int, 50)
		for timer.Salt == round.Salt {
			piece := timing.Piece(timer, now)
			for file := range visits {
				if piece.Holds(strconv.Itoa(file)) {
					visits[file]++
				}
			}
			timer = timing.Advance(timer, now, random)
			require.Equal(t, now.Before(round.Due), timer.Salt == round.Salt, "the first run after its end finishes the round")
			now = now.Add(time.Duration(rapid.IntRange(0, 300).Draw(t, "minutes")+1) * time.Minute)
		}
		for file, n := range visits {
			require.Equal(t, 1, n, "file %d", file)
		}
	})
}

func TestPiecesAreEvenAndDealtAnewInEachRound(t *testing.T) {
	first, both := 0, 0
	for file := range 10_000 {
		if path := "/srv/" + strconv.Itoa(file); (Piece{salt: 1, to: 0.1}).Holds(path) {
			if first++; (Piece{salt: 2, to: 0.1}).Holds(path) {
				both++
			}
		}
	}
	assert.InDelta(t, 1000, first, 90)
	assert.InDelta(t, 100, both, 30)
}

func TestStoredTimers(t *testing.T) {
	var warning string
	timers := Timers{Dirs: statedir.Under(t.TempDir()), Warn: func(message string) { warning = message }}
	full := map[string]Timer{}
	for i := range maxTimers {
		full[strconv.Itoa(i)] = Timer{Due: noon()}
	}
	require.NoError(t, timers.file().Write(full))
	require.ErrorContains(t, timers.Put("new", Timer{Due: noon()}, noon()), "limit of 1000")
	month := noon().AddDate(0, 1, 0)
	require.NoError(t, timers.Put("new", Timer{Due: month, Salt: 7}, month), "abandoned timers make room")
	timer, err := timers.Get("new")
	require.NoError(t, err)
	assert.EqualValues(t, 7, timer.Salt)

	require.NoError(t, os.WriteFile(timers.file().Path(), []byte(`{"version":1,"cont`), 0o600))
	require.NoError(t, timers.Put("new", timer, month))
	assert.Contains(t, warning, "is damaged")

	require.NoError(t, os.WriteFile(timers.file().Path(), []byte(`{"version":2}`), 0o600))
	assert.ErrorIs(t, timers.Put("new", timer, month), statefile.ErrNewer)
}
