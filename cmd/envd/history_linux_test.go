package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/datasets"
	"homeostat/envd/query"
	"homeostat/internal/testutil/testenv"
)

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.bin, append(args, "--state-dir", s.state, "--config", s.files+"/envd.toml")...)
	cmd.Dir, cmd.Stderr = s.files, s.t.Output()
	return cmd
}

func (s *site) output(args ...string) string {
	out, err := s.command(args...).Output()
	require.NoError(s.t, err)
	return string(out)
}

// writeDialHistory makes past.csv, with a sample each minute until an hour ago.
func (s *site) writeDialHistory(count int) {
	var text strings.Builder
	text.WriteString("time,dial\n")
	for i, end := count, time.Now().Unix()-3600; i > 0; i-- {
		fmt.Fprintf(&text, "%d,%d\n", end-int64(i)*60, 9+i%3)
	}
	s.write("past.csv", text.String())
}

func TestRunningDaemonTakesAnImportAndIsNotHeldUpByAStalledExport(t *testing.T) {
	t.Parallel()
	const count = 6000
	s := newSite(t, "")
	s.state = filepath.Join(s.state, strings.Repeat("long", 40))
	s.writeDialHistory(count)
	s.start()
	info, err := os.Stat(s.state + "/envd/socket")
	require.NoError(t, err)
	require.Equal(t, fs.ModeSocket|0o600, info.Mode())

	require.Contains(t, s.output("import", "past.csv"), "Imported 6000 samples. The daemon is relearning")
	s.await("the imported samples", func(status query.Status) bool { return dialSamples(status) > count })
	require.Contains(t, s.output("import", "past.csv"), "nothing was changed")
	s.write("dial", "500")
	s.awaitClass("dial_high_anomalous")
	require.Contains(t, s.output("backtest", "--from", "30m", "dial_high_anomalous"), "It would have held 1 time")

	export := s.command("export")
	unread, err := export.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, export.Start())
	defer func() { _, _ = unread.Close(), export.Wait() }()
	_, err = unread.Read(make([]byte, 1))
	require.NoError(t, err)
	before := dialSamples(s.status())
	s.await("more samples", func(status query.Status) bool { return dialSamples(status) > before+3 })

	s.output("forget", "--from", "30d", "--to", "30m", "dial")
	s.await("the forgetting", func(status query.Status) bool { return dialSamples(status) < count })
	require.NoError(t, s.end(syscall.SIGTERM))
	require.NoFileExists(t, s.state+"/envd/socket")
	require.Equal(t, count+1, strings.Count(s.output("export", "--to", "30m"), "\n"))
}

func TestRootsCommandsLeaveNoFilesOfItsOwn(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	const owner = 54321
	s := newSite(t, "")
	s.writeDialHistory(10)
	require.NoError(t, os.Chmod(s.files+"/past.csv", 0o600))
	require.NoError(t, os.Chmod(filepath.Dir(s.state), 0o755))
	require.NoError(t, os.Chown(s.state, owner, owner))
	require.Contains(t, s.output("import", "past.csv"), "Imported 10 samples")
	s.output("forget", "--from", "2h", "--to", "now")
	require.Contains(t, s.output("backtest", "dial_learning"), "held 1 time")
	require.NoError(t, filepath.Walk(s.state, func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		require.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid, path)
		return nil
	}))
}

func TestRealSysstatAgreesWithTheSensors(t *testing.T) {
	t.Parallel()
	sar, sadf := testenv.NeedProgram(t, "sar"), testenv.NeedProgram(t, "sadf")
	s := newSite(t, "")
	require.NoError(t, exec.Command(sar, "-o", s.files+"/sa", "1", "1").Run())
	refusal := s.command("import", "sa")
	refusal.Stderr = nil
	said, err := refusal.CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(said), "sadf -d sa -- -A -F MOUNT")
	binary, err := os.Open(s.files + "/sa")
	require.NoError(t, err)
	defer binary.Close()
	refusal = s.command("import", "-")
	refusal.Stdin, refusal.Stderr = binary, nil
	said, _ = refusal.CombinedOutput()
	require.Contains(t, string(said), "standard input: this is a binary sysstat file; convert it with: sadf -d FILE ")

	text, err := exec.Command(sadf, "-d", s.files+"/sa", "--", "-A", "-F", "MOUNT").Output()
	require.NoError(t, err)
	s.write("sa.csv", string(text))
	var report query.ImportReport
	require.NoError(t, json.Unmarshal([]byte(s.output("import", "--json", "sa.csv")), &report))
	require.True(t, slices.ContainsFunc(report.Left, func(l query.Left) bool { return l.Series == "plist-sz" }))
	file, err := datasets.Read(strings.NewReader(s.output("export")), datasets.ReadOptions{})
	require.NoError(t, err)
	imported := map[string]float64{}
	for _, series := range file.Series {
		imported[series.Name] = series.Values[0]
	}
	for _, name := range []string{"cpu", "iowait", "loadavg", "mem_used", "mem_free"} {
		require.Contains(t, imported, name)
	}
	s.start()
	for _, o := range s.status().Observables {
		if value, ok := imported[o.Name]; ok && (o.Name == "diskfree" || o.Name == "inodesfree") {
			require.InDelta(t, *o.Value, value, 2, o.Name)
		}
	}
}
