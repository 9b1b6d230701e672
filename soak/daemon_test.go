//go:build soak && linux

package soak

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/query"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

// daemon is the built envd with all its sensors. It also watches two numbers in files: dial, and
// gauge, which has a limit of 100. Its alerts go to a webhook.
type daemon struct {
	t                 *testing.T
	bin, files, state string
	interval          string
	process           *exec.Cmd
	hook              *webhook
}

func newDaemon(t *testing.T, state string) *daemon {
	d := &daemon{t: t, bin: testenv.Binary(t, "envd"), files: t.TempDir(), state: state, interval: "100ms", hook: &webhook{}}
	server := httptest.NewServer(d.hook)
	t.Cleanup(server.Close)
	settings := fmt.Sprintf("[webhook]\nurl = %q\n[observable.gauge]\nlimit_above = 100\n", server.URL)
	for _, name := range []string{"dial", "gauge"} {
		d.set(name, 10)
		settings += fmt.Sprintf("[[measure]]\nname = %q\nunit = 'count'\nfile = %q\n", name, d.file(name))
	}
	d.set("envd.toml", settings)
	return d
}

func (d *daemon) file(name string) string { return filepath.Join(d.files, name) }

func (d *daemon) set(name string, content any) {
	require.NoError(d.t, os.WriteFile(d.file("new"), fmt.Append(nil, content), 0o644))
	require.NoError(d.t, os.Rename(d.file("new"), d.file(name)))
}

func (d *daemon) command(args ...string) *exec.Cmd {
	if args[0] != "silence" && args[0] != "link" {
		args = append(args, "--config", d.file("envd.toml"))
	}
	return exec.Command(d.bin, append(args, "--state-dir", d.state)...)
}

// run returns a command's output. Its warnings go into the log.
func (d *daemon) run(args ...string) string {
	cmd, log := d.command(args...), d.openLog()
	defer log.Close()
	cmd.Stderr = log
	out, err := cmd.Output()
	require.NoError(d.t, err, "envd %v\n%s", args, d.log())
	return string(out)
}

func (d *daemon) openLog() *os.File {
	log, err := os.OpenFile(d.file("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(d.t, err)
	return log
}

// log is what has been written since the latest launch.
func (d *daemon) log() string {
	text, _ := os.ReadFile(d.file("log"))
	return string(text)
}

func (d *daemon) launch() {
	d.set("log", "")
	process, log := d.command("run", "--interval", d.interval), d.openLog()
	defer log.Close()
	process.Stderr = log
	require.NoError(d.t, process.Start())
	d.t.Cleanup(func() { _, _ = process.Process.Kill(), process.Wait() })
	d.process = process
}

// start launches the daemon, and waits until it has caught up with history.
func (d *daemon) start() {
	d.launch()
	d.awaitSample()
}

func (d *daemon) awaitSample() {
	asked := time.Now()
	d.await("a sample", func(s query.Status) bool { return s.Time.After(asked) && !hasNotice(s, "model") })
}

func (d *daemon) stop() {
	require.NoError(d.t, d.process.Process.Signal(syscall.SIGTERM))
	require.NoError(d.t, d.process.Wait(), d.log())
}

// kill fails the test if the daemon had already failed by itself.
func (d *daemon) kill() {
	require.NoError(d.t, d.process.Process.Kill())
	_ = d.process.Wait()
	require.LessOrEqual(d.t, d.process.ProcessState.ExitCode(), 0, d.log())
}

func (d *daemon) status() query.Status {
	status, err := query.ReadStatus(statedir.Under(d.state), time.Now())
	require.NoError(d.t, err)
	return status
}

func (d *daemon) await(what string, holds func(query.Status) bool) {
	d.t.Helper()
	for begun := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		status, err := query.ReadStatus(statedir.Under(d.state), time.Now())
		if err == nil && holds(status) {
			return
		}
		if time.Since(begun) > 30*time.Second {
			d.t.Fatalf("gave up waiting for %s (%v); the log has:\n%s", what, err, d.log())
		}
	}
}

func (d *daemon) awaitClass(class string) {
	d.await(class, func(s query.Status) bool { return slices.Contains(s.Classes, class) })
}

// history returns the rows that envd export writes.
func (d *daemon) history(names ...string) map[string]bool {
	rows := map[string]bool{}
	for _, row := range strings.Fields(d.run(append([]string{"export"}, names...)...))[1:] {
		rows[row] = true
	}
	return rows
}

// storedTimes returns the times of an observable's samples in history, in Unix milliseconds.
func (d *daemon) storedTimes(name string) map[int64]bool {
	times := map[int64]bool{}
	for row := range d.history(name) {
		times[timeOf(d.t, row).UnixMilli()] = true
	}
	return times
}

func timeOf(t *testing.T, row string) time.Time {
	stamp, _, _ := strings.Cut(row, ",")
	at, err := time.Parse(time.RFC3339, stamp)
	require.NoError(t, err)
	return at
}

func hasNotice(s query.Status, source string) bool {
	return slices.ContainsFunc(s.Notices, func(n feed.Diagnostic) bool { return n.Source == source })
}

func observable(s query.Status, name string) feed.Observable {
	if i := slices.IndexFunc(s.Observables, func(o feed.Observable) bool { return o.Name == name }); i >= 0 {
		return s.Observables[i]
	}
	return feed.Observable{}
}

// webhook keeps the alerts that it accepts.
type webhook struct {
	mutex    sync.Mutex
	refusing bool
	bodies   [][]byte
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err != nil || h.refusing {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	h.bodies = append(h.bodies, body)
}

// reset forgets what was accepted, and says how to answer from now on.
func (h *webhook) reset(refusing bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.refusing, h.bodies = refusing, nil
}

// aboutGauge returns the alerts that name that observable.
func (h *webhook) aboutGauge() [][]byte {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(h.bodies), func(body []byte) bool { return !bytes.Contains(body, []byte("gauge")) })
}
