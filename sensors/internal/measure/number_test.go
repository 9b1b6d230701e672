package measure

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestNumbersAreReadAsTheyAreWritten(t *testing.T) {
	for text, want := range map[string]float64{
		"42\n": 42, "\ufeff 42 \r\n\r\n": 42, "+3": 3, "\u22123.5": -3.5, ".5": 0.5, "007": 7, "1e3": 1000, `"12"`: 12, "42\u00a0": 42,
		"85%": 85, "21.5 °C": 21.5, "12,5": 12.5, "0,125": 0.125, "1,234,567": 1234567, "1,234.5": 1234.5,
		"96\t/var/spool/mail2\n": 96, "3 messages": 3,
	} {
		got, err := numberIn([]byte(text), nil)
		require.NoError(t, err, "%q", text)
		require.InDelta(t, want, got, 0, "%q", text)
	}
}

func TestNumbersThatWouldNeedAGuessAreRefused(t *testing.T) {
	for _, text := range []string{
		"", " \n", "1,234", "1 234", "1\u00a0234", "1.234,5", "1.2.3", "1\n2", "4K", "4 kB", "20 ms", "1.5 GiB", "0x10", "1_000",
		"NaN", "inf", "1e999", "error 404", "12:30", "2024-01-02", "3/4", "3 / 4", "1,2,3",
	} {
		_, err := numberIn([]byte(text), nil)
		require.Error(t, err, "%q", text)
	}
}

func TestAnyPrintedNumberReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Float64().Draw(t, "number")
		text := strconv.FormatFloat(want, rapid.SampledFrom([]byte("fegE")).Draw(t, "format"), -1, 64)
		got, err := numberIn([]byte(text+"\r\n"), nil)
		require.NoError(t, err)
		require.InDelta(t, want, got, 0)
	})
}
