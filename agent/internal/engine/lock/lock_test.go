package lock

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// TestMain lets this binary play another agent, since the locks of one process never conflict.
func TestMain(m *testing.M) {
	if role := os.Getenv("LOCK_TEST_ROLE"); role != "" {
		if err := play(role, statedir.Under(os.Args[1])); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

const racedRules = 300

func play(role string, dirs statedir.Dirs) error {
	table, err := Open(dirs, Options{Now: time.Now, Warn: func(message string) { fmt.Println(message) }})
	if err != nil {
		return err
	}
	defer table.Close()
	if role == "deaf" {
		signal.Ignore(syscall.SIGTERM)
	}
	if role != "racer" {
		if _, err := table.Acquire(context.Background(), "slow", Limits{}); err != nil {
			return err
		}
	}
	fmt.Println("ready")
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil || role != "racer" {
		return err
	}
	for i := range racedRules {
		l, err := table.Acquire(context.Background(), strconv.Itoa(i), Limits{IfElapsed: time.Hour, ExpireAfter: time.Hour})
		if err != nil {
			return err
		}
		if l.Refused == "" {
			fmt.Println(i)
		}
		if err := l.Release(); err != nil {
			return err
		}
	}
	return nil
}

type world struct {
	*testing.T
	root     string
	now      time.Time
	warnings []string
}

func newWorld(t *testing.T) *world { return &world{T: t, root: t.TempDir(), now: time.Now()} }

func (w *world) path() string { return filepath.Join(statedir.Under(w.root).Agent, "locks") }

func (w *world) open(dry bool) (*Table, error) {
	return Open(statedir.Under(w.root), Options{
		DryRun: dry, Now: func() time.Time { return w.now }, Warn: func(m string) { w.warnings = append(w.warnings, m) },
	})
}

// run is a whole run of one rule, and returns why it was skipped.
func (w *world) run(dry bool, name string, limits Limits) string {
	w.Helper()
	table, err := w.open(dry)
	require.NoError(w, err)
	defer table.Close()
	if name == "slow" {
		table.grace = 500 * time.Millisecond
	}
	l, err := table.Acquire(w.Context(), name, limits)
	require.NoError(w, err)
	require.NoError(w, l.Release())
	return l.Refused
}

// other starts another agent, which goes on when its input is closed.
func (w *world) other(role string) (*exec.Cmd, io.Closer, *bufio.Scanner) {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), os.Args[0], w.root)
	cmd.Env = append(os.Environ(), "LOCK_TEST_ROLE="+role)
	input, err := cmd.StdinPipe()
	require.NoError(w, err)
	output, err := cmd.StdoutPipe()
	require.NoError(w, err)
	require.NoError(w, cmd.Start())
	w.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(output)
	lines.Scan()
	require.Equal(w, "ready", lines.Text())
	return cmd, input, lines
}

var (
	hourly  = Limits{IfElapsed: time.Hour, ExpireAfter: time.Hour}
	expired = Limits{ExpireAfter: time.Nanosecond}
)

func TestIfElapsed(t *testing.T) {
	w := newWorld(t)
	assert.Empty(t, w.run(false, "a", hourly))
	w.now = w.now.Add(59 * time.Minute)
	assert.Equal(t, "ran 59m ago, and IfElapsed is 1h", w.run(false, "a", hourly))
	assert.Empty(t, w.run(false, "b", hourly), "each rule has its own lock")
	w.now = w.now.Add(time.Minute)
	assert.Empty(t, w.run(false, "a", hourly), "being skipped does not restart the time")
	assert.Empty(t, w.run(false, "a", Limits{}))
	w.now = w.now.AddDate(-1, 0, 0)
	assert.Empty(t, w.run(false, "a", hourly), "a clock that is set back blocks nothing")
	assert.Empty(t, w.warnings)
}

func TestAbandonedRuleMayRunAgainButNotWithinItself(t *testing.T) {
	w := newWorld(t)
	table, err := w.open(false)
	require.NoError(t, err)
	outer, err := table.Acquire(t.Context(), "a", hourly)
	require.NoError(t, err)
	inner, err := table.Acquire(t.Context(), "a", expired)
	require.NoError(t, err)
	assert.Contains(t, inner.Refused, "already running")
	require.NoError(t, outer.Abandon())
	require.NoError(t, table.Close())
	assert.Empty(t, w.run(false, "a", hourly))
}

func TestDryRunWritesAndSignalsNothing(t *testing.T) {
	w := newWorld(t)
	assert.Empty(t, w.run(true, "a", hourly))
	assert.NoDirExists(t, filepath.Dir(w.path()))
	w.run(false, "a", hourly)
	holder, input, _ := w.other("holder")
	before, err := os.ReadFile(w.path())
	require.NoError(t, err)
	assert.Contains(t, w.run(true, "a", hourly), "IfElapsed")
	assert.Empty(t, w.run(true, "b", hourly))
	assert.Contains(t, w.run(true, "slow", hourly), "another agent")
	assert.Empty(t, w.run(true, "slow", expired))
	after, err := os.ReadFile(w.path())
	require.NoError(t, err)
	assert.Equal(t, before, after)
	require.NoError(t, input.Close())
	assert.NoError(t, holder.Wait())
}

func TestExpiredHolderIsEnded(t *testing.T) {
	for role, fate := range map[string]string{"holder": "signal: terminated", "deaf": "signal: killed"} {
		w := newWorld(t)
		holder, _, _ := w.other(role)
		pid := strconv.Itoa(holder.Process.Pid)
		assert.Contains(t, w.run(false, "slow", hourly), "process "+pid)
		assert.Contains(t, w.run(false, "slow", Limits{}), "process "+pid, "zero never expires")
		assert.Empty(t, w.run(false, "next", expired), "other rules flow past")
		w.now = w.now.Add(24 * time.Hour)
		assert.Contains(t, w.run(false, "slow", hourly), "process "+pid, "setting the clock expires nothing")
		assert.Empty(t, w.run(false, "slow", expired))
		assert.EqualError(t, holder.Wait(), fate)
		assert.Contains(t, strings.Join(w.warnings, "\n"), "ended process "+pid)
	}
}

// After a reboot, the number in a record may belong to any process.
func TestStaleLockSparesABystander(t *testing.T) {
	w := newWorld(t)
	bystander, input, _ := (&world{T: t, root: t.TempDir()}).other("holder")
	plant := func() {
		table, err := w.open(false)
		require.NoError(t, err)
		table.write(record{key: keyOf("slow"), holder: uint32(bystander.Process.Pid), started: 1, finished: w.now.UnixNano(), keepDays: 32})
		require.NoError(t, table.Close())
	}
	plant()
	assert.Empty(t, w.run(false, "slow", expired))

	// Nor does the old record count against a holder that has not yet written its own.
	w.other("holder")
	plant()
	assert.Contains(t, w.run(false, "slow", expired), "another agent")
	require.NoError(t, input.Close())
	assert.NoError(t, bystander.Wait())
}

func TestKilledHolderLeavesNoLock(t *testing.T) {
	w := newWorld(t)
	holder, _, _ := w.other("holder")
	require.NoError(t, holder.Process.Kill())
	require.Error(t, holder.Wait())
	assert.Empty(t, w.run(false, "slow", hourly))
}

func TestAgentsAtOnceRunEachRuleOnce(t *testing.T) {
	w := newWorld(t)
	var inputs []io.Closer
	var outputs []*bufio.Scanner
	for range 4 {
		_, input, output := w.other("racer")
		inputs, outputs = append(inputs, input), append(outputs, output)
	}
	for _, input := range inputs {
		require.NoError(t, input.Close())
	}
	var ran, want []string
	for _, output := range outputs {
		for output.Scan() {
			ran = append(ran, output.Text())
		}
	}
	for i := range racedRules {
		want = append(want, strconv.Itoa(i))
	}
	assert.ElementsMatch(t, want, ran)
}

func TestDamageCostsOnlyTheRecordsThatItHits(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"header": func(data []byte) []byte { data[0]++; return data },
		"record": func(data []byte) []byte { data[2*recordSize+20]++; return data },
		"tail":   func(data []byte) []byte { return data[:len(data)-5] },
	} {
		w := newWorld(t)
		w.run(false, "a", hourly)
		w.run(false, "b", hourly)
		data, err := os.ReadFile(w.path())
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(w.path(), damage(data), 0o600))
		assert.NotEmpty(t, w.run(false, "a", hourly), name)
		assert.Equal(t, name != "header", w.run(false, "b", hourly) == "", name)
		assert.NotEmpty(t, w.run(false, "b", hourly), name)
		assert.Len(t, w.warnings, 1, name)
	}
}

func TestNewerFileIsLeftAlone(t *testing.T) {
	w := newWorld(t)
	w.run(false, "a", hourly)
	require.NoError(t, os.WriteFile(w.path(), encodeHeader(2), 0o600))
	_, err := w.open(false)
	require.ErrorIs(t, err, statefile.ErrNewer)
	data, err := os.ReadFile(w.path())
	require.NoError(t, err)
	assert.Equal(t, encodeHeader(2), data)
}

func TestFlippedVersionIsDamage(t *testing.T) {
	w := newWorld(t)
	w.run(false, "a", hourly)
	data, err := os.ReadFile(w.path())
	require.NoError(t, err)
	data[len("homeostat locks ")] ^= 2
	require.NoError(t, os.WriteFile(w.path(), data, 0o600))
	assert.NotEmpty(t, w.run(false, "a", hourly), "the rule's own record is sound")
	assert.Len(t, w.warnings, 1)
}

func TestForgottenRulesAreDropped(t *testing.T) {
	w := newWorld(t)
	yearly := Limits{IfElapsed: 365 * day}
	w.run(false, "gone", hourly)
	w.run(false, "yearly", yearly)
	w.now = w.now.Add(100 * day)
	assert.NotEmpty(t, w.run(false, "yearly", yearly))
	info, err := os.Stat(w.path())
	require.NoError(t, err)
	assert.EqualValues(t, 2*recordSize, info.Size())
}

func TestRulesRunWhenNothingCanBeWritten(t *testing.T) {
	w := newWorld(t)
	table, err := w.open(false)
	require.NoError(t, err)
	defer table.Close()
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: limit.Max}))
	l, err := table.Acquire(context.Background(), "tidy", hourly)
	released := l.Release()
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	require.NoError(t, err)
	require.NoError(t, released)
	assert.Empty(t, l.Refused)
	assert.Len(t, w.warnings, 1)
}

func BenchmarkRunOfThousandRules(b *testing.B) {
	dirs := statedir.Under(b.TempDir())
	for b.Loop() {
		table, err := Open(dirs, Options{Now: time.Now, Warn: func(message string) { b.Fatal(message) }})
		require.NoError(b, err)
		for i := range 1000 {
			l, err := table.Acquire(b.Context(), strconv.Itoa(i), Limits{})
			if err != nil || l.Release() != nil {
				b.Fatal("cannot lock", err)
			}
		}
		require.NoError(b, table.Close())
	}
}
