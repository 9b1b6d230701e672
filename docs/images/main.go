// Images draws the README's picture from the simulated host, in the file that its argument names.
package main

import (
	"bytes"
	"log"
	"os"
	"slices"
	"time"

	"homeostat/datasets"
	"homeostat/graph"
	"homeostat/learn"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: images FILE.png")
	}
	var picture bytes.Buffer
	if err := graph.Week(&picture, graph.PNG, simulate()); err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(os.Args[1], picture.Bytes(), 0o644); err != nil {
		log.Fatal(err)
	}
}

// simulate runs the host for seven weeks and four days, with the incidents that touch its web server in the last week.
func simulate() graph.Series {
	const seed = 1
	start := time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)
	monday := start.AddDate(0, 0, 7*7)
	end := monday.Add((4*24 + 13) * time.Hour)
	s := graph.Series{
		Name: "wwws_in", Description: "Connections to port 443", Unit: "count", Source: "Simulated host",
		Model: learn.New(learn.Settings{}),
	}
	incidents := slices.DeleteFunc(datasets.PlanIncidents(seed, monday, end), func(in datasets.Incident) bool {
		return !slices.Contains(in.Observables, s.Name)
	})
	host := datasets.NewHost(datasets.HostOptions{Seed: seed, Start: start, Incidents: incidents})
	column := slices.Index(host.Names(), s.Name)
	for t, values := host.Next(); t.Before(end); t, values = host.Next() {
		band := s.Model.Expect(t)
		s.Record(t, band, s.Model.Observe(t, values[column]))
	}
	return s
}
