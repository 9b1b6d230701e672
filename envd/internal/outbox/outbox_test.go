package outbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/alert"
)

func put(t *testing.T, b *Box, ids ...string) {
	for _, id := range ids {
		require.NoError(t, b.Put(&alert.State{}, map[string][]alert.Notice{"mail": {{ID: id, Incident: id[:1]}}}))
	}
}

func TestRetriesBackOffAndARefusedNoticeHoldsUpOnlyItsOwnThread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _, _ := Open(t.TempDir())
		put(t, b, "a1", "a2", "b1")
		tries := map[string]int{}
		b.Connect("mail", func(_ context.Context, item Item) ([]string, error) {
			if tries[item.Notice.ID]++; item.Notice.ID == "a1" {
				return nil, errors.New("refused")
			}
			return nil, nil
		})
		time.Sleep(time.Hour)
		b.Close()
		require.Equal(t, map[string]int{"a1": 21, "b1": 1}, tries)
		waiting, err := b.Backlog("mail")
		require.Equal(t, 2, waiting)
		require.EqualError(t, err, "refused")
	})
}

func TestFullOutboxAccountsForEveryNoticeAcrossARestart(t *testing.T) {
	dir := t.TempDir()
	b, _, _ := Open(dir)
	for i := range 500 {
		put(t, b, fmt.Sprint(i))
	}
	require.NoError(t, b.Save())
	b, _, err := Open(dir)
	require.NoError(t, err)
	queue := b.Queues["mail"]
	require.Len(t, queue, Capacity)
	require.Equal(t, 500, len(queue[0].Notice.Entries)+queue[0].Notice.More+len(queue[1:]))
}

func TestDamagedFileIsSetAside(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, fileName), []byte(`{"version":1,"que`), 0o600))
	b, _, err := Open(dir)
	require.Error(t, err)
	require.FileExists(t, filepath.Join(dir, fileName+".damaged"))
	put(t, b, "a1")
	require.NoError(t, b.Save())
}
