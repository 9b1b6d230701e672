package outbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/mail"
	"homeostat/internal/mail/retry"
)

func put(t *testing.T, b *Box, ids ...string) {
	for _, id := range ids {
		require.NoError(t, b.Put(State{}, map[string][]alert.Notice{"mail": {{ID: id, Incident: id[:1]}}}))
	}
}

func TestRetriesBackOffAndARefusedNoticeHoldsUpOnlyItsOwnThread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _, _ := Open(t.TempDir())
		put(t, b, "a1", "a2", "b1")
		tries := map[string]int{}
		connect(b, func(_ context.Context, item Item) ([]string, error) {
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
	require.Equal(t, "held-436", queue[0].Notice.ID, "it becomes a header, so it must not grow")
}

func TestFullOutboxKeepsTheStartOfWhatGoesOnAndTheEndOfWhatIsOver(t *testing.T) {
	b, _, _ := Open(t.TempDir())
	notices := []alert.Notice{{ID: "open", Incident: "open", Kind: incident.Opened}}
	for i := range 50 {
		id := fmt.Sprint(i)
		notices = append(notices, alert.Notice{Incident: id, Kind: incident.Opened}, alert.Notice{Incident: id, Kind: incident.Recovered, Closes: true})
	}
	require.NoError(t, b.Put(State{}, map[string][]alert.Notice{"pager": notices}))
	queue := b.Queues["pager"]
	require.Len(t, queue, Capacity)
	require.Equal(t, "open", queue[0].Notice.ID)
	require.Len(t, slices.DeleteFunc(queue, func(item *Item) bool { return !item.Notice.Closes }), 50)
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

func TestEscalationOvertakesItsWarningOnlyIfThatHasABadAddress(t *testing.T) {
	for failure, want := range map[error][]string{errors.New("down"): {"opened", "escalated", "recovered"}, mail.ErrRecipient: {"escalated", "recovered", "opened"}} {
		synctest.Test(t, func(t *testing.T) {
			b, _, _ := Open(t.TempDir())
			require.NoError(t, b.Put(State{}, map[string][]alert.Notice{"mail": {
				{ID: "opened", Incident: "a", Severity: evidence.Warning},
				{ID: "escalated", Incident: "a", Severity: evidence.Critical},
				{ID: "recovered", Incident: "a", Severity: evidence.Critical},
			}}))
			var got []string
			mended := time.Now().Add(time.Hour)
			connect(b, func(_ context.Context, item Item) ([]string, error) {
				if item.Notice.ID == "opened" && time.Now().Before(mended) {
					return nil, failure
				}
				got = append(got, item.Notice.ID)
				return nil, nil
			})
			time.Sleep(2 * time.Hour)
			b.Close()
			require.Equal(t, want, got)
		})
	}
}

func TestAddressThatStaysBadNeitherDelaysNorRepeatsTheMailOfOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _, _ := Open(t.TempDir())
		defer b.Close()
		var got, want []string
		connect(b, func(_ context.Context, item Item) ([]string, error) {
			if len(item.Reached) > 0 {
				return nil, mail.ErrRecipient
			}
			got = append(got, item.Notice.ID)
			return []string{"ops@example.org"}, mail.ErrRecipient
		})
		for i := range Capacity/4 + 2 {
			want = append(want, fmt.Sprint("a", i), fmt.Sprint("b", i), fmt.Sprint("c", i), fmt.Sprint("d", i))
			put(t, b, want[len(want)-4:]...)
			synctest.Wait()
			require.Equal(t, want, got)
		}
	})
}

func TestDigestOfBothSeveritiesIsForTheRecipientsOfBoth(t *testing.T) {
	for _, first := range []evidence.Severity{evidence.Warning, evidence.Critical} {
		queue := []*Item{{Notice: alert.Notice{Severity: first}}}
		for range Capacity + 1 {
			queue = bounded(append(queue, &Item{Notice: alert.Notice{Severity: evidence.Critical}}))
		}
		require.Equal(t, evidence.Critical, queue[0].Notice.Severity)
		require.Equal(t, first == evidence.Warning, queue[0].Notice.Escalated)
	}
}

func TestRefusedLoginIsTriedHourlyAndARefusedNoticeOnce(t *testing.T) {
	for failure, want := range map[error][]string{mail.ErrDenied: {"a1", "a1"}, mail.ErrRefused: {"a1", "a2"}} {
		synctest.Test(t, func(t *testing.T) {
			b, _, _ := Open(t.TempDir())
			put(t, b, "a1", "a2")
			var tried []string
			connect(b, func(_ context.Context, item Item) ([]string, error) {
				tried = append(tried, item.Notice.ID)
				return nil, failure
			})
			time.Sleep(90 * time.Minute)
			b.Close()
			require.Equal(t, want, tried)
		})
	}
}

func connect(b *Box, deliver Deliver) { b.Connect(map[string]Deliver{"mail": deliver}) }

func TestNothingIsSentBeforeRetryAfterAndNoOtherDestinationWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _, _ := Open(t.TempDir())
		start, busy, other := time.Now(), []time.Duration{}, []time.Duration{}
		b.Connect(map[string]Deliver{
			"mail": func(context.Context, Item) ([]string, error) {
				if busy = append(busy, time.Since(start)); len(busy) == 1 {
					return nil, retry.LaterError{Err: errors.New("429"), Wait: time.Minute}
				}
				return nil, nil
			},
			"chat": func(context.Context, Item) ([]string, error) {
				other = append(other, time.Since(start))
				return nil, nil
			},
		})
		put(t, b, "a1")
		time.Sleep(time.Second)
		require.NoError(t, b.Put(State{}, map[string][]alert.Notice{"mail": {{ID: "b1"}}, "chat": {{ID: "b1"}}}))
		time.Sleep(time.Hour)
		b.Close()
		require.Equal(t, []time.Duration{0, time.Minute, time.Minute}, busy)
		require.Equal(t, []time.Duration{time.Second}, other)
	})
}

func TestFullQueueKeepsTheCloseOfWhatAPagerHasHeardOf(t *testing.T) {
	heard := &Item{Notice: alert.Notice{Incident: "heard", Kind: incident.Recovered, Closes: true}}
	queue := []*Item{heard}
	for n := range 3 * Capacity {
		id := strconv.Itoa(n)
		queue = bounded(append(queue, &Item{Notice: alert.Notice{Incident: id, Kind: incident.Opened}}))
		queue = bounded(append(queue, &Item{Notice: alert.Notice{Incident: id, Kind: incident.Recovered, Closes: true}}))
	}
	require.Len(t, queue, Capacity)
	require.Contains(t, queue, heard)
}

func TestANoticeKnowsWhomItWouldReachOutOfOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _, _ := Open(t.TempDir())
		put(t, b, "a1", "a2", "b1")
		heard, back := map[string][]string{}, time.Now().Add(time.Minute)
		connect(b, func(_ context.Context, item Item) (reached []string, err error) {
			for _, chat := range []string{"up", "down"} {
				switch {
				case slices.Contains(item.Reached, chat):
				case item.WouldOvertake(chat), chat == "down" && item.Notice.ID == "a1" && time.Now().Before(back):
					err = errors.New("not yet")
				default:
					heard[chat], reached = append(heard[chat], item.Notice.ID), append(reached, chat)
				}
			}
			return reached, err
		})
		time.Sleep(time.Hour)
		b.Close()
		require.Equal(t, map[string][]string{"up": {"a1", "a2", "b1"}, "down": {"b1", "a1", "a2"}}, heard)
	})
}
