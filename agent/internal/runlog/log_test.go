package runlog

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/state/statedir"
)

var epoch = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// host stores runs as the agent does, an hour apart.
type host struct {
	Log
	t        *testing.T
	now      time.Time
	warnings []string
}

func newHost(t *testing.T) *host {
	return &host{Log: Log{Dirs: statedir.Under(t.TempDir())}, t: t, now: epoch}
}

func (h *host) recorder(rules ...report.Rule) *Recorder {
	h.now = h.now.Add(time.Hour)
	for _, rule := range rules {
		for i := range rule.Steps {
			rule.Steps[i].Time = h.now
		}
	}
	return &Recorder{
		Log: h.Log, Run: &report.Run{Policy: "/site.cf", Started: h.now, Rules: rules},
		Warn: func(message string) { h.warnings = append(h.warnings, message) },
	}
}

func (h *host) run(rules ...report.Rule) { h.recorder(rules...).End(Finished, nil, h.now) }

func (h *host) ask(q Question) *Answer {
	answer, err := Ask(q, func(visit func(Record)) error {
		return h.Read(visit, func(err error) { h.warnings = append(h.warnings, err.Error()) })
	})
	require.NoError(h.t, err)
	return answer
}

func (h *host) sequences() (numbers []uint64) {
	for _, r := range h.ask(Question{}).Runs {
		numbers = append(numbers, r.Sequence)
	}
	return numbers
}

func surveyed(name string, steps ...report.Step) report.Rule {
	return report.Rule{Name: name, Surveyed: true, Section: "files", Subject: "/" + name, Steps: steps}
}

func repair(path string) report.Step {
	return report.Step{Object: path, Changes: []string{"mode 0666 to 0644"}, Applied: true}
}

func TestBulkACrashAtAnyByteLosesOnlyTheRecordBeingWritten(t *testing.T) {
	h := newHost(t)
	h.run()
	h.run()
	whole, err := os.ReadFile(h.segment(1))
	require.NoError(t, err)
	assert.Less(t, len(whole), 2*300, "quiet runs take little room")
	for cut := strings.Index(string(whole), "\n") + 1; cut <= len(whole); cut++ {
		require.NoError(t, os.WriteFile(h.segment(1), whole[:cut], 0o600))
		want := []uint64{1, 2}
		if cut >= len(whole)-1 {
			want = append(want, 3)
		}
		require.Equal(t, want[:len(want)-1], h.sequences())
		h.run()
		require.Equal(t, want, h.sequences())
		if whole[cut-1] != '\n' {
			require.Len(t, h.warnings, 1)
			require.Contains(t, h.warnings[0], "cut short")
			h.warnings = nil
		}
		require.Empty(t, h.warnings)
	}
}

func TestAZeroedFileIsNamed(t *testing.T) {
	h := newHost(t)
	h.run()
	require.NoError(t, os.WriteFile(h.segment(1), make([]byte, 300), 0o600))
	assert.Empty(t, h.sequences())
	require.Len(t, h.warnings, 1)
	assert.Contains(t, h.warnings[0], ".jsonl:1 is damaged")
}

func TestDamageIsNamedAndTheRestIsKept(t *testing.T) {
	h := newHost(t)
	h.run()
	whole, err := os.ReadFile(h.segment(1))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(h.segment(1), append(whole, "\x00\x00{\n"...), 0o600))
	require.NoError(t, os.WriteFile(h.openFindingsFile("/site.cf").Path(), nil, 0o600))
	h.run()
	h.run()
	assert.Equal(t, []uint64{1, 3, 4}, h.sequences())
	require.Len(t, h.warnings, 2)
	assert.Contains(t, h.warnings[0], "dated from this run")
	assert.Contains(t, h.warnings[1], ".jsonl:2 is damaged")
}

func TestTheOldestRecordsMakeRoom(t *testing.T) {
	h := newHost(t)
	h.run()
	const full = maxLog/segmentBytes + 5
	for first := range uint64(full) {
		require.NoError(t, os.WriteFile(h.segment(first+1), nil, 0o600))
		require.NoError(t, os.Truncate(h.segment(first+1), segmentBytes))
	}
	require.NoError(t, os.WriteFile(h.segment(full), []byte(strings.Repeat(" ", segmentBytes-1)+"\n"), 0o600))
	h.run()
	segments, err := h.segments()
	require.NoError(t, err)
	assert.Equal(t, h.segment(6), segments[0])
	assert.Equal(t, []uint64{full + 1}, h.sequences())
}

func TestConcurrentAgentsEachGetANumber(t *testing.T) {
	h := newHost(t)
	var agents sync.WaitGroup
	var want []uint64
	for n := range uint64(20) {
		want = append(want, n+1)
		c := h.recorder(surveyed("a", repair("/a")))
		c.Warn = func(message string) { t.Error(message) }
		agents.Go(func() {
			c.Begin(&c.Run.Rules[0], c.Run.Rules[0].Steps[0], true)
			c.End(Finished, nil, c.Run.Started)
		})
	}
	agents.Wait()
	assert.Equal(t, want, h.sequences())
}

func TestARunUnderWayIsShownAndIsStoredOnce(t *testing.T) {
	h := newHost(t)
	c := h.recorder(surveyed("a", repair("/a")))
	c.Begin(&c.Run.Rules[0], c.Run.Rules[0].Steps[0], false)
	h.run()
	assert.Equal(t, Running, h.ask(Question{}).Runs[1].Ending)

	left, err := os.ReadFile(c.draft.file.Name())
	require.NoError(t, err)
	c.End(Finished, nil, h.now)
	require.NoError(t, os.WriteFile(c.draft.file.Name(), left, 0o600), "as if it was killed just before removing this")
	assert.Equal(t, []uint64{1, 2}, h.sequences())
	h.run()
	assert.Equal(t, []uint64{1, 2, 3}, h.sequences())
	assert.NoFileExists(t, c.draft.file.Name())
}
