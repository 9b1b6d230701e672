package main

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"time"

	"homeostat/internal/testutil/workload"
)

// entrant is a monitor with its readings at the start and the end of the measured rounds.
type entrant struct {
	name  string
	start func(dir string) (monitor, error)
	monitor
	first, last reading
}

type reading struct {
	usage
	samples int64
}

// sampling compares what one sample of a busy host costs. The monitors take turns, so that
// whatever else slows the machine slows them alike.
func sampling(b bench) (table, error) {
	var load workload.Load
	defer load.Stop()
	if err := b.fill(&load); err != nil {
		return table{}, err
	}
	defer keepStirring(&load, b.services/busyOneIn)()
	baseline := &entrant{name: "node_exporter", start: startNodeExporter}
	entrants := []*entrant{
		{name: "envd", start: func(dir string) (monitor, error) { return b.startEnvd(dir) }}, baseline,
		{name: "process-exporter", start: startProcessExporter}, {name: "monit", start: startMonit}, {name: "cf-monitord", start: startCfMonitord},
	}
	for _, e := range entrants {
		dir, err := b.folder(e.name)
		if err == nil {
			e.monitor, err = e.start(dir)
		}
		if errors.Is(err, exec.ErrNotFound) {
			return table{}, fmt.Errorf("%w; install the peers: apt-get install prometheus-node-exporter prometheus-process-exporter monit cfengine3", err)
		}
		if err != nil {
			return table{}, err
		}
		defer e.stop()
	}
	floor, err := b.takeTurns(entrants)
	if err != nil {
		return table{}, err
	}
	result := table{
		title: fmt.Sprintf("One sample, with %d processes in %d services, of which %d are busy, and %d connections (two sockets each)",
			load.Processes(), b.services, b.services/busyOneIn, b.connections),
		rows: [][]string{{"monitor", "samples", "CPU ms", "in children", "against node_exporter", "resident MiB"}},
	}
	for _, e := range entrants {
		result.rows = append(result.rows, e.row(baseline))
	}
	result.rows = append(result.rows, []string{"the floor", fmt.Sprint(b.rounds), milliseconds(floor), "-", against(floor, baseline.cpu()), "-"})
	return result, nil
}

// fill connects to port 80, which every monitor that counts by service watches.
func (b bench) fill(load *workload.Load) error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 80})
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := load.AddConnections(listener, b.connections); err != nil {
		return err
	}
	if err := load.AddProcesses(b.processes - load.Processes()); err != nil {
		return err
	}
	return load.Spread(b.services)
}

// busyOneIn is how many services there are for each that runs between any two samples. An idle one costs envd less.
const busyOneIn = 4

// keepStirring keeps so many services busy until it is told to stop.
func keepStirring(load *workload.Load, count int) (stop func()) {
	ticker, stopped := time.NewTicker(300*time.Millisecond), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				load.Stir(count)
			case <-stopped:
				return
			}
		}
	}()
	return func() { stopped <- struct{}{} }
}

// takeTurns begins with a round that is not counted, to leave start-up out. It returns the floor's mean.
func (b bench) takeTurns(entrants []*entrant) (floor time.Duration, err error) {
	for round := range b.rounds + 1 {
		for _, e := range entrants {
			samples, err := e.sample()
			if err != nil {
				return 0, err
			}
			used, err := e.usage()
			if err != nil {
				return 0, err
			}
			if e.last = (reading{used, samples}); round == 0 {
				e.first = e.last
			}
		}
		least, err := samplingFloor(2 * b.connections)
		if err != nil {
			return 0, err
		}
		if round > 0 {
			floor += least / time.Duration(b.rounds)
		}
	}
	return floor, nil
}

func (e *entrant) samples() int64 { return e.last.samples - e.first.samples }

func (e *entrant) cpu() time.Duration { return (e.last.cpu - e.first.cpu) / time.Duration(e.samples()) }

func (e *entrant) row(baseline *entrant) []string {
	return []string{
		e.name,
		fmt.Sprint(e.samples()),
		milliseconds(e.cpu()),
		milliseconds((e.last.children - e.first.children) / time.Duration(e.samples())),
		against(e.cpu(), baseline.cpu()),
		fmt.Sprintf("%.1f", float64(e.last.residentBytes)/(1<<20)),
	}
}
