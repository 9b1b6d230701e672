package main

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"time"

	"homeostat/internal/testutil/workload"
	"homeostat/learn"
)

// trained is after how many samples envd judges every series, and the host.
const trained = learn.HostWarmUp + 20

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
	listener, err := b.fill(&load)
	if err != nil {
		return table{}, err
	}
	defer listener.Close()
	defer keepDoing(func() { load.Stir(b.services / busyOneIn) })()
	baseline := &entrant{name: "node_exporter", start: startNodeExporter}
	entrants := []*entrant{
		{name: "envd", start: func(dir string) (monitor, error) { return b.startEnvd(dir) }}, baseline,
		{name: "process-exporter", start: startProcessExporter}, {name: "atop", start: startAtop},
		{name: "monit", start: startMonit}, {name: "cf-monitord", start: startCfMonitord},
	}
	for _, e := range entrants {
		dir, err := b.folder(e.name)
		if err == nil {
			e.monitor, err = e.start(dir)
		}
		if errors.Is(err, exec.ErrNotFound) {
			return table{}, fmt.Errorf("%w; install the peers: apt-get install prometheus-node-exporter prometheus-process-exporter atop monit cfengine3", err)
		}
		if err != nil {
			return table{}, err
		}
		defer e.stop()
	}
	// A daemon that is still learning has less to do. It learns beside the peers, whose work would otherwise be an incident.
	for entrants[0].last.samples < trained {
		if err := takeTurn(entrants); err != nil {
			return table{}, err
		}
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

	// While no connection opens or ends, envd need not list them again.
	defer keepDoing(func() { visit(listener) })()
	if _, err := b.takeTurns(entrants[:2]); err != nil {
		return table{}, err
	}
	for _, e := range entrants[:2] {
		e.name += ", as connections come and go"
		result.rows = append(result.rows, e.row(baseline))
	}
	return result, nil
}

func visit(listener net.Listener) {
	if client, err := net.Dial("tcp", listener.Addr().String()); err == nil {
		defer client.Close()
		if server, err := listener.Accept(); err == nil {
			server.Close()
		}
	}
}

// fill connects to port 80, which every monitor that counts by service watches.
func (b bench) fill(load *workload.Load) (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 80})
	if err != nil {
		return nil, err
	}
	err = load.AddConnections(listener, b.connections)
	if err == nil {
		err = load.AddProcesses(b.processes - load.Processes())
	}
	if err == nil {
		err = load.Spread(b.services)
	}
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// busyOneIn is how many services there are for each that runs between any two samples. An idle one costs envd less.
const busyOneIn = 4

// keepDoing does something between any two of envd's samples, until it is told to stop.
func keepDoing(job func()) (stop func()) {
	ticker, stopped := time.NewTicker(300*time.Millisecond), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				job()
			case <-stopped:
				return
			}
		}
	}()
	return func() { stopped <- struct{}{} }
}

// takeTurn has each monitor take a sample.
func takeTurn(entrants []*entrant) (err error) {
	for _, e := range entrants {
		if e.last.samples, err = e.sample(); err != nil {
			return err
		}
		if e.last.usage, err = e.usage(); err != nil {
			return err
		}
	}
	return nil
}

// takeTurns begins with a round that is not counted. It returns the floor's mean.
func (b bench) takeTurns(entrants []*entrant) (floor time.Duration, err error) {
	err = takeTurn(entrants)
	for _, e := range entrants {
		e.first = e.last
	}
	for round := 0; round < b.rounds && err == nil; round++ {
		var least time.Duration
		least, err = samplingFloor(2 * b.connections)
		floor, err = floor+least/time.Duration(b.rounds), errors.Join(err, takeTurn(entrants))
	}
	return floor, err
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
		mebibytes(e.last.residentBytes),
	}
}
