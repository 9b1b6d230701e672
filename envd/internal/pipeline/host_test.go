package pipeline_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/datasets"
	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
	"homeostat/learn"
	"homeostat/sensors"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "first seed of the simulated host")
	seeds     = flag.Uint64("seeds", 2, "number of seeds")
	weeks     = flag.Int("weeks", 3, "length of each simulation")
	strength  = flag.Float64("strength", learn.DefaultStrength, "the policy's strength")
)

// notEverywhere repeats the defaults of observables that a machine may lack.
var notEverywhere = []series.Observable{
	{Name: "swap_used", MinChange: 10, Harmless: series.Directions{Low: true}},
	{Name: "mem_swap", MinChange: 256 << 20, Harmless: series.Directions{High: true}},
	{Name: "mem_freeswap", MinChange: 256 << 20, Harmless: series.Directions{High: true, Low: true}},
	{Name: "pressure_cpu", MinChange: 20, Harmless: series.Directions{Low: true}},
	{Name: "pressure_memory", MinChange: 5, Harmless: series.Directions{Low: true}},
	{Name: "pressure_io", MinChange: 15, Harmless: series.Directions{Low: true}},
	{Name: "conntrack", MinChange: 5, Harmless: series.Directions{Low: true}},
}

// defaults are the daemon's own, from its sensors wherever this machine has them.
func defaults(t *testing.T) map[string]series.Observable {
	host, err := sensors.New(sensors.Settings{Packets: sensors.Packets{Off: true}})
	require.NoError(t, err)
	defer host.Close()
	all := map[string]series.Observable{}
	for _, o := range notEverywhere {
		all[o.Name] = o
	}
	for _, r := range host.Sample(t.Context()).Readings {
		all[r.Name] = r.Observable
	}
	for _, name := range datasets.NewHost(datasets.HostOptions{}).Names() {
		if _, ok := all[name]; !ok {
			testenv.Unavailable(t, "this machine has no %s, so its defaults are unknown", name)
		}
	}
	return all
}

// simulateHost returns the notices that a simulated host causes from its first minute on.
func simulateHost(known map[string]series.Observable, options datasets.HostOptions, end time.Time) (notices []alert.Notice) {
	host := datasets.NewHost(options)
	settings := pipeline.Settings{Incidents: incident.DefaultPolicy(time.UTC), Rules: func(o series.Observable) pipeline.Rules {
		return pipeline.Rules{Learning: learn.Settings{MinChange: o.MinChange}, Harmless: o.Harmless}
	}}
	settings.Host.Strength = *strength
	p, in := pipeline.New(settings), pipeline.Input{Interval: time.Minute}
	for _, name := range host.Names() {
		in.Readings = append(in.Readings, known[name].Is(0))
	}
	var limiter alert.Limiter
	for now, values := host.Next(); now.Before(end); now, values = host.Next() {
		for i, value := range values {
			in.Readings[i].Value = value
		}
		in.Time = now
		notices = append(notices, limiter.Step(alert.DefaultPolicy(), now, p.Step(&in).Outcome)...)
	}
	return notices
}

// openedFor returns the first notices, sent while a fault lasted, of threads that name one of its observables.
func openedFor(p datasets.Incident, notices []alert.Notice) (opened []alert.Notice) {
	named := func(c evidence.Concern) bool { return slices.Contains(p.Observables, c.Name) }
	for _, n := range notices {
		if n.Kind == incident.Opened && !n.Time.Before(p.From) && n.Time.Before(p.To) &&
			slices.ContainsFunc(notices, func(m alert.Notice) bool { return m.Incident == n.Incident && slices.ContainsFunc(m.Concerns, named) }) {
			opened = append(opened, n)
		}
	}
	return opened
}

// openedDuring has the IDs of all incidents that opened while a fault lasted. A side effect with a thread of its own,
// such as swapping, is no false mail.
func openedDuring(p datasets.Incident, notices []alert.Notice) (ids []string) {
	for _, n := range notices {
		if n.Kind == incident.Opened && !n.Time.Before(p.From) && n.Time.Before(p.To) {
			ids = append(ids, n.Incident)
		}
	}
	return ids
}

func TestSimulatedHostMailsEachPlantedIncidentAndHardlyAnythingElse(t *testing.T) {
	known := defaults(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			start := monday.Add(time.Duration(seed*29%168) * time.Hour) // Any hour of the week.
			end := start.AddDate(0, 0, 7**weeks)
			planted := datasets.PlanIncidents(seed, start.AddDate(0, 0, 8), end)
			notices := simulateHost(known, datasets.HostOptions{Seed: seed, Start: start, Incidents: planted}, end)
			var genuine []string
			for _, p := range planted {
				opened := openedFor(p, notices)
				if assert.NotEmpty(t, opened, p.Name) {
					t.Logf("%s: mailed after %v", p.Name, opened[0].Time.Sub(p.From))
				}
				// A fault may bring a second kind of trouble, as heavy writing does when the disk is about to fill.
				assert.LessOrEqual(t, len(opened), 2, p.Name)
				genuine = append(genuine, openedDuring(p, notices)...)
			}
			falseMails, digests := 0, 0
			for _, n := range notices {
				if n.Kind == alert.Daily {
					digests++
				} else if !slices.Contains(genuine, n.Incident) { // A false incident's recovery is a false mail too.
					falseMails++
					t.Logf("false: day %.1f, %s, %s: %s", n.Time.Sub(start).Hours()/24, n.Time.Format("Mon 15:04"), n.Kind, n.Headline())
				}
			}
			t.Logf("total: %d planted, %d incidents for them, %d false mails, %d digests", len(planted), len(genuine), falseMails, digests)
			assert.LessOrEqual(t, falseMails, max(2, *weeks/2), "one false incident makes two")
		})
	}
}

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
