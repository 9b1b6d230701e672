package sensors

import (
	"testing"

	"homeostat/internal/series"

	"github.com/stretchr/testify/require"
)

func TestEntropyIsASeriesOnceThereAreEnoughEvents(t *testing.T) {
	seen := entropies{}
	after := func(events int64) result {
		reading := series.Observable{Name: "www_in"}.From(float64(events), &series.Sources{Events: events, Entropy: 40})
		return result{Sample{Readings: seen.extend([]series.Reading{reading})}, t}
	}
	after(9).absent("www_in_entropy")
	after(10).is("www_in_entropy", 40)
	after(9).unknown("www_in_entropy")
}

func TestPacketSettingsAreChecked(t *testing.T) {
	require.ErrorContains(t, Settings{Packets: Packets{CPUPercent: 101}}.Validate(), "cpu_percent")
	require.ErrorContains(t, Settings{Packets: Packets{Interfaces: []string{"["}}}.Validate(), "not a name or a glob")
	require.ErrorContains(t, Settings{Measures: []Measure{{Name: "icmp_in_entropy", File: "/x"}}}.Validate(), "kept for the entropy")
}
