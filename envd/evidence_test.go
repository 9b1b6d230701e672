package envd

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/envd/query"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/sensors"
)

// traffic takes count samples of x_in, with that many events, most from one address.
func (s *simulation) traffic(events int64, entropy float64, count int) {
	for range count {
		sources := &series.Sources{Events: events, Entropy: entropy, Distinct: 3,
			Addresses: []series.AddressCount{{Key: netip.MustParseAddr("192.0.2.7"), Count: events - 2}}}
		s.readings = []series.Reading{
			series.Observable{Name: "x_in", MinChange: 20}.From(float64(events+s.clock.Unix()/60*7919%5), sources),
			series.Observable{Name: "x_in_entropy", MinChange: 200, EntropyOf: "x_in"}.IsIf(entropy, events >= 10),
		}
		s.tick()
	}
}

func (s *simulation) entropyClasses() (set []string) {
	for _, class := range s.classes() {
		if strings.HasPrefix(class, "entropy_") {
			set = append(set, class)
		}
	}
	return set
}

func (s *simulation) kept() []evidence.Episode {
	kept, _, err := evidence.Episodes(s.dirs.Daemon).List()
	require.NoError(s.t, err)
	return kept
}

func TestEntropyClassDescribesTheAnomalyForAsLongAsItIsHeld(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.traffic(5, 50, 1)
	assert.Empty(t, s.entropyClasses(), "too few events")
	s.traffic(50, 95, 200)
	assert.Equal(t, []string{"entropy_x_in_high"}, s.entropyClasses())

	s.traffic(5000, 3, 2)
	s.traffic(300, 60, 1) // The flood's tail.
	s.traffic(50, 95, 2)
	s.crash()
	s.start()
	held := 0
	for s.traffic(50, 95, 1); slices.Contains(s.classes(), "x_in_high_dev2") && held < 60; s.traffic(50, 95, 1) {
		held++
		require.Equal(t, []string{"entropy_x_in_low"}, s.entropyClasses())
	}
	assert.GreaterOrEqual(t, held, 10)
	assert.Equal(t, []string{"entropy_x_in_high"}, s.entropyClasses())

	report := s.backtest("x_in_high_anomalous.entropy_x_in_low", query.Range{})
	assert.Equal(t, 1, report.Count)
	assert.Equal(t, s.backtest("x_in_high_anomalous", query.Range{}).HeldSeconds, report.HeldSeconds)
	assert.Contains(t, report.Notes[0], "x_in_entropy")
}

func TestSecondBurstOfAnotherKindGetsItsOwnClassAndIncident(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.traffic(50, 50, 200)
	s.traffic(5000, 3, 1)
	s.traffic(50, 50, 3)
	s.traffic(4000, 99, 1)
	s.traffic(50, 50, 3)
	assert.Equal(t, []string{"entropy_x_in_high"}, s.entropyClasses())
	require.Len(t, s.kept(), 2)
	assert.Equal(t, "high", evidence.Telling(s.kept(), s.clock).Traffic.Band)
}

func TestIncidentOutlivesACrashAndDamageBesideIt(t *testing.T) {
	s := simulate(t, time.Minute, "")
	s.traffic(50, 50, 200)
	start := s.clock
	s.traffic(2000, 10, 1)
	s.traffic(9000, 2, 1)
	s.crash()
	s.log = nil
	folder := evidence.Episodes(s.dirs.Daemon)
	require.NoError(t, os.WriteFile(folder.Path(evidence.NewID("cpu", monday)), []byte(`{"version":1,"id`), 0o600))
	s.start()
	s.traffic(3000, 10, 1)
	s.traffic(50, 50, 1)

	require.Len(t, s.kept(), 1)
	i := s.kept()[0]
	assert.Equal(t, "x_in_high_anomalous", i.Class())
	assert.WithinDuration(t, start, i.Start, 0)
	assert.Equal(t, 3*time.Minute, i.Duration())
	assert.WithinDuration(t, start.Add(time.Minute), i.Peak.Time, 0)
	assert.Equal(t, []evidence.Share{{Name: "192.0.2.7", Value: 8998}}, i.Traffic.Addresses)
	assert.Contains(t, i.Reason, "the usual")
	assert.Contains(t, strings.Join(s.log, "\n"), "-cpu.json is damaged")
	for path, mode := range map[string]os.FileMode{string(folder): 0o700, folder.Path(i.ID): 0o600} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm())
	}
}

func TestEvidenceThatCannotBeSavedIsReportedAndSavedLater(t *testing.T) {
	s := simulate(t, time.Minute, "[observable.x]\nlimit_above = 500")
	obstacle := string(evidence.Episodes(s.dirs.Daemon))
	require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
	s.x(1000, 2)
	assert.Contains(t, s.classes(), "x_high_limit")
	assert.Contains(t, s.notice("evidence"), "not being saved")
	s.x(100, 30)
	require.NoError(t, os.Remove(obstacle))
	s.x(100, 1)
	assert.Empty(t, s.notice("evidence"))
	require.Len(t, s.kept(), 1)
	assert.Equal(t, "x_high_limit", s.kept()[0].Class())
}

func TestPacketSettingsAreReadAndRefusedWithTheirLine(t *testing.T) {
	s := simulate(t, time.Minute, "[packets]\nloopback = true\ncpu_percent = 10\ninterfaces = ['en*']")
	assert.Equal(t, sensors.Packets{Loopback: true, CPUPercent: 10, Interfaces: []string{"en*"}}, s.config.Sensors.Packets)
	s.writeSettings("[packets]\ncpu_percent = 200")
	s.reload()
	s.x(100, 1)
	assert.Contains(t, s.notice("settings"), "envd.toml:3: packets: cpu_percent is 200")
}
