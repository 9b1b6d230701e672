package datasets

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func mustRead(t *testing.T, text string, opts ReadOptions) File {
	t.Helper()
	file, err := Read(strings.NewReader(text), opts)
	require.NoError(t, err)
	return file
}

func zone(t testing.TB, name string) *time.Location {
	z, err := time.LoadLocation(name)
	require.NoError(t, err)
	return z
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

const clean = "time,cpu\n2024-03-01 10:00:00,1.5\n2024-03-13 15:00:00,-1234\n"

var cleanSeries = []Series{{Name: "cpu", Times: []int64{1709287200000, 1710342000000}, Values: []float64{1.5, -1234}}}

var spellings = map[string]string{
	"clean":                clean,
	"gzip":                 gzipped(clean),
	"mark and CRLF":        "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
	"CR":                   strings.ReplaceAll(clean, "\n", "\r"),
	"tabs":                 strings.ReplaceAll(clean, ",", "\t"),
	"spaces":               "time   cpu\n1709287200  1.5\n1710342000  -1234\n",
	"spaces in the time":   "time cpu\n2024-03-01 10:00 1.5\n2024-03-13 15:00 -1234\n",
	"markdown":             "| time | cpu |\n|---|---|\n| 1709287200 | 1.5 |\n| 1710342000 | -1234 |\n",
	"German":               "Zeit;cpu\n01.03.2024 10:00;1,5\n13.03.2024 15:00;-1.234\n",
	"French":               "Date;cpu\n1 mars 2024 10h00;1,5\n13 mars 2024 15h00;−1\u202f234\n",
	"American":             "Date,Time,cpu\n3/1/24,10:00 AM,1.5\n3/13/24,3:00 PM,\"(1,234)\"\n",
	"British":              "when,cpu\n01/03/2024 10:00,1.5\n13/03/2024 15:00,-1234\n",
	"date and web log":     "time,cpu\nFri Mar  1 11:00:00 CET 2024,1.5\n13/Mar/2024:10:00:00 -0500,-1234\n",
	"compact":              "time,cpu\n20240301T100000Z,1.5\n20240313150000,-1234\n",
	"nanoseconds":          "time,cpu\n1709287200000000000,1.5\n1710342000000000000,-1234\n",
	"spreadsheet days":     "time,cpu\n45352.4166666667,1.5\n45364.625,-1234\n",
	"title and footer":     "Load report,\nExported,2025-06-20\n\n" + clean + ",\nTotal,-1232.5\n(2 rows)\n",
	"unknown header":       "Report\nmomento,cpu\n2024-02-01 10:00,\n2024-03-01 10:00,1.5\n2024-03-13 15:00,-1234\n",
	"newest first":         "time,cpu\n1710342000,-1234\n1709287200,1.5\n",
	"joined twice":         clean + clean,
	"first of a repeat":    clean + "2024-03-01 10:00:00,9\n",
	"time last, and index": ",cpu,time\n0,1.5,1709287200\n1,-1234,1710342000\n",
	"remarks":              "time,cpu,remarks\n1709287200,1.5,\"two\nlines\"\n1710342000,-1234,ok\n",
	"long":                 "value,what,time\n1.5,cpu,1709287200\nNaN,idle,1709287200\n-1234,cpu,1710342000\n",
	"long with no header":  "1709287200,cpu,1.5\n1710342000,cpu,-1234\n",
	"Grafana":              "\ufeffsep=,\r\n\"Time\",\"cpu\"\r\n1709287100000,undefined\r\n1709287200000,1.50%\r\n1710342000000,-1.234 K\r\n",
	"old Grafana":          "sep=;\nSeries;Time;Value\n\"cpu\";\"2024-03-01T11:00:00+01:00\";1.5\ncpu;2024-03-02T11:00:00+01:00;null\ncpu;2024-03-13T16:00:00+01:00;-1,234\n",
	"Graphite":             `[{"datapoints": [[null, 1709287100], [1.5, 1709287200], [-1234, 1710342000]], "target": "cpu", "tags": {"name": "cpu"}}]`,
	"Prometheus":           `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"__name__":"cpu"},"values":[[1709287200,"1.5"],[1709287260,"+Inf"],[1710342000,"-1234"]]}]}}`,
	"bare Prometheus":      `[{"values":[[1709287200,"1.5"]],"metric":{"__name__":"cpu"}}] [{"metric":{"__name__":"cpu"},"values":[[1710342000,"-1234"]]}]`,
	"sadf":                 "# hostname;interval;timestamp;cpu\nh;600;2024-03-01 10:00:00 UTC;1,50\nh;-1;2024-03-02 10:00:00 UTC;LINUX-RESTART\t(2 CPU)\n\"h;600;1710342000;-1234,00\"\n",
	"fetch":                "   cpu\n\n1709287200: 1,5000000000e+00\n1709287260: -nan\n1710342000: -1,2340000000e+03\n",
	"xport, keys sorted":   `{"data":[[1.5],[-1234]],"meta":{"legend":["cpu"],"start":1709287200,"step":1054800}}`,
}

func TestEverySpellingReadsAsTheCleanFile(t *testing.T) {
	for name, text := range spellings {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, cleanSeries, mustRead(t, text, ReadOptions{}).Series)
			if name == "gzip" {
				return
			}
			for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
				wide, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.TrimPrefix(text, "\ufeff"))
				require.NoError(t, err)
				require.Equal(t, cleanSeries, mustRead(t, gzipped(wide), ReadOptions{}).Series)
			}
		})
	}
}

func TestRefusalsNameTheCauseAndTheRemedy(t *testing.T) {
	var twoSeries strings.Builder
	for i := range 40 {
		fmt.Fprintf(&twoSeries, "%d,%d,%d\n", 1709287200+i/2, i%2, i)
	}
	for text, want := range map[string]string{
		"time,a\n01/01/2024,1\n01/02/2024,1\n":                       `line 3: "01/02/2024" .* --date-order`,
		"time,a\n13/01/2024,1\n01/13/2024,1\n":                       `line 2: .* day first, but line 3`,
		"time,a\n24-03-01 10:00,1\n":                                 `line 2: .* --date-order`,
		"time;a\n1709287200;1.234\n":                                 `line 2: "1.234" .* --decimal`,
		"time,a\n1709287200,1.234\n1709287260,\"1,234\"\n":           `line 3: "1,234" .* --decimal`,
		"time,a\n1709287200,1,5\n":                                   `line 2: 3 cells`,
		clean + "17000,1\n":                                          `line 4: cannot read "17000"`,
		clean + "2024-02-30 10:00:00,1\n":                            `line 4: cannot read "2024-02-30`,
		clean + "2024-03-30 10:00:00 XYZ,1\n":                        `line 4: cannot read`,
		clean + "2024-03-30 10:00:00,4 furlongs\n":                   `line 4: column "cpu": "4 furlongs" is not a number`,
		clean + "2024-03-30 10:00:00,\"4\n":                          `line 4: a quote is not closed`,
		"time,a\n1.70929E+12,1\n1.70929E+12,2\n":                     `rounded the times`,
		"Time,a,Time,b\n1709287200,1,1709287260,2\n":                 `line 2: two columns called "Time" differ`,
		"time,core,load\n" + twoSeries.String():                      `--series-column`,
		"a,b\n1,2\n":                                                 `--time-column`,
		gzipped(clean)[:40]:                                          `damaged gzip`,
		spellings["Graphite"][:50]:                                   `cut short`,
		`{"status":"error","error":"bad step"}`:                      `error reply.*bad step`,
		`{"data":{"resultType":"vector","result":[]}}`:               `query_range`,
		spellings["sadf"] + "other;600;2024-03-14 10:00:00 UTC;1,50": `line 5: host "other"`,
		"<html></html>":                                              `not from rrdtool xport`,
		"":                                                           `empty`,
	} {
		_, err := Read(strings.NewReader(text), ReadOptions{})
		require.Error(t, err, text)
		require.Regexp(t, want, err.Error())
	}
}

func TestFlagsSettleWhatIsAmbiguous(t *testing.T) {
	const text = "time;a\n01/02/03;1.234\n"
	for order, want := range map[string]string{"dmy": "2003-02-01", "mdy": "2003-01-02", "ymd": "2001-02-03"} {
		s := mustRead(t, text, ReadOptions{DateOrder: order, Decimal: "comma"}).Series[0]
		require.Equal(t, want, time.UnixMilli(s.Times[0]).UTC().Format(time.DateOnly))
		require.Equal(t, []float64{1234}, s.Values)
	}
	file := mustRead(t, "at,core,load\n60,0,5\n60,1,6\n", ReadOptions{TimeColumn: "at", SeriesColumns: []string{"core"}, Select: []string{"1/*"}})
	require.Equal(t, []Series{{Name: "1/load", Times: []int64{60_000}, Values: []float64{6}}}, file.Series)
}

func TestLocalTimesCrossDaylightSaving(t *testing.T) {
	oslo := zone(t, "Europe/Oslo")
	for _, start := range []time.Time{time.Date(2024, 10, 26, 22, 0, 0, 0, time.UTC), time.Date(2024, 3, 30, 22, 0, 0, 0, time.UTC)} {
		for _, step := range []time.Duration{10 * time.Minute, time.Hour} {
			want, rows := Series{Name: "value"}, []string{}
			for at := start; at.Sub(start) < 6*time.Hour; at = at.Add(step) {
				want.Times, want.Values = append(want.Times, at.UnixMilli()), append(want.Values, float64(len(rows)))
				rows = append(rows, fmt.Sprintf("%s,%d", at.In(oslo).Format(time.DateTime), len(rows)))
			}
			for range 2 {
				require.Equal(t, []Series{want}, mustRead(t, strings.Join(rows, "\n"), ReadOptions{Zone: oslo}).Series)
				slices.Reverse(rows)
			}
		}
	}
	_, err := Read(strings.NewReader("2024-03-31 02:30,1"), ReadOptions{Zone: oslo})
	require.ErrorContains(t, err, "--timezone")
	require.Equal(t, cleanSeries, mustRead(t, strings.Replace(clean, "time", "Time (UTC)", 1), ReadOptions{Zone: oslo}).Series)
}

func TestCountersBecomeRatesAndResetsGaps(t *testing.T) {
	file := mustRead(t, "time,\"sent{to=a}\"\n10,100\n20,150\n30,5\n50,45\n", ReadOptions{Counters: []string{"sent"}})
	require.Equal(t, []Series{{Name: "sent{to=a}", Times: []int64{20_000, 50_000}, Values: []float64{5, 2}}}, file.Series)
	require.Contains(t, file.Notes[0], "reset 1 time")
	_, err := Read(strings.NewReader(clean), ReadOptions{Counters: []string{"cpus"}})
	require.ErrorContains(t, err, `--counter "cpus" matches no series; the file has "cpu"`)
}

// endless gives the pieces that next makes, for ever or until one is empty.
type endless struct {
	next    func(b []byte, i int) []byte
	i, read int
	pending []byte
}

func (e *endless) Read(p []byte) (int, error) {
	for size := -1; len(e.pending) < len(p) && len(e.pending) > size; e.i++ {
		size, e.pending = len(e.pending), e.next(e.pending, e.i)
	}
	if len(e.pending) == 0 {
		return 0, io.EOF
	}
	n := copy(p, e.pending)
	e.pending, e.read = e.pending[:copy(e.pending, e.pending[n:])], e.read+n
	return n, nil
}

func TestLimitsStopAnEndlessFile(t *testing.T) {
	for start, piece := range map[string]string{
		"time,a\n": "%d", "time,series,value\n": "1709287200,s%d,1\n", clean + `1709287200,"`: "%d\n",
		`[{"target":"`: "%d", `[{}`: `,{"target":"%d","datapoints":[]}`, "<xport>": "%d",
	} {
		rest := &endless{next: func(b []byte, i int) []byte { return fmt.Appendf(b, piece, i) }}
		_, err := Read(io.MultiReader(strings.NewReader(start), rest), ReadOptions{})
		require.Regexp(t, "over the limit|quote is not closed", err)
		require.Less(t, rest.read, 3<<20)
	}
}

func TestWrittenHistoryReadsBackBitForBit(t *testing.T) {
	names := rapid.OneOf(rapid.StringN(1, 12, -1).Filter(func(s string) bool { return !strings.ContainsAny(s, "\x00\ufeff") }),
		rapid.SampledFrom([]string{"=1+1", "'=a", "'", "time", "404", "NaN", " a ", "a\r\nb", "2024-03-01", "a;1;2"}))
	rapid.Check(t, func(t *rapid.T) {
		var want []Series
		var text bytes.Buffer
		w := NewCSVWriter(&text)
		for _, name := range rapid.SliceOfNDistinct(names, 1, 4, rapid.ID).Draw(t, "names") {
			s := Series{Name: name}
			times := rapid.SliceOfNDistinct(rapid.Int64Range(0, 4e12), 1, 9, rapid.ID).Draw(t, "times")
			value := map[int64]float64{}
			for _, at := range times {
				value[at] = rapid.Float64().Draw(t, "value")
				require.NoError(t, w.Write(name, at, value[at]))
			}
			for _, at := range slices.Sorted(slices.Values(times)) {
				s.Times, s.Values = append(s.Times, at), append(s.Values, value[at])
			}
			want = append(want, s)
		}
		require.NoError(t, w.Flush())
		require.NotRegexp(t, `Z,"?[=+@\t-]`, text.String())
		file, err := Read(&text, ReadOptions{})
		require.NoError(t, err)
		require.Equal(t, fmt.Sprintf("%#v", want), fmt.Sprintf("%#v", file.Series))
	})
}

func FuzzRead(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	f.Add("<xport><start>1709287200</start><step>60</step><entry>a</entry><row><t>1709287200</t><v>1</v></row></xport>")
	f.Add("# hostname;interval;timestamp;INTR;CPU*\nh;1;1709287200;sum;1;2\n")
	oslo := zone(f, "Europe/Oslo")
	f.Fuzz(func(t *testing.T, text string) {
		file, _ := Read(strings.NewReader(text), ReadOptions{Zone: oslo})
		for _, s := range file.Series {
			require.NotEmpty(t, s.Times)
			require.Len(t, s.Values, len(s.Times))
			for i, value := range s.Values {
				require.False(t, math.IsNaN(value) || math.IsInf(value, 0))
				require.True(t, i == 0 || s.Times[i-1] < s.Times[i])
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for _, rows := range []int{1e6, 1e7} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			for b.Loop() {
				file, err := Read(&endless{next: func(text []byte, i int) []byte {
					if i >= rows {
						return text
					}
					return append(appendExact(append(appendTime(text, 1e12+int64(i)*1e4), ','), float64(i%9973)/8), '\n')
				}}, ReadOptions{})
				require.NoError(b, err)
				require.Len(b, file.Series[0].Times, rows)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}
