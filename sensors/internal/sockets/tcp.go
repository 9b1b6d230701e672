package sockets

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

var (
	retransmits = series.Observable{Name: "tcp_retransmits", Description: "TCP segments that were sent again", Unit: units.PerSecond, MinChange: 20, Harmless: series.Directions{Low: true}}
	overflows   = series.Observable{Name: "listen_overflows", Description: "Connections dropped because a listener's queue was full", Unit: units.PerSecond, MinChange: 0.2, Harmless: series.Directions{Low: true}}
)

// TCP measures the kernel's counters of trouble in the daemon's own network namespace, over IPv4 and IPv6.
type TCP struct{ retransmits, overflows sensing.Rate }

// Observables implements sensing.Sensor.
func (*TCP) Observables() []series.Observable { return []series.Observable{retransmits, overflows} }

// Read implements sensing.Sensor.
func (t *TCP) Read(ctx context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	for _, c := range []struct {
		observable        series.Observable
		rate              *sensing.Rate
		file, group, name string
	}{
		{retransmits, &t.retransmits, "proc/net/snmp", "Tcp", "RetransSegs"},
		{overflows, &t.overflows, "proc/net/netstat", "TcpExt", "ListenOverflows"},
	} {
		text, err := os.ReadFile(round.Path(c.file))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return report, sensing.Failf("cannot read TCP's counters", "%w; check that /proc is open to the daemon's user", err)
		}
		if count, ok := mibCounter(string(text), c.group, c.name); ok {
			reading := c.observable.IsIf(c.rate.Next(float64(count), round.Now()))
			if c.rate == &t.overflows && reading.Value > 0 && round.Live() {
				reading.Details = fullQueues(ctx, round)
			}
			report.Add(reading)
		}
	}
	return report, nil
}

// mibCounter reads a table in which each group has a line of names and then a line of values.
func mibCounter(text, group, name string) (count uint64, ok bool) {
	column := -1
	for line := range strings.Lines(text) {
		rest, ours := strings.CutPrefix(line, group+":")
		if !ours {
			continue
		}
		if fields := strings.Fields(rest); column < 0 {
			column = slices.Index(fields, name)
		} else if column < len(fields) {
			count, err := strconv.ParseUint(fields[column], 10, 64)
			return count, err == nil
		}
	}
	return 0, false
}

// fullQueues names the listeners that are full at this moment.
func fullQueues(ctx context.Context, round sensing.Round) (lines []string) {
	all, _ := readListeners(ctx, make([]byte, diagBufferSize)) // The count stands without them.
	full := slices.DeleteFunc(all, func(l listener) bool { return l.queued == 0 || l.queued < l.backlog })
	owners, _ := findOwners(ctx, round, full)
	for _, l := range full {
		lines = append(lines, fmt.Sprintf("%s: its queue of %d is full", l.describe(owners[l.inode]), l.backlog))
	}
	return lines
}
