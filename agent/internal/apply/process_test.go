package apply_test

import (
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/apply"
	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/plan"
)

func TestASignalSparesTheNextHolderOfAPID(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, child.Start())
	table, err := proctable.Read()
	require.NoError(t, err)
	id := table[slices.IndexFunc(table, func(p proctable.Process) bool { return p.PID == child.Process.Pid })].ID
	earlier := proctable.ID{PID: id.PID, Birth: id.Birth - 1}

	result := new(apply.Applier).Apply(t.Context(), []plan.Change{
		plan.Signal{Processes: []proctable.ID{earlier}, Signal: syscall.SIGKILL, Await: true},
		plan.Signal{Processes: []proctable.ID{id}, Signal: syscall.SIGTERM, Await: true},
	})
	require.NoError(t, result.Err)
	assert.False(t, proctable.Running(id))
	assert.EqualError(t, child.Wait(), "signal: terminated")
}
