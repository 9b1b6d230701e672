package tidy

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/action/placing"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/internal/testutil/testenv"
)

type barePolicy struct{ rule.Policy }

func (barePolicy) Ignored() ([]string, error) { return nil, nil }

// No time of birth can be set, so the clock is put where a day's age falls between the births and the move.
func TestWhatWasMovedInLatelyIsNotOld(t *testing.T) {
	root, longAgo := t.TempDir(), time.Now().AddDate(-1, 0, 0)
	require.NoError(t, os.MkdirAll(root+"/tmp", 0o755))
	require.NoError(t, os.Mkdir(root+"/folder", 0o755))
	for _, name := range []string{"tmp/stayed", "file", "folder/inside"} {
		require.NoError(t, os.WriteFile(root+"/"+name, nil, 0o644))
		require.NoError(t, os.Chtimes(root+"/"+name, longAgo, longAgo))
	}
	if file, err := (safefs.FS{}).Lstat(root + "/file"); err != nil || file.Born().IsZero() {
		testenv.Unavailable(t, "the temporary folder has no times of birth: %v", err)
	}
	const tick = 20 * time.Millisecond
	time.Sleep(tick)
	now := time.Now().Add(24 * time.Hour)
	time.Sleep(tick)
	for _, name := range []string{"file", "folder"} {
		require.NoError(t, os.Rename(root+"/"+name, root+"/tmp/"+name))
	}

	var removed []string
	host := &rule.Host{Now: func() time.Time { return now }, Policy: barePolicy{}, Submit: func(step plan.Step) plan.Result {
		require.NoError(t, step.Err)
		removed = append(removed, filepath.Base(step.Object))
		return plan.Result{}
	}}
	a := action{path: root + "/tmp", selection: selection.Selection{Depth: 9}, sizes: placing.AnySize, age: 24 * time.Hour}
	_, err := a.Plan(t.Context(), host)
	require.NoError(t, err)
	assert.Equal(t, []string{"stayed"}, removed)
}
