package datasets

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var monday = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

func TestIncidentsMoveWhatTheyListAndLeaveOtherTimesAlone(t *testing.T) {
	end := monday.Add(14 * day)
	plan := PlanIncidents(3, monday, end)
	require.Len(t, plan, len(faults))
	options := HostOptions{Seed: 3, Start: monday, Interval: 5 * time.Minute}
	calm := NewHost(options)
	options.Incidents = plan
	troubled := NewHost(options)
	names, moved := calm.Names(), map[string]bool{}
	for now := monday; now.Before(end); {
		_, usual := calm.Next()
		var values []float64
		now, values = troubled.Next()
		require.GreaterOrEqual(t, slices.Min(values), 0.0)
		at := slices.IndexFunc(plan, func(i Incident) bool { return !now.Before(i.From) && now.Before(i.To.Add(time.Hour)) })
		if at < 0 {
			require.True(t, slices.Equal(usual, values), now)
			continue
		}
		for _, name := range plan[at].Observables {
			if i := slices.Index(names, name); float64(plan[at].Direction)*(values[i]-usual[i]) > max(2, usual[i]/2) {
				moved[plan[at].Name+name] = true
			}
		}
	}
	for _, incident := range plan {
		for _, name := range incident.Observables {
			require.True(t, moved[incident.Name+name], "%s: %s", incident.Name, name)
		}
	}
}

func TestHostKeepsOfficeHoursInItsOwnZone(t *testing.T) {
	tokyo := zone(t, "Asia/Tokyo")
	at := func(name string, date, hour, minute int) float64 {
		host := NewHost(HostOptions{Seed: 1, Zone: tokyo, Start: time.Date(2027, 3, date, hour, minute, 0, 0, tokyo).UTC()})
		_, values := host.Next()
		return values[slices.Index(host.Names(), name)]
	}
	require.Greater(t, at("wwws_in", 2, 11, 0), 2*at("wwws_in", 6, 11, 0), "Tuesday against Saturday")
	require.Greater(t, at("wwws_in", 2, 11, 0), 5*at("wwws_in", 2, 4, 0), "day against night")
	require.Greater(t, at("io_reads", 2, 2, 45), 50*at("io_reads", 2, 4, 45), "the nightly backup")
	require.Greater(t, at("io_reads", 7, 4, 45), 50*at("io_reads", 6, 4, 45), "Sunday's scrub")
}

func BenchmarkHostEightWeeks(b *testing.B) {
	for b.Loop() {
		host := NewHost(HostOptions{Start: monday})
		for range 56 * day / time.Minute {
			host.Next()
		}
	}
}
