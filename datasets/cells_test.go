package datasets

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const firstRow = "\"Time\",\"a\"\n1709287200000,1\n1709287260000,"

func TestGrafanaUnitsBecomeTheirBase(t *testing.T) {
	for written, want := range map[string]float64{
		"1.5 GiB": 1.5 * (1 << 30), "1 EiB": 1 << 60, "2 kB/s": 2e3, "500 mB/s": 0.5, "500 mb/s": 0.5, "2 Tib/s": 2 << 40, "2 Tbps": 2e12,
		"500 mp/s": 0.5, "2 Gp/s": 2e9, "1.20K req/s": 1200, "1.20B req/s": 1.2e9, "2K ops/m": 2e3, "3 rows/s": 3, "3 io/s": 3, "3 iops": 3,
		"2.4 GHz": 2.4e9, "1.2 kW": 1200, "900 mV": 0.9, "1200 rpm": 1200, "-60 dBm": -60, "20 ms": 0.02, "2 years": 63072000, "3 Mil": 3e6,
	} {
		require.InEpsilon(t, want, mustRead(t, firstRow+written, ReadOptions{}).Series[0].Values[1], 1e-12, written)
	}
	for _, unclear := range []string{"3 m", "500 mb", "2 GiB/week", "2X req/s"} {
		_, err := Read(strings.NewReader(firstRow+unclear), ReadOptions{})
		require.ErrorContains(t, err, "is not a number")
	}
}

func TestANoteShowsWhatAUnitBecame(t *testing.T) {
	require.Empty(t, mustRead(t, firstRow+"12%", ReadOptions{}).Notes)
	require.Equal(t, []string{`units were converted, as on line 2: "1,500 KiB", which is 1536`},
		mustRead(t, "time;a\n1709287200;1,500 KiB\n1709287260;2,5 KiB\n", ReadOptions{}).Notes)
}

func TestSpreadsheetErrorsInAnyLanguageAreGaps(t *testing.T) {
	for _, written := range []string{"#N/A", "#DIV/0!", "#VALUE!", "#NV", "#WERT!", "#VALEUR!", "#¿NOMBRE?", "#ЗНАЧ!"} {
		require.Equal(t, []float64{1}, mustRead(t, firstRow+written, ReadOptions{}).Series[0].Values, written)
	}
}

func TestAnExportIsKnownHoweverItWasSavedAgain(t *testing.T) {
	for text, want := range map[string]string{
		"time,series,value\n1709287200,a,1\n":                       FormatExport,
		"sep=;\ntime;series;value\n1709287200;a;1\n":                FormatExport,
		"History\n\nTime,Series,Value,Remarks\n1709287200,a,1,ok\n": FormatExport,
		"Series;Time;Value\na;1709287200;1\n":                       formatCSV,
		"time,series,value,expected\n1709287200,a,1,2\n":            formatCSV,
	} {
		require.Equal(t, want, mustRead(t, text, ReadOptions{}).Format, text)
	}
}

func TestSysstatHostNamesMayDifferInCase(t *testing.T) {
	require.Equal(t, cleanSeries, mustRead(t, strings.Replace(spellings["sadf"], "h;600", "H;600", 1), ReadOptions{}).Series)
}
