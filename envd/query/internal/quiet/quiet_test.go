package quiet

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/timeclass"
)

func TestAWindowsClassesHoldThroughoutItAndAtNoOtherTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := time.Date(2026, 1, 5, 0, 15*rapid.IntRange(0, 671).Draw(t, "quarter"), 0, 0, time.UTC)
		to := from.Add(time.Duration(rapid.IntRange(1, 3*24*60).Draw(t, "minutes")) * time.Minute)
		expr, err := classexpr.Parse(classesDuring(from, to))
		require.NoError(t, err)
		for _, ref := range expr.Classes() {
			require.True(t, timeclass.Valid(ref.Name), ref.Name)
		}
		last := to.Add(-time.Second).Truncate(slotTime)
		somewhere := from.Add(time.Duration(rapid.IntRange(0, 2015).Draw(t, "slot")) * slotTime)
		for _, at := range []time.Time{from.Add(-slotTime), from, last, last.Add(slotTime), somewhere} {
			set := timeclass.At(at)
			require.Equal(t, !at.Before(from) && at.Before(to), expr.Holds(func(class string) bool { return slices.Contains(set, class) }), at)
		}
	})
}

func TestQuietWindowsAvoidTheHourThatClocksSkip(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	require.NoError(t, err)
	start, change := time.Date(2026, 3, 26, 0, 0, 0, 0, oslo), time.Date(2026, 3, 29, 3, 0, 0, 0, oslo)
	outlook := Outlook{expected: make([]float64, 2100)}
	for slot := range outlook.expected {
		outlook.busy = append(outlook.busy, start.Add(time.Duration(slot)*slotTime).Sub(change).Abs().Hours())
	}
	best := Calmest([]Outlook{outlook}, start.Add(-time.Minute), time.Hour, 1)[0]
	require.Equal(t, "0 4 * * 0", best.Cron)
	require.Equal(t, "Sunday.Hr04", best.Classes)
}
