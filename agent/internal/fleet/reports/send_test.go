package reports

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer/peertest"
	"homeostat/agent/internal/runlog"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

var epoch = time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }

func record(sequence, at int, wrong ...runlog.Finding) runlog.Record {
	return runlog.Record{
		Version: runlog.Version, Sequence: uint64(sequence), Started: minute(at), Policy: "/inputs/cfagent.conf",
		Revision: runlog.Revision{Hash: "h", Commit: "c1"}, Ending: runlog.Finished, Wrong: wrong,
	}
}

func series(from, to int) (records []runlog.Record) {
	for n := from; n <= to; n++ {
		records = append(records, record(n, n))
	}
	return records
}

// setHistory makes records the whole of a host's log.
func setHistory(t require.TestingT, dirs statedir.Dirs, records []runlog.Record) runlog.Log {
	var lines strings.Builder
	for _, r := range records {
		require.NoError(t, json.NewEncoder(&lines).Encode(r))
	}
	require.NoError(t, os.MkdirAll(dirs.Agent+"/history", 0o700))
	require.NoError(t, os.WriteFile(dirs.Agent+"/history/runs-000000000001.jsonl", []byte(lines.String()), 0o600))
	return runlog.Log{Dirs: dirs}
}

func storedOf(t require.TestingT, s *Store, key identity.Fingerprint) (records []runlog.Record) {
	require.NoError(t, s.Records(key, func(r runlog.Record) { records = append(records, r) }))
	return records
}

func newHub(t *testing.T) (hub, web *peertest.Host, s *Store) {
	hub, web = peertest.New(t, "hub"), peertest.New(t, "web")
	web.Join(hub)
	s = &Store{Dirs: hub.Dirs}
	s.Receive(hub.Server, func() time.Time { return epoch }, func(string) {})
	hub.Serve()
	return hub, web, s
}

func TestALongQueueArrivesOnceWhenTwoRunsSendIt(t *testing.T) {
	_, web, s := newHub(t)
	records := series(1, 1000)
	log := setHistory(t, web.Dirs, records)
	var runs sync.WaitGroup
	for range 2 {
		client := web.Dial("hub")
		runs.Go(func() { assert.NoError(t, Send(t.Context(), client, log, State{Classes: []string{"canary"}})) })
	}
	runs.Wait()
	assert.Equal(t, records, storedOf(t, s, web.Fingerprint))
	status, err := s.Status(web.Fingerprint)
	require.NoError(t, err)
	assert.Equal(t, epoch, status.Heard)
	assert.Equal(t, []string{"canary"}, status.State.Classes)
}

func TestAHostThatLostRecordsGoesOnReporting(t *testing.T) {
	for name, c := range map[string]struct {
		then []runlog.Record
		// fresh is how many of the last are new to the hub.
		fresh int
		lost  uint64
	}{
		"power cut":                {append(series(1, 3), record(4, 10), record(5, 11), record(6, 12)), 3, 0},
		"history removed":          {[]runlog.Record{record(1, 10), record(2, 11)}, 2, 0},
		"removed, and clock reset": {[]runlog.Record{record(1, -10)}, 1, 0},
		"clock reset":              {append(series(1, 5), record(6, -10), record(7, -9)), 2, 0},
		"queue overflowed":         {series(9, 10), 2, 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, web, s := newHub(t)
			for _, records := range [][]runlog.Record{series(1, 5), c.then, c.then} {
				require.NoError(t, Send(t.Context(), web.Dial("hub"), setHistory(t, web.Dirs, records), State{}))
			}
			assert.Equal(t, append(series(1, 5), c.then[len(c.then)-c.fresh:]...), storedOf(t, s, web.Fingerprint))
			status, _ := s.Status(web.Fingerprint)
			assert.Equal(t, c.lost, status.Lost)
		})
	}
}

func TestBulkEveryRecordIsStoredOnceWhateverBefallsTheHub(t *testing.T) {
	hub, web, s := newHub(t)
	client, key := web.Dial("hub"), web.Fingerprint
	rapid.Check(t, func(rt *rapid.T) {
		require.NoError(rt, os.RemoveAll(filepath.Join(hub.Dirs.Agent, folderName)))
		var made int
		for _, mishap := range rapid.SliceOfN(rapid.IntRange(0, 5), 1, 3).Draw(rt, "mishaps") {
			oldStatus, _ := os.ReadFile(s.path(key, status))
			made += rapid.IntRange(1, 3).Draw(rt, "runs")
			require.NoError(rt, Send(t.Context(), client, setHistory(rt, web.Dirs, series(1, made)), State{}))
			lines, err := os.ReadFile(s.path(key, newRecords))
			require.NoError(rt, err)
			switch mishap {
			case 1: // Killed between its two writes.
				err = os.WriteFile(s.path(key, status), oldStatus, 0o600)
			case 2:
				err = os.Remove(s.path(key, status))
			case 3: // Killed while it wrote.
				err = os.WriteFile(s.path(key, newRecords), append(lines, `{"version":1,"seq`...), 0o600)
			case 4: // Restored from an older copy.
				err = os.Truncate(s.path(key, newRecords), int64(rapid.IntRange(0, len(lines)).Draw(rt, "length")))
			case 5:
				err = os.WriteFile(s.path(key, status), []byte("\x00\x00"), 0o600)
			}
			require.NoError(rt, err)
			s.cache.Clear()
		}
		require.NoError(rt, Send(t.Context(), client, setHistory(rt, web.Dirs, series(1, made+1)), State{}))
		require.Equal(rt, series(1, made+1), storedOf(rt, s, key))
		got, err := s.Status(key)
		require.NoError(rt, err)
		require.EqualValues(rt, made+1, got.Received)
	})
}

func TestAReportIsFiledUnderTheKeyThatSentIt(t *testing.T) {
	hub, web, s := newHub(t)
	db, stranger := peertest.New(t, "db"), peertest.New(t, "stranger")
	db.Join(hub)
	stranger.Trust(hub)
	claim := struct {
		Report
		Host identity.Peer `json:"host"`
	}{Report{Records: series(1, 1)}, web.Peer}
	require.NoError(t, db.Dial("hub").Call(t.Context(), http.MethodPost, route+"?host=web", claim, nil, markBytes))
	require.Error(t, stranger.Dial("hub").Call(t.Context(), http.MethodPost, route, claim, nil, markBytes))
	assert.Len(t, storedOf(t, s, db.Fingerprint), 1)
	assert.Empty(t, storedOf(t, s, web.Fingerprint))
	assert.Empty(t, storedOf(t, s, stranger.Fingerprint))
}

func TestBadReportsAreRefusedWhole(t *testing.T) {
	_, web, s := newHub(t)
	newer := record(2, 2)
	newer.Version++
	for want, report := range map[string]Report{
		"upgrade the hub": {Records: []runlog.Record{record(1, 1), newer}},
		"lacks its":       {Records: []runlog.Record{record(1, 1), {}}},
		"over 128 KiB":    {Records: series(1, 1), State: &State{Classes: []string{strings.Repeat("x", stateBytes)}}},
	} {
		assert.ErrorContains(t, web.Dial("hub").Call(t.Context(), http.MethodPost, route, report, nil, markBytes), want)
	}
	assert.Empty(t, storedOf(t, s, web.Fingerprint))
}

func TestWhatIsTooLargeIsLeftOutAndTheRestArrives(t *testing.T) {
	_, web, s := newHub(t)
	log := setHistory(t, web.Dirs, []runlog.Record{record(1, 1, runlog.Finding{Object: "/f", Diff: strings.Repeat("<", 512<<10)}), record(2, 2)})
	require.ErrorIs(t, Send(t.Context(), web.Dial("hub"), log, State{Classes: []string{strings.Repeat("x", stateBytes)}}), ErrTrimmed)
	got := storedOf(t, s, web.Fingerprint)
	require.Len(t, got, 2)
	assert.Contains(t, got[0].Wrong[0].NoDiff, "too large")
}

func TestAHostsRecordsAreBoundedAndTheNewestStay(t *testing.T) {
	s, key := &Store{Dirs: statedir.Under(t.TempDir())}, identity.Fingerprint("sha256-"+strings.Repeat("a", 64))
	var last Mark
	for n := 1; n <= 5; n++ {
		var err error
		last, err = s.Add(key, Report{After: last, Records: []runlog.Record{record(n, n, runlog.Finding{Diff: strings.Repeat("x", fileBytes/2)})}}, epoch)
		require.NoError(t, err)
	}
	var kept []uint64
	for _, r := range storedOf(t, s, key) {
		kept = append(kept, r.Sequence)
	}
	assert.Equal(t, []uint64{3, 4, 5}, kept)

	future := fmt.Appendf(nil, `{"version":%d}`, 2)
	require.NoError(t, os.WriteFile(s.path(key, status), future, 0o600))
	_, err := s.Add(key, Report{After: last, Records: series(6, 6)}, epoch)
	require.ErrorIs(t, err, statefile.ErrNewer)

	require.NoError(t, s.Prune(nil, time.Now()))
	require.NoError(t, s.Prune([]identity.Peer{{Fingerprint: key}}, time.Now().AddDate(0, 2, 0)))
	assert.Len(t, storedOf(t, s, key), 3)
	require.NoError(t, s.Prune(nil, time.Now().AddDate(0, 2, 0)))
	assert.Empty(t, storedOf(t, s, key))
}

func TestRecordsThatWereZeroedAreAskedForAgain(t *testing.T) {
	_, web, s := newHub(t)
	key := web.Fingerprint
	_, err := s.Add(key, Report{Records: series(1, 3)}, minute(5))
	require.NoError(t, err)
	info, err := os.Stat(s.path(key, newRecords))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(s.path(key, newRecords), make([]byte, info.Size()), 0o600))

	last, err := s.Last(key)
	require.NoError(t, err)
	require.Zero(t, last.Sequence)
	_, err = s.Add(key, Report{Records: series(1, 4)}, minute(6))
	require.NoError(t, err)
	assert.Equal(t, series(1, 4), storedOf(t, s, key))
}

func TestRecordsAreReadFromAMarkOrByTheirRepairs(t *testing.T) {
	_, web, s := newHub(t)
	records := []runlog.Record{record(1, 1), record(2, 2), record(1, 3), record(2, 4), record(3, 5)} // Its disk was restored.
	records[1].Repairs = []runlog.Finding{{Object: "/etc/motd"}}
	_, err := s.Add(web.Fingerprint, Report{Records: records}, minute(6))
	require.NoError(t, err)
	var got []runlog.Record
	take := func(r runlog.Record) { got = append(got, r) }

	require.NoError(t, s.Repairs(web.Fingerprint, take))
	assert.Equal(t, records[1:2], got)
	for mark, want := range map[Mark][]runlog.Record{MarkOf(records[3]): records[3:], {Sequence: 2, Started: minute(9)}: records} {
		got = nil
		require.NoError(t, s.RecordsFrom(web.Fingerprint, mark, take))
		assert.Equal(t, want, got)
	}
}
