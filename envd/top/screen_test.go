package top

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/rivo/uniseg"
	"github.com/stretchr/testify/require"

	"homeostat/envd/lookback"
	"homeostat/internal/series"
)

func TestNamesStayTextAndKeepTheirColumns(t *testing.T) {
	v := &View{past: lookback.Folder(t.TempDir()), now: time.Now, pane: processesPane}
	for _, name := range []string{"\x1b]0;title\a\x1b[2J", "数据库服务器进程的很长的名字", "a\nb", "\xff", strings.Repeat("long", 40)} {
		v.Moment.Processes = append(v.Moment.Processes, lookback.Process{Process: series.Process{Command: name, User: name, Service: name}})
	}
	for _, l := range v.processes(true).lines(80, 0, 9) {
		require.NotRegexp(t, `[\x00-\x1f]`, l.text)
		require.Equal(t, 80, uniseg.StringWidth(l.text), l.text)
	}
	for size := range 30 {
		for v.pane = range helpPane {
			require.LessOrEqual(t, len(v.body(t.Context(), 3*size, size)), max(size, 4))
		}
	}
}

func TestProcessesFitEightyColumnsAndCanBeSorted(t *testing.T) {
	busy := series.Usage{CPU: 300, Memory: 1 << 30, IO: 1 << 20}
	v := &View{Moment: lookback.Moment{Processes: []lookback.Process{
		{Process: series.Process{Command: "miner", Usage: series.Usage{CPU: 90}}, Excess: 4},
		{Process: series.Process{Command: "postgres", User: "postgres", Service: "postgresql", Count: 12, PID: 1937, Usage: busy}, Usual: &busy},
	}}}
	lines := v.processes(true).lines(80, 0, 2)
	require.Equal(t, []tone{odd, plain}, []tone{lines[1].tone, lines[2].tone})
	require.Regexp(t, `^postgres +postgres postgresql 12 .* 1937$`, lines[2].text)
	v.order = byCPU
	require.Equal(t, "postgres", v.processes(false).rows[0].cells[0])
}

func TestAGraphShowsGapsAndKeepsNoiseSmall(t *testing.T) {
	chart := lookback.Chart{Step: time.Second, Bands: []lookback.Band{{Expected: 10, Below: 9, Above: 20}}}
	draw := func(values ...float64) string {
		chart.Points = nil
		for i, value := range values {
			if !math.IsNaN(value) {
				chart.Points = append(chart.Points, lookback.Point{Time: time.Unix(int64(i), 0), Mean: value})
			}
		}
		return graph(chart, time.Unix(3, 0), 4)
	}
	require.Equal(t, "▂▂ ▂", draw(9, 11, math.NaN(), 10))
	require.Equal(t, "▁▁▅█", draw(9, 11, 400, 700))
	require.Len(t, []rune(draw(-math.MaxFloat64, math.MaxFloat64, 0, 0)), 4)
}
