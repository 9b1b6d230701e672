package board

import (
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/fleet/peer/peertest"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

func newBoard(t *testing.T, warn func(string)) Board {
	return For(statedir.Under(t.TempDir()), identity.Peer{Name: "far", Fingerprint: "sha256-0"}, warn)
}

func TestAPeerSeesOnlyItsOwnNoticesEvenOnAFullBoard(t *testing.T) {
	host, meant, other := peertest.New(t, "host"), peertest.New(t, "meant"), peertest.New(t, "other")
	host.Trust(meant, other)
	meant.Trust(host)
	other.Trust(host)
	Show(host.Server, host.Dirs, func(message string) { t.Error(message) })
	host.Serve()
	b, large := For(host.Dirs, meant.Peer, nil), strings.Repeat("x", maxMessageBytes-100)
	var full content
	for i := range maxMessages {
		id := strconv.Itoa(i)
		full.Requests = append(full.Requests, Posted{Request: Request{ID: id, Arguments: []string{large}}, Expires: time.Now().Add(time.Hour)})
		full.Replies = append(full.Replies, answer{Reply{ID: id, Variables: map[string]string{"v": large}}, time.Now()})
	}
	require.NoError(t, b.file.Write(full))

	messages, err := Pull(t.Context(), meant.Dial("host"))
	require.NoError(t, err)
	assert.Equal(t, 2*maxMessages, len(messages.Requests)+len(messages.Replies))
	messages, err = Pull(t.Context(), other.Dial("host"))
	require.NoError(t, err)
	assert.Empty(t, messages)
}

func TestABoardBeyondTheLimitsIsNotUsed(t *testing.T) {
	for want, shown := range map[string]Messages{
		"too many":       {Requests: slices.Repeat([]Request{{ID: "1"}}, maxMessages+1)},
		"no proper id":   {Replies: []Reply{{}}},
		"not UTF-8":      {Replies: []Reply{{ID: "1", Variables: map[string]string{"v": "a\x00"}}}},
		"over the limit": {Requests: []Request{{ID: "1", Method: strings.Repeat("x", maxMessageBytes)}}},
	} {
		far, near := peertest.New(t, "far"), peertest.New(t, "near")
		near.Join(far)
		far.Server.Handle("GET "+path, 0, func(w http.ResponseWriter, _ *http.Request, _ identity.Peer) { peer.WriteJSON(w, shown) })
		far.Serve()
		_, err := Pull(t.Context(), near.Dial("far"))
		assert.ErrorContains(t, err, want)
	}
}

func TestExpiredRequestsAreHiddenAndMakeRoom(t *testing.T) {
	b, now := newBoard(t, nil), time.Now()
	for i := range maxMessages {
		require.NoError(t, b.Ask(strconv.Itoa(i), Request{}, now, time.Hour))
	}
	require.ErrorContains(t, b.Ask("more", Request{}, now, time.Hour), "which is the limit")
	later := now.Add(time.Hour)
	require.NoError(t, b.Ask("more", Request{Method: "More"}, later, 0))
	for at, want := range map[time.Time]int{later: 1, later.Add(MaxLife): 0, now.AddDate(-1, 0, 0): 0} {
		messages, err := b.Messages(at)
		require.NoError(t, err)
		assert.Len(t, messages.Requests, want)
	}
}

func TestSweepKeepsRepliesThatMayStillBeWanted(t *testing.T) {
	b, now := newBoard(t, nil), time.Now()
	require.NoError(t, b.Answer(Reply{ID: "fetched"}, now))
	require.NoError(t, b.Answer(Reply{ID: "wanted"}, now))
	require.NoError(t, b.Answer(Reply{ID: "newer than the pull"}, now.Add(time.Minute)))
	require.NoError(t, b.RemoveStale([]Request{{ID: "wanted"}}, now.Add(time.Second)))
	messages, err := b.Messages(now)
	require.NoError(t, err)
	assert.Equal(t, []Reply{{ID: "wanted"}, {ID: "newer than the pull"}}, messages.Replies)
}

func TestDamageIsMendedAndANewerBoardIsKept(t *testing.T) {
	var warning string
	b := newBoard(t, func(message string) { warning = message })
	require.NoError(t, b.Ask("rule", Request{}, time.Now(), 0))
	require.NoError(t, os.Truncate(b.file.Path(), 20))
	require.NoError(t, b.Ask("rule", Request{Method: "Again"}, time.Now(), 0))
	assert.Contains(t, warning, "damaged")
	waiting, err := b.Waiting("rule")
	require.NoError(t, err)
	assert.Equal(t, "Again", waiting.Method)

	require.NoError(t, os.WriteFile(b.file.Path(), []byte(`{"version":2}`), 0o600))
	require.ErrorIs(t, b.Withdraw(waiting.ID), statefile.ErrNewer)
	assert.FileExists(t, b.file.Path())
}
