package sensors

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
	"homeostat/internal/units"
)

func TestCommandsAndFilesGiveNumbersOrSayWhyNot(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/windows", "\xff\xfe4\x002\x00\r\x00\n\x00")
	write(t, dir+"/report", "done: 3\r\nqueued: 17\r\n")
	write(t, dir+"/huge", strings.Repeat("1", 1<<17))
	require.NoError(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	got := newFixture(t,
		Measure{Name: "plain", Command: "echo 12.5"},
		Measure{Name: "windows", File: dir + "/windows"},
		Measure{Name: "picked", File: dir + "/report", Match: `^queued: (\S+)$`},
		Measure{Name: "failing", Command: `echo 5; printf 'no \033[2Jqueue\n' >&2; exit 3`},
		Measure{Name: "silent", Command: "true"},
		Measure{Name: "endless", Command: "yes"},
		Measure{Name: "missing", File: dir + "/missing"},
		Measure{Name: "wordy", File: dir + "/report"},
		Measure{Name: "huge", File: dir + "/huge"},
		Measure{Name: "pipe", File: dir + "/pipe"},
	).sample()
	got.is("plain", 12.5)
	got.is("windows", 42)
	got.is("picked", 17)
	for name, want := range map[string]string{
		"failing": `exit status 3: no \x1b[2Jqueue`, "silent": "found nothing", "endless": "more than 64 KiB", "missing": "no such file",
		"wordy": "pick it out with match", "huge": "larger than 64 KiB", "pipe": "not an ordinary file",
	} {
		got.unknown(name)
		require.Contains(t, got.health("measure "+name).Problem+": "+got.health("measure "+name).Detail, want)
	}
}

func TestCounterKeepsItsBaselineUntilItsDefinitionChanges(t *testing.T) {
	sent := Measure{Name: "sent", File: t.TempDir() + "/sent", Counter: true, Unit: "bytes", MinChange: new(3.0)}
	f := newFixture(t, sent)
	write(t, sent.File, "100")
	f.sample().unknown("sent")
	sent.MinChange = new(3.0)
	require.NoError(t, f.host.Reconfigure(f.settings(sent)))
	write(t, sent.File, "130")
	reading, _ := f.sample().find("sent")
	require.Equal(t, []any{30.0, units.BytesPerSecond, 3.0}, []any{reading.Value, reading.Unit, reading.MinChange})
	sent.File += "2"
	write(t, sent.File, "9000")
	require.NoError(t, f.host.Reconfigure(f.settings(sent)))
	f.sample().unknown("sent")
}

func TestCommandSlowerThanTheSampleStillGivesReadings(t *testing.T) {
	host := newHost(t, Settings{Off: []string{"[^s]*"}, Measures: []Measure{{Name: "slow", Command: "sleep 0.2; echo 9", Timeout: "5m"}}})
	readings := 0
	testenv.Eventually(t, "two readings", func() bool {
		got := sample(t, host, 20*time.Millisecond)
		require.Empty(t, got.health("measure slow").Problem)
		if slow, _ := got.find("slow"); slow.Known {
			got.is("slow", 9)
			readings++
		}
		return readings == 2
	})
}

func TestNothingThatACommandStartedOutlivesIt(t *testing.T) {
	for name, test := range map[string]struct {
		rest, timeout string
		end           func(*Host)
	}{
		"timeout": {"wait", "1s", func(host *Host) {
			testenv.Eventually(t, "the timeout", func() bool {
				return strings.Contains(sample(t, host, time.Millisecond).health("measure job").Problem, "ended at its timeout")
			})
		}},
		"exit":   {"echo 1", "5m", func(*Host) {}},
		"close":  {"wait", "5m", func(host *Host) { require.NoError(t, host.Close()) }},
		"reload": {"wait", "5m", func(host *Host) { require.NoError(t, host.Reconfigure(Settings{})) }},
	} {
		t.Run(name, func(t *testing.T) {
			// The pipe reads as ended only when the grandchild that holds it has gone.
			pipe := filepath.Join(t.TempDir(), "pipe")
			require.NoError(t, syscall.Mkfifo(pipe, 0o600))
			host := newHost(t, Settings{Measures: []Measure{{Name: "job", Command: "exec 3>" + pipe + "; sleep 3600 & " + test.rest, Timeout: test.timeout}}})
			sample(t, host, time.Millisecond)
			held, err := os.Open(pipe)
			require.NoError(t, err)
			defer held.Close()
			if name == "timeout" {
				require.NoError(t, os.Remove(pipe)) // so that later runs do not hold it
			}
			test.end(host)
			_, err = held.Read(make([]byte, 1))
			require.ErrorContains(t, err, "EOF")
		})
	}
}

func TestLogsAreFollowedThroughRotation(t *testing.T) {
	log := t.TempDir() + "/app.log"
	write(t, log, "error from before\n")
	f := newFixture(t, Measure{Name: "growth", Log: log}, Measure{Name: "errors", Log: log, Match: "^error.*[a-z]$"})
	f.sample().unknown("errors")
	pending := 0
	add := func(path, text string) {
		file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		require.NoError(t, err)
		_, err = file.WriteString(text)
		require.NoError(t, err)
		require.NoError(t, file.Close())
		pending += len(text)
	}
	expect := func(lines float64) {
		t.Helper()
		got := f.sample()
		got.is("growth", float64(pending))
		got.is("errors", lines)
		pending = 0
	}
	add(log, "error a\r\nfine\nerr")
	expect(1)
	add(log, "or finished\n")
	expect(1)

	add(log, "error before the rename\n")
	require.NoError(t, os.Rename(log, log+".1"))
	expect(1)
	add(log, "error in the new file\n")
	expect(1)
	add(log+".1", "error from a writer that has not reopened\n")
	expect(1)

	require.NoError(t, os.Truncate(log, 0))
	add(log, "error b\n")
	expect(1)
	require.NoError(t, os.Truncate(log, 0))
	add(log, "error c\nerror past the old size\n")
	expect(2)
	add(log, strings.Repeat("errorxyz", 40000)+"\n")
	expect(1)

	require.NoError(t, os.Truncate(log, 1<<30))
	got := f.sample()
	got.unknown("errors")
	require.Contains(t, got.health("measure errors").Detail, "too much to search")
	f.sample().unknown("errors")
	add(log, "error d\n")
	expect(1)

	require.NoError(t, os.Remove(log))
	require.Contains(t, f.sample().health("measure growth").Detail, "no such file")
}

func TestMatchPassesOverSpacesAtTheEndOfALine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "status")
	write(t, path, "depth: 42 \r\n")
	f := newFixture(t, Measure{Name: "depth", File: path, Match: `^depth: (\d+)$`}, Measure{Name: "done", Log: path, Match: "done$"})
	f.sample().is("depth", 42)
	write(t, path, "depth: 42 \r\ndone \t\r\ndone\nundone yet\n")
	f.sample().is("done", 2)
}

func TestLogKeepsItsLatestMatchingLines(t *testing.T) {
	path := t.TempDir() + "/log"
	write(t, path, "error 0\n")
	f := newFixture(t, Measure{Name: "errors", Log: path, Match: "error"})
	require.Empty(t, f.sample().details("errors"))
	text := "error 0\n"
	for n := range 20 {
		text += fmt.Sprintf("error %d\r\nfine\n", n+1)
	}
	write(t, path, text)
	require.Equal(t, "error 13\nerror 14\nerror 15\nerror 16\nerror 17\nerror 18\nerror 19\nerror 20", f.sample().details("errors"))
	require.Empty(t, f.sample().details("errors"))
}
