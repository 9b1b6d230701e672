package moment

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	oslo, err := time.LoadLocation("Europe/Oslo")
	require.NoError(t, err)
	now := time.Date(2026, 3, 29, 15, 30, 0, 0, oslo) // A Sunday, on which summer time began.
	for want, texts := range map[string][]string{
		"2026-03-29T15:30:00+02:00":   {"now", " NOW ", "15:30", "3:30 pm", "today 15:30", "0s"},
		"2026-03-29T13:30:00+02:00":   {"2h", "-2h", "2h ago", "2 hours ago", "now-2h", "1h 60 mins", "11:30Z"},
		"2026-03-29T16:00:00+02:00":   {"+30m", "in 30 minutes", "now+30m", "4pm"},
		"2026-03-28T14:00:00+01:00":   {"yesterday 14:00", "Saturday 2pm", "sat 14:00:00", "2026-03-28 14:00", "2026/3/28 13:00 UTC", "2026-03-28T08:00:00-05:00", "2026-03-28 18:30 +0530", "1774702800", "@1774702800", "1774702800000"},
		"2026-03-29T00:00:00+01:00":   {"today", "sunday", "2026-03-29", "yesterday 24:00", "12am"},
		"2026-03-28T14:00:00.5+01:00": {"2026-03-28T13:00:00.5Z"},
	} {
		for _, text := range texts {
			got, err := Parse(text, now)
			require.NoError(t, err)
			require.Equal(t, want, got.Format(time.RFC3339Nano), text)
		}
	}
	for _, text := range []string{"", "14", "20260328", "03/04/2026", "2026-02-30", "2026-13-01", "25:00", "13pm", "14:60", "yesterday 14", "soon", "+2h ago"} {
		_, err := Parse(text, now)
		require.ErrorContains(t, err, "is not a time", text)
	}
}

func TestATimeCanBeCopiedFromAReportWithItsWeekday(t *testing.T) {
	now := time.Date(2026, 3, 20, 12, 0, 0, 0, time.UTC)
	got, err := Parse("Mon 2026-03-02 14:00", now)
	require.NoError(t, err)
	require.Equal(t, time.Date(2026, 3, 2, 14, 0, 0, 0, time.UTC), got)
	_, err = Parse("Tue 2026-03-02 14:00", now)
	require.Error(t, err)
}
