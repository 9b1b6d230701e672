package proctable

import (
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/proc"
	"homeostat/internal/testutil/testenv"
)

func TestAChildFromStartToZombie(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, child.Start())
	var table []Process
	var seen Process
	testenv.Eventually(t, "the child's arguments", func() bool {
		var err error
		table, err = Read()
		require.NoError(t, err)
		seen = table[slices.IndexFunc(table, func(p Process) bool { return p.PID == child.Process.Pid })]
		return seen.Command == "sleep 600"
	})
	assert.Equal(t, os.Geteuid(), seen.UID)
	assert.WithinDuration(t, time.Now(), seen.Started, time.Hour)
	assert.Subset(t, Lineage(table, seen.PID), map[int]bool{seen.PID: true, os.Getpid(): true, os.Getppid(): true})
	assert.NotContains(t, Lineage(table, os.Getpid()), seen.PID)
	assert.True(t, Running(seen.ID))
	assert.False(t, Running(ID{seen.PID, seen.Birth - 1}), "an earlier process with this PID")

	require.NoError(t, child.Process.Kill())
	testenv.Eventually(t, "a zombie not to count as running", func() bool { return !Running(seen.ID) })
	require.Error(t, child.Wait())
}

func TestANameCannotShiftTheFields(t *testing.T) {
	p, err := parseStat(7, []byte("7 (a) Z 1 (b) S 2 3 3 34817 0 0 0 0 0 0 150 50 0 0 20 -5 4 0 900 2048 0\n"))
	require.NoError(t, err)
	assert.Equal(t, Process{
		ID: ID{7, 900}, Parent: 2, Group: 3, State: "S", Terminal: "pts/1", Nice: -5, Threads: 4,
		Virtual: 2, CPU: 2 * time.Second, Command: "[a) Z 1 (b]",
	}, p)
	_, err = parseStat(7, []byte("7 (cut"))
	assert.ErrorIs(t, err, proc.ErrMalformed)
}
