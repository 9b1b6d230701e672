package backup

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
)

// runs is a repository that a series of runs uses, a minute apart.
type runs struct {
	t    *testing.T
	dirs statedir.Dirs
	now  time.Time
}

func newRuns(t *testing.T) *runs { return &runs{t, statedir.Under(t.TempDir()), time.Now()} }

// keep makes a run that keeps one object, and returns where.
func (r *runs) keep(limits Limits, path string, reason Reason, bytes int64) string {
	r.now = r.now.Add(time.Minute)
	repository := Repository{Dirs: r.dirs, Run: r.now}
	item, err := repository.Add(Item{Path: path, Reason: reason, Bytes: bytes})
	require.NoError(r.t, err)
	require.NoError(r.t, os.WriteFile(item.At, nil, 0o600))
	repository.Prune(limits)
	return item.At
}

func TestABusyFilePushesOutOnlyItsOwnBackups(t *testing.T) {
	r, limits := newRuns(t), Limits{PerPath: 3, Items: 100, Bytes: 1000}
	rare, version := r.keep(limits, "/rare", Replaced, 1), r.keep(limits, "/busy", Version, 1)
	var left []bool
	var busy []string
	for range 5 {
		busy = append(busy, r.keep(limits, "/busy", Replaced, 1))
	}
	for _, at := range busy {
		left = append(left, exists(at))
	}
	assert.Equal(t, []bool{false, false, true, true, true}, left)
	assert.FileExists(t, rare)
	assert.FileExists(t, version)
	assert.NoDirExists(t, filepath.Dir(filepath.Dir(busy[0])), "the run's folder goes with its last item")
}

func TestRoomGoesFirstToTheLatestBackupOfEachPath(t *testing.T) {
	r, limits := newRuns(t), Limits{PerPath: 10, Items: 3, Bytes: 100}
	rare := r.keep(limits, "/rare", Replaced, 40)
	older, latest := r.keep(limits, "/busy", Replaced, 40), r.keep(limits, "/busy", Replaced, 40)
	huge := r.keep(limits, "/huge", Replaced, 5000)
	assert.Equal(t, []bool{true, false, true, true}, []bool{exists(rare), exists(older), exists(latest), exists(huge)})
	r.keep(limits, "/next", Replaced, 1)
	assert.Equal(t, []bool{true, true, false}, []bool{exists(rare), exists(latest), exists(huge)})
}

func TestWhatHasNoSuccessorOrNoNoteIsNeverDropped(t *testing.T) {
	r := newRuns(t)
	spared := []string{r.keep(Limits{}, "/a", Disabled, 1), r.keep(Limits{}, "/a", Disabled, 1), r.keep(Limits{}, "/a", Displaced, 1)}
	damaged := r.keep(Limits{}, "/a", Replaced, 1)
	require.NoError(t, os.WriteFile(filepath.Dir(damaged)+".json", []byte("{"), 0o600))
	dropped := r.keep(Limits{}, "/a", Replaced, 1)
	r.now = r.now.AddDate(10, 0, 0)
	r.keep(Limits{}, "/b", Replaced, 1)
	for _, at := range append(spared, damaged) {
		assert.FileExists(t, at)
	}
	assert.NoFileExists(t, dropped)
}

func TestARunFindsItsItemsAgain(t *testing.T) {
	repository := Repository{Dirs: statedir.Under(t.TempDir()), Run: time.Now()}
	var want []string
	for n := range 11 {
		item, err := repository.Add(Item{Path: fmt.Sprintf("/caf\xe9/%d\xff", n), Reason: Disabled, Mode: "0640"})
		require.NoError(t, err)
		want = append(want, item.Path+" 0640")
	}
	var got []string
	for _, item := range (&Repository{Dirs: repository.Dirs, Run: repository.Run.Truncate(time.Millisecond)}).Items() {
		got = append(got, item.Path+" "+item.Mode)
	}
	assert.Equal(t, want, got)
}

func TestOnePathIsDisplacedOnlySoOften(t *testing.T) {
	repository := Repository{Dirs: statedir.Under(t.TempDir()), displaced: map[string]int{"/a": maxDisplaced}}
	item, err := repository.Add(Item{Path: "/a", Reason: Displaced, Type: "file"})
	require.NoError(t, err)
	assert.Equal(t, Replaced, item.Reason)
	_, err = repository.Add(Item{Path: "/a", Reason: Displaced, Type: "folder"})
	assert.ErrorContains(t, err, "100 times")
}
