package state_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

func noon() time.Time { return time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC) }

func names(t require.TestingT, dirs statedir.Dirs, now time.Time) []string {
	set, err := state.Classes(dirs, now)
	require.NoError(t, err)
	return set
}

func TestAClassIsSetForJustItsLatestLength(t *testing.T) {
	dirs, start := statedir.Under(t.TempDir()), noon()
	rapid.Check(t, func(t *rapid.T) {
		start = start.Add(24 * time.Hour)
		now, until := start, map[string]time.Time{}
		for range 3 {
			name := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "class")
			length := time.Duration(rapid.IntRange(0, 3).Draw(t, "minutes")) * time.Minute
			require.NoError(t, state.SetClass(dirs, name, length, now))
			until[name] = now.Add(length)
			now = now.Add(time.Duration(rapid.IntRange(0, 2).Draw(t, "wait")) * time.Minute)
			var want []string
			for _, name := range []string{"a", "b"} {
				if now.Before(until[name]) {
					want = append(want, name)
				}
			}
			assert.Equal(t, want, names(t, dirs, now))
		}
	})
}

func TestAClassSetUnderAWrongDateDoesNotLast(t *testing.T) {
	dirs := statedir.Under(t.TempDir())
	require.NoError(t, state.SetClass(dirs, "a", time.Hour, noon()))
	assert.Equal(t, []string{"a"}, names(t, dirs, noon().Add(-time.Minute)))
	assert.Empty(t, names(t, dirs, noon().AddDate(-1, 0, 0)))
}

func TestWritersAtOnceLoseNothing(t *testing.T) {
	dirs := statedir.Under(t.TempDir())
	assert.Empty(t, names(t, dirs, noon()))
	assert.NoDirExists(t, dirs.Agent, "reading writes nothing")
	var writers sync.WaitGroup
	for i := range 20 {
		writers.Go(func() { assert.NoError(t, state.SetClass(dirs, fmt.Sprint("c", i), time.Hour, noon())) })
	}
	writers.Wait()
	assert.Len(t, names(t, dirs, noon()), 20)
}

func TestStoredFiles(t *testing.T) {
	const period = `{"since":"2026-03-02T11:30:00Z","until":"2026-03-02T12:30:00Z"}`
	dirs := statedir.Under(t.TempDir())
	require.NoError(t, dirs.MakeForAgent())
	store := func(text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dirs.Agent, "classes.json"), []byte(text), 0o600))
	}
	store(`{"version":1,"content":{"a":` + period + `,"no class":` + period + `}}`)
	assert.Equal(t, []string{"a"}, names(t, dirs, noon()))

	store(`{"version":1,"cont`)
	_, err := state.Classes(dirs, noon())
	require.ErrorIs(t, err, statefile.ErrDamaged)
	require.NoError(t, state.SetClass(dirs, "b", time.Hour, noon()))
	assert.Equal(t, []string{"b"}, names(t, dirs, noon()))

	store(`{"version":2}`)
	require.ErrorIs(t, state.SetClass(dirs, "b", time.Hour, noon()), statefile.ErrNewer)

	var full []string
	for i := range 1000 {
		full = append(full, fmt.Sprintf(`"c%d":%s`, i, period))
	}
	store(`{"version":1,"content":{` + strings.Join(full, ",") + `}}`)
	require.ErrorContains(t, state.SetClass(dirs, "b", time.Hour, noon()), "limit")
	require.NoError(t, state.SetClass(dirs, "c1", time.Hour, noon()))
}
