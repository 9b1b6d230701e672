package demo

import (
	"cmp"
	"context"
	"math"
	"net/netip"
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/sensors"
)

// services are the simulated connections that have remote addresses, and the fault that floods each.
var services = map[string]struct {
	port  uint16
	fault string
}{
	"www_in": {80, "web flood"}, "wwws_in": {443, "web flood"}, "ssh_in": {22, "password guessing"},
	"smtp_out": {25, ""}, "imaps_in": {993, ""},
}

// sources invents who is behind some connections: one address each, but in a flood most from
// three. The addresses are those reserved for documentation.
func sources(name string, connections float64, fault string) *series.Sources {
	const named, visitors = 10, 250
	service, ok := services[name]
	if !ok || connections < 1 {
		return nil
	}
	s := &series.Sources{Events: int64(connections), Ports: []series.PortCount{{Key: service.port, Count: int64(connections)}}}
	left := s.Events
	add := func(address [4]byte, count int64) {
		if count == 0 {
			return
		}
		if s.Distinct, left = s.Distinct+1, left-count; len(s.Addresses) < named {
			s.Addresses = append(s.Addresses, series.AddressCount{Key: netip.AddrFrom4(address), Count: count})
		}
		share := float64(count) / connections
		s.Entropy -= 100 * share * math.Log(share) / math.Log(max(2, min(connections, 256)))
	}
	if fault != "" && fault == service.fault {
		for i, share := range []float64{0.82, 0.07, 0.04} {
			add([4]byte{203, 0, 113, byte(66 + 7*i)}, int64(share*connections))
		}
	}
	for i := int64(0); left > 0; i++ {
		add([4]byte{198, 51, 100, byte(1 + i*37%visitors)}, (left+visitors-i-1)/(visitors-i))
	}
	return s
}

// command is a simulated program, with its usual share of each measure.
type command struct {
	name, user, parent       string
	cpu, memory, count, disk float64
	// fault makes it take most of whatever has grown.
	fault string
	// service is the one that it runs in, if any.
	service string
}

var commands = []command{
	{"php-fpm", "www-data", "systemd", 0.45, 0.25, 0.25, 0.1, "web flood", "php-fpm"},
	{"postgres", "postgres", "systemd", 0.25, 0.43, 0.14, 0.6, "", "postgresql"},
	{"nginx", "www-data", "systemd", 0.2, 0.08, 0.1, 0.15, "", "nginx"},
	{"imap", "vmail", "dovecot", 0.06, 0.17, 0.4, 0.1, "", "dovecot"},
	{"smtp", "postfix", "master", 0.04, 0.05, 0.1, 0.05, "spam run", "postfix"},
	{name: "convert", user: "reports", parent: "cron", fault: "runaway processes"},
	{name: "indexer", user: "search", parent: "systemd", memory: 0.02, count: 0.01, fault: "memory leak", service: "indexer"},
	{name: "sshd", user: "root", parent: "sshd", fault: "password guessing"},
	{name: "pg_dump", user: "postgres", parent: "cron", fault: "disk filling"},
}

// Inspector invents the processes of the simulated host, to fit its readings.
type Inspector struct{ Host *Host }

// NoteNormal implements recorder.Inspector.
func (Inspector) NoteNormal(context.Context, time.Time) {}

// Look implements recorder.Inspector.
func (in Inspector) Look(_ context.Context, now time.Time, observables []series.Observable) (map[string]*evidence.Processes, time.Duration, error) {
	found := map[string]*evidence.Processes{}
	for _, o := range observables {
		found[o.Name] = in.rank(sensors.RankedBy(o), now)
	}
	return found, 0, nil
}

func (in Inspector) rank(by evidence.Measure, now time.Time) *evidence.Processes {
	const culpritsShare = 0.7
	h, fault := in.Host, in.Host.fault(now)
	p := &evidence.Processes{Time: now, By: by, Total: map[evidence.Measure]float64{
		evidence.CPU: processors * h.value("cpu"), evidence.Count: h.value("otherprocs"),
		evidence.Memory: h.value("mem_total") * h.value("mem_used") / 100, evidence.Disk: h.value("io_writtendata"),
		evidence.Growth: h.value("io_writtendata"),
	}[by]}
	isCulprit := func(c command) bool { return fault != "" && c.fault == fault }
	extra := 0.0
	if slices.ContainsFunc(commands, isCulprit) {
		extra = culpritsShare * p.Total
	}
	for _, c := range commands {
		share := map[evidence.Measure]float64{evidence.CPU: c.cpu, evidence.Count: c.count, evidence.Memory: c.memory, evidence.Disk: c.disk, evidence.Growth: c.disk}[by]
		usual := math.Floor(share * (p.Total - extra))
		value := usual
		if isCulprit(c) {
			if value += math.Floor(extra); by == evidence.Count || by == evidence.Memory {
				p.Normal, p.Changes = now.Add(-6*time.Hour), []evidence.Change{{Name: c.name, Before: usual, Now: value}}
			}
		}
		if value > 0 {
			p.Commands = addShare(p.Commands, evidence.Share{Name: c.name, Value: value, Parent: c.parent})
			p.Users = addShare(p.Users, evidence.Share{Name: c.user, Value: value})
		}
	}
	return p
}

// addShare keeps one share for each name, the largest first.
func addShare(shares []evidence.Share, s evidence.Share) []evidence.Share {
	if i := slices.IndexFunc(shares, func(old evidence.Share) bool { return old.Name == s.Name }); i >= 0 {
		shares[i].Value += s.Value
	} else {
		shares = append(shares, s)
	}
	slices.SortStableFunc(shares, func(a, b evidence.Share) int { return cmp.Compare(b.Value, a.Value) })
	return shares
}
