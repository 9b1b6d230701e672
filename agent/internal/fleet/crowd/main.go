// Command crowd is the load of the fleet's benchmark: many hosts in one process, which use the agent's
// own client code against a real hub. It prints the rows of a table, as JSON. Package bench runs it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/runlog"
	"homeostat/internal/state/statedir"
)

// The budgets. That of time is for the ordinary round alone.
const (
	maxTime     = 30 * time.Second
	maxResident = 200 << 20
)

var errOverBudget = errors.New("over the budget")

// round is one visit of every host. Each has made some runs since its last.
type round struct {
	name         string
	runs, atOnce int
	timed        bool
}

func main() {
	state := flag.String("hub", "", "the hub's state `folder`")
	address := flag.String("address", "", "where the hub listens")
	pid := flag.Int("pid", 0, "the hub's process, which is killed at the end")
	scratch := flag.String("scratch", "", "`folder` for the hosts' histories")
	count := flag.Int("hosts", 2000, "how many hosts")
	flag.Parse()
	if err := run(statedir.Under(*state), *address, *pid, *scratch, *count, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(hub statedir.Dirs, address string, pid int, scratch string, count int, out io.Writer) error {
	if pid <= 1 || count < 1 {
		return errors.New("give the hub's -pid, and at least one host")
	}
	hosts, err := enrol(hub, address, scratch, count)
	if err != nil {
		return err
	}
	process, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	var missed error
	rows := [][]string{{"round", "at once", "seconds", "hub's CPU, s", "hub's peak, MiB", "records"}}
	for _, r := range []round{
		{"fetch a new revision, and report", 1, 200, false},
		{"find nothing new, and report", 1, 200, true},
		{"the same, all in the same instant", 1, count, false},
		{"report an hour's queue", 12, 200, false},
	} {
		row, err := r.measure(hosts, process)
		if errors.Is(err, errOverBudget) {
			missed = errors.Join(missed, fmt.Errorf("%s: %w", r.name, err))
		} else if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		rows = append(rows, row)
	}
	// What the hub has acknowledged must not depend on its ending well.
	if server, err := os.FindProcess(pid); err != nil || server.Kill() != nil {
		return fmt.Errorf("cannot kill the hub, process %d", pid)
	}
	if err := audit(&reports.Store{Dirs: hub}, hosts); err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(out).Encode(rows), missed)
}

func (r round) measure(hosts []*host, hub procfs.Proc) ([]string, error) {
	for _, h := range hosts {
		if err := h.run(r.runs); err != nil {
			return nil, err
		}
	}
	before, err := hub.Stat()
	if err != nil {
		return nil, err
	}
	visits, ctx := errgroup.WithContext(context.Background())
	visits.SetLimit(r.atOnce)
	begun := time.Now()
	for _, h := range hosts {
		visits.Go(func() error { return h.visit(ctx) })
	}
	if err := visits.Wait(); err != nil {
		return nil, err
	}
	took := time.Since(begun)
	after, noStat := hub.Stat()
	status, noStatus := hub.NewStatus()
	if err := errors.Join(noStat, noStatus); err != nil {
		return nil, err
	}
	if r.timed && took > maxTime || status.VmHWM > maxResident {
		err = fmt.Errorf("%w of %v and %d MiB; if the hub's CPU time is well below that, other work held it up", errOverBudget, maxTime, maxResident>>20)
	}
	return []string{
		r.name, fmt.Sprint(r.atOnce), fmt.Sprintf("%.1f", took.Seconds()), fmt.Sprintf("%.1f", after.CPUTime()-before.CPUTime()),
		fmt.Sprint(status.VmHWM >> 20), fmt.Sprint(r.runs * len(hosts)),
	}, err
}

// audit checks that the hub has each record of each host, once and in order.
func audit(reports *reports.Store, hosts []*host) error {
	for _, h := range hosts {
		var stored uint64
		inOrder := true
		if err := reports.Records(h.key.Fingerprint, func(r runlog.Record) {
			stored++
			inOrder = inOrder && r.Sequence == stored && r.Seed == h.number
		}); err != nil {
			return err
		}
		if !inOrder || stored != h.runs {
			return fmt.Errorf("host %d made %d records, and the hub has %d (its own, in order: %t)", h.number, h.runs, stored, inOrder)
		}
	}
	return nil
}

func enrol(hub statedir.Dirs, address, scratch string, count int) (hosts []*host, err error) {
	key, err := identity.LoadKey(hub)
	if err != nil {
		return nil, err
	}
	var peers []identity.Peer
	for number := range uint64(count) {
		h, err := newHost(number, scratch, identity.Peer{Name: "hub", Fingerprint: key.Fingerprint, Address: address})
		if err != nil {
			return nil, err
		}
		hosts, peers = append(hosts, h), append(peers, identity.Peer{Name: fmt.Sprintf("host%d", number), Fingerprint: h.key.Fingerprint})
	}
	return hosts, identity.Open(hub).Trust(peers...)
}
