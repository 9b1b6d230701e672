package datasets

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestANoteNamesTheZoneThatWasAssumed(t *testing.T) {
	options := ReadOptions{Zone: zone(t, "Europe/Oslo")}
	for suffix, want := range map[string][]string{
		"":  {"times name no zone, and were read as Europe/Oslo; --timezone changes that"},
		"Z": nil,
	} {
		file, err := Read(strings.NewReader("time,a,b\n2026-03-02T10:00:00"+suffix+",1,2\n"), options)
		require.NoError(t, err)
		require.Equal(t, want, file.Notes)
	}
}

func TestZoneInTheHeaderIsUsedOrRefused(t *testing.T) {
	options := ReadOptions{Zone: zone(t, "America/Chicago")}
	read := func(header string) (File, error) {
		return Read(strings.NewReader(header+",a\n2026-07-01 10:00:00,1\n2026-07-01 10:01:00,2\n"), options)
	}
	for header, want := range map[string]string{
		"time (UTC)": "10:00", "utc_time": "10:00", "Time (UTC+2)": "08:00", "time (UTC +02:00)": "08:00", "Date GMT-0330": "13:30",
		"time [UTC−5]": "15:00", "timestamp (+05:30)": "04:30", "time (CEST)": "08:00", "time (Europe/Berlin)": "08:00",
		"time": "15:00", "Date/Time": "15:00", "time (local)": "15:00",
	} {
		file, err := read(header)
		require.NoError(t, err, header)
		require.Equal(t, want, time.UnixMilli(file.Series[0].Times[0]).UTC().Format("15:04"), header)
		require.Equal(t, want == "15:00" && !strings.Contains(header, "UTC"), len(file.Notes) > 0, header)
	}
	for _, header := range []string{"time (UTC+99)", "time (IST)", "time (Mars/Olympus)"} {
		_, err := read(header)
		require.ErrorContains(t, err, "which zone", header)
	}
	_, err := Read(strings.NewReader("time (UTC+1),a\n2026-03-01 10:00,1\ntime (UTC+2),a\n2026-04-01 10:00,2\n"), options)
	require.ErrorContains(t, err, "line 3: a second table in another zone")
}

func TestTimesWithoutAYearAreRefusedAndNoOtherColumnStandsIn(t *testing.T) {
	for text, want := range map[string]string{
		"time,used,cpu\n17-03 10:00:00,14000000000,1\n17-03 10:01:00,14000000500,2\n":   "no year",
		"used,time,cpu\n14000000000,Mar 17 10:00:00,1\n14000000500,Mar 17 10:01:00,2\n": "no year",
		"used,time,cpu\n14000000000,10:00:00,1\n14000000500,10:01:00,2\n":               "no date",
		"used,time,cpu\n14000000000,noon,1\n14000000500,later,2\n":                      `cannot read "noon"`,
	} {
		_, err := Read(strings.NewReader(text), ReadOptions{})
		require.ErrorContains(t, err, want)
	}
}
