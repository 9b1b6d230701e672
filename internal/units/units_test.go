package units

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestValuesReadAtAGlance(t *testing.T) {
	for want, got := range map[string]string{
		"0": Format(0, Count), "12345": Format(12345, Count), "10": Format(10, Count), "100": Format(99.99, Number),
		"0.0123": Format(0.01234, Number), "-2.5M": Format(-2.5e6, Count), "?": Format(math.NaN(), Bytes),
		"12.3%": Format(12.34, Percent), "0%": Format(1e-9, Percent), "1023 B": Format(1023, Bytes),
		"1.5 GiB": Format(1.5*(1<<30), Bytes), "1 MiB/s": Format(1<<20-1, BytesPerSecond), "3/s": Format(3, PerSecond),
		"250ms": Format(0.25, Seconds), "1m": Format(59.9, Seconds), "2h 5m": Format(7500, Seconds),
		"3d 4h": FormatDuration(76 * time.Hour), "41.5 °C": Format(41.5, Celsius), "7 jobs": Format(7, "jobs"),
	} {
		assert.Equal(t, want, got)
	}
}

func TestDurationsTakeDaysAndWeeks(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"0": 0, "100ms": 100 * time.Millisecond, "1.5d": 36 * time.Hour, "2w3d": 17 * day, "1h 30 m": 90 * time.Minute,
	} {
		got, err := ParseDuration(text)
		require.NoError(t, err)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "5", "h", "-1s", "1y", "1h5", "1,5h", "1h!", "0!", "99999w"} {
		_, err := ParseDuration(text)
		assert.Error(t, err, text)
	}
}

func TestFlagShowsItsDurationShortlyButExactly(t *testing.T) {
	for _, text := range []string{"14d", "1h30m", "100ms", "1h0m1s"} {
		var d Duration
		require.NoError(t, d.Set(text))
		require.Equal(t, text, d.String())
	}
}

func TestRemainderOfADecayedAverageReadsAsZero(t *testing.T) {
	for unit, want := range map[Unit]string{PerSecond: "0/s", Count: "0", Number: "0", Seconds: "0s", Celsius: "0 °C", Percent: "0%", Bytes: "0 B"} {
		for _, value := range []float64{3.95e-18, -8.66e-14} {
			require.Equal(t, want, Format(value, unit))
		}
	}
	require.Equal(t, "0/s", Format(3e-7, PerSecond))
	require.Equal(t, "3e-07", Format(3e-7, Number))
}
