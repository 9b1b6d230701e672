package evidence

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/internal/exchange/feed"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func TestAnyNameOrNumberStaysPlainText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "name") + "\nforged"
		shares := []Share{{Name: name, Parent: name, Host: name, Value: rapid.Float64().Draw(t, "value")}}
		total := rapid.Float64().Draw(t, "total")
		s := State{Observable: feed.Observable{Name: name, Reason: name}, Notes: []string{name}, Episode: &Episode{
			Reason: name, Traffic: &Traffic{Of: name, Events: total, Addresses: shares, Ports: shares},
			Processes: &Processes{Total: total, Commands: shares, Users: shares, Units: shares, Forkers: shares,
				Normal: noon, Changes: []Change{{Name: name}}, Unseen: []string{name}},
		}}
		assert.False(t, strings.ContainsFunc(s.Text(), func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }))
		assert.NotContains(t, s.Text(), "\nforged")
	})
}

func TestBarsAreSharesOfTheWhole(t *testing.T) {
	i := Episode{Traffic: &Traffic{Events: 55, Entropy: 25.9, Band: feed.Medium,
		Addresses: []Share{{Name: "192.0.2.4", Value: 24}, {Name: "192.0.2.17", Value: 24}, {Name: "192.0.2.9", Value: 6, Host: "nexus.example"}}}}
	assert.Contains(t, (&State{Episode: &i}).Text(), `
  192.0.2.4  |*************                  24  44%
  192.0.2.17 |*************                  24  44%
  192.0.2.9  |***                             6  11%  nexus.example
  (others)   |*                               1   2%
  Entropy   25.9%, medium`)
}

func TestUnreadableFilesAreSkippedWithAReason(t *testing.T) {
	f := Episodes(t.TempDir())
	good := Episode{ID: NewID("cpu", noon), Observable: "cpu", Start: noon}
	require.NoError(t, f.Write(good))
	for name, text := range map[string]string{"empty": "", "newer": `{"version":2}`, "other": `{"version":1}`} {
		require.NoError(t, os.WriteFile(f.Path(NewID(name, noon)), []byte(text), 0o600))
	}
	require.NoError(t, syscall.Mkfifo(f.Path(NewID("pipe", noon)), 0o600))
	kept, skipped, err := f.List()
	require.NoError(t, err)
	assert.Equal(t, []Episode{good}, kept)
	require.Len(t, skipped, 4)
	assert.ErrorContains(t, skipped[1], "in format 2")
	_, err = f.Read("../evidence/" + good.ID)
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestLaterNoiseHidesNoAnomaly(t *testing.T) {
	anomaly := Episode{Level: feed.Anomalous, Last: noon, Peak: Sample{Value: 900}}
	noise := Episode{Level: feed.Dev2, Last: noon.Add(20 * time.Minute), Peak: Sample{Value: 30}}
	for after, level := range map[time.Duration]string{25 * time.Minute: feed.Anomalous, 50 * time.Minute: feed.Dev2, 9 * time.Hour: feed.Anomalous} {
		assert.Equal(t, level, Telling([]Episode{anomaly, noise}, noon.Add(after)).Level, after)
	}
}

func TestShowStateNamesAreUnderstood(t *testing.T) {
	assert.Equal(t, []string{"www_in"}, Observables("Incoming.WWW"))
	assert.Equal(t, []string{"smtp_out"}, Observables("outgoing.smtp"))
	assert.Equal(t, []string{"rootprocs", "otherprocs"}, Observables("procs"))
}
