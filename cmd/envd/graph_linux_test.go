package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image/png"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/query"
	"homeostat/internal/testutil/testenv"
)

// inSite runs a program in the site's folder and on its state, in UTC.
func inSite(s *site, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.files, append(os.Environ(), "TZ=UTC", "HOMEOSTAT_STATE_DIR="+s.state)
	return cmd
}

func outputIn(s *site, program string, args ...string) string {
	s.t.Helper()
	out, err := inSite(s, program, args...).CombinedOutput()
	require.NoError(s.t, err, string(out))
	return string(out)
}

// siteWithALull has 15 days in which cpu is 60, but 5 from 04:00 to 06:00, and loadavg is 2.
func siteWithALull(t *testing.T) *site {
	s := newSite(t, "")
	var rows strings.Builder
	rows.WriteString("time,cpu,loadavg\n")
	now := time.Now().UTC()
	for at := now.AddDate(0, 0, -15).Truncate(time.Hour); at.Before(now); at = at.Add(5 * time.Minute) {
		cpu := 60
		if at.Hour()/2 == 2 {
			cpu = 5
		}
		fmt.Fprintf(&rows, "%s,%d,2\n", at.Format(time.RFC3339), cpu)
	}
	s.write("history.csv", rows.String())
	outputIn(s, s.bin, "import", "history.csv")
	return s
}

func requirePNG(t *testing.T, path string) {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	_, err = png.DecodeConfig(file)
	require.NoError(t, err)
}

func TestGraphDrawsWithTheDaemonDownAndUp(t *testing.T) {
	t.Parallel()
	s := siteWithALull(t)
	listed := strings.Fields(outputIn(s, s.bin, "graph"))
	require.Equal(t, []string{"graphs/cpu-distribution.png", "graphs/cpu-heatmap.png", "graphs/cpu-history.png", "graphs/cpu-week.png", "graphs/overview.png"}, listed)
	for _, path := range listed {
		requirePNG(t, filepath.Join(s.files, path))
	}
	outputIn(s, s.bin, "replay", "history.csv", "--plot", "replay.png")
	requirePNG(t, s.files+"/replay.png")

	s.start()
	require.Equal(t, "live/cpu-week.svg\n", outputIn(s, s.bin, "graph", "CPU", "--kind", "week", "--format", "svg", "--out", "live"))
	svg, err := os.ReadFile(s.files + "/live/cpu-week.svg")
	require.NoError(t, err)
	require.Contains(t, string(svg), "learned from 2 weeks")
}

func TestRootDrawsIntoItsOwnFolderFromAnotherUsersHistory(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	s := siteWithALull(t)
	const nobody = 65534
	require.NoError(t, os.Chmod(filepath.Dir(s.state), 0o755))
	require.NoError(t, filepath.WalkDir(s.state, func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) }))
	require.NoError(t, os.Chmod(s.files, 0o700))
	outputIn(s, s.bin, "graph", "cpu", "--kind", "week", "--out", ".")
	requirePNG(t, s.files+"/cpu-week.png")

	private := t.TempDir()
	for link, target := range map[string]string{"graphs": private, "replay.png": private + "/file"} {
		require.NoError(t, os.Symlink(target, filepath.Join(s.files, link)))
		require.NoError(t, os.Lchown(filepath.Join(s.files, link), nobody, nobody))
	}
	text, err := inSite(s, s.bin, "graph", "cpu", "--format", "dat", "--out", "graphs/new").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(text), "someone else's folder")
	outputIn(s, s.bin, "replay", "history.csv", "--plot", "replay.png")
	written, err := os.ReadDir(private)
	require.NoError(t, err)
	require.Empty(t, written, "another user's links must not lead root's files elsewhere")
}

func TestGnuplotReadsTheColumns(t *testing.T) {
	t.Parallel()
	gnuplot := testenv.NeedProgram(t, "gnuplot")
	s := siteWithALull(t)
	outputIn(s, s.bin, "graph", "loadavg", "cpu", "--format", "dat", "--out", ".")
	s.write("check.gp", `
stats 'cfenv-average.dat' using 1:3 nooutput
print sprintf('%d %d %.0f %.0f', STATS_records, STATS_max_x, STATS_min_y, STATS_max_y)
stats 'cfenv-now.dat' using 2 nooutput
print sprintf('%.0f', STATS_mean)
stats 'cpu.q.dat' every ::48::71 using 2 nooutput
print sprintf('%.0f', STATS_max)
stats 'cpu.distr.dat' using 2 nooutput
print sprintf('%.0f', STATS_sum)
set terminal dumb
set output 'plot.txt'
plot 'cpu.E-sigma.dat' with yerrorbars, 'cfenv-stddev.dat' using 1:3
`)
	require.Equal(t, "2016 2015 5 60\n2\n5\n100\n", outputIn(s, gnuplot, "check.gp"))
}

func TestQuietFindsTheLullAndEnvagentTakesItsClasses(t *testing.T) {
	t.Parallel()
	s, agent := siteWithALull(t), testenv.Binary(t, "envagent")
	var report query.Quiet
	require.NoError(t, json.Unmarshal([]byte(outputIn(s, s.bin, "quiet", "--for", "50m", "--json")), &report))
	require.Len(t, report.Windows, 5)
	days := map[time.Weekday]bool{}
	for _, w := range report.Windows {
		days[w.From.Weekday()] = true
		require.Equal(t, []int{2, 2}, []int{w.From.Hour() / 2, w.To.Hour() / 2}, w.From)
		require.WithinRange(t, w.From, time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 8))
		require.InDelta(t, 5, w.Expected["cpu"], 2)
	}
	require.Len(t, days, 5)

	best := report.Windows[0]
	const ran, skipped = 0, 75
	for at, status := range map[time.Time]int{
		best.From.Add(-4 * time.Minute): skipped, best.From.Add(time.Minute): ran, best.To.Add(-4 * time.Minute): ran,
		best.To.Add(time.Minute): skipped, best.From.Add(24*time.Hour + time.Minute): skipped, best.From.Add(7*24*time.Hour + time.Minute): ran,
	} {
		when := inSite(s, agent, "when", best.Classes, "--", "true")
		when.Env = append(when.Env, "TZ="+zoneWhereItIs(t, at))
		printed, _ := when.CombinedOutput()
		require.Equal(t, status, when.ProcessState.ExitCode(), "%s at %s: %s", best.Classes, at, printed)
	}
}

// zoneWhereItIs writes a time zone file, version 1, whose wall clock now shows a given time in UTC.
func zoneWhereItIs(t *testing.T, wall time.Time) (path string) {
	data := append([]byte("TZif"), make([]byte, 32)...)
	const kindsOfTime, nameBytes = 1, 2
	for _, field := range []int32{kindsOfTime, nameBytes, int32(time.Until(wall).Seconds())} {
		data = binary.BigEndian.AppendUint32(data, uint32(field))
	}
	path = filepath.Join(t.TempDir(), "zone")
	require.NoError(t, os.WriteFile(path, append(data, "\x00\x00X\x00"...), 0o600))
	return path
}
