package datasets

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// output runs a program in dir, in the zone of Oslo.
func output(t *testing.T, dir, commandLine string) string {
	t.Helper()
	args := strings.Fields(commandLine)
	cmd := exec.Command(testenv.NeedProgram(t, args[0]), args[1:]...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, t.Output(), append(os.Environ(), "TZ=Europe/Oslo")
	out, err := cmd.Output()
	require.NoError(t, err)
	return string(out)
}

func TestReadsRealSysstat(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	output(t, dir, "/usr/lib/sysstat/sadc -S XALL 1 2 sa")
	output(t, dir, "/usr/lib/sysstat/sadc sa") // Marks a restart.
	output(t, dir, "/usr/lib/sysstat/sadc -S XALL 1 2 sa")
	binary, err := os.ReadFile(filepath.Join(dir, "sa"))
	require.NoError(t, err)
	_, err = Read(bytes.NewReader(binary), ReadOptions{})
	require.ErrorIs(t, err, ErrBinarySysstat)

	advised, _, _ := strings.Cut(SadfCommand("sa"), ">")
	file := mustRead(t, output(t, dir, advised), ReadOptions{})
	require.Equal(t, FormatSadf, file.Format)
	require.Equal(t, []string{"passed over 1 restart"}, file.Notes)
	byName := map[string]Series{}
	for _, s := range file.Series {
		byName[s.Name] = s
	}
	for _, name := range []string{"CPU[all]/%idle", "CPU[0]/%usr", "ldavg-1", "IFACE[lo]/rxkB/s", "retrans/s", "kbmemfree"} {
		require.Len(t, byName[name].Values, 2, name)
	}
	require.Contains(t, output(t, dir, "sadf -d sa -- -r"), fmt.Sprintf(" UTC;%.0f;", byName["kbmemfree"].Values[0]))
	for _, flag := range []string{"-U", "-T"} {
		other := mustRead(t, output(t, dir, "sadf -d "+flag+" sa -- -A -F MOUNT"), ReadOptions{Zone: zone(t, "Europe/Oslo")})
		require.Equal(t, file.Series, other.Series, flag)
	}
}

func TestReadsRealRRDtool(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	output(t, dir, "rrdtool create f.rrd --start 1700000040 --step 60 DS:a:GAUGE:120:U:U DS:b:GAUGE:120:U:U RRA:AVERAGE:0.5:1:100")
	output(t, dir, "rrdtool update f.rrd 1700000100:3.5:4 1700000160:5:U")
	want := []Series{{Name: "a", Times: []int64{1700000100000, 1700000160000}, Values: []float64{3.5, 5}}, {Name: "b", Times: []int64{1700000100000}, Values: []float64{4}}}
	const span, columns = " -s 1700000040 -e 1700000200", " --step 60 DEF:a=f.rrd:a:AVERAGE DEF:b=f.rrd:b:AVERAGE XPORT:a:a XPORT:b:b"
	commands := []string{"fetch f.rrd AVERAGE" + span}
	for _, flags := range []string{"", "--json", "--showtime", "--json --showtime", "--enumds"} {
		commands = append(commands, "xport "+flags+span+columns)
	}
	for _, command := range commands {
		require.Equal(t, File{Format: formatRRD, Series: want}, mustRead(t, output(t, dir, "rrdtool "+command), ReadOptions{}), command)
	}
}

func TestReadsRealPrometheus(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const metrics = "sent_total{to=\"a\"} 0 1700000000\nsent_total{to=\"a\"} 90 1700000060\nsent_total{to=\"a\"} 330 1700000120\n# EOF\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "metrics"), []byte(metrics), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), nil, 0o600))
	output(t, dir, "promtool tsdb create-blocks-from openmetrics metrics data")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	server := exec.Command(testenv.NeedProgram(t, "prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data",
		"--web.listen-address="+free.Addr().String())
	server.Dir = dir
	require.NoError(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })

	var body []byte
	testenv.Eventually(t, "an answer from Prometheus", func() bool {
		reply, err := http.Get("http://" + free.Addr().String() + "/api/v1/query_range?query=sent_total&start=1700000000&end=1700000120&step=60")
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		body, err = io.ReadAll(reply.Body)
		return err == nil && reply.StatusCode == http.StatusOK
	})
	want := File{Format: formatPrometheus, Series: []Series{{Name: `sent_total{to="a"}`, Times: []int64{1700000060000, 1700000120000}, Values: []float64{1.5, 4}}}}
	require.Equal(t, want, mustRead(t, string(body), ReadOptions{Counters: []string{"sent_total"}}))
}
