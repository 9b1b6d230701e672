package sockets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"homeostat/internal/series"
	"homeostat/internal/state/statefile"
	"homeostat/internal/units"
	"homeostat/sensors/internal/sensing"
)

const (
	// confirmSamples is in how many samples in a row a socket must listen, so that those of a transfer or a test pass.
	confirmSamples = 3
	// newFor is how long a port counts as new before it is accepted.
	newFor = 30 * time.Minute
	// maxKnown bounds the ports that are remembered, beyond those that are open.
	maxKnown = 4096
	// diagBufferSize is the most that the kernel sends at once.
	diagBufferSize = 32 << 10
)

var (
	newPorts      = series.Observable{Name: "new_ports", Resource: series.Listeners, Description: "TCP ports that have newly been opened to the network", Unit: units.Count, MinChange: 0.5, Harmless: series.Directions{Low: true}, LimitAbove: new(0.0)}
	newLocalPorts = series.Observable{Name: "new_local_ports", Resource: series.Listeners, Description: "TCP ports that have newly been opened on loopback", Unit: units.Count, MinChange: 0.5, Harmless: series.Directions{Low: true}}
)

// listener is a TCP socket that listens.
type listener struct {
	address    netip.AddrPort
	inode, uid uint32
	// queued connections wait to be accepted. Beyond backlog, more are dropped.
	queued, backlog uint32
}

// describe takes the owner that findOwners gave, which may be none.
func (l listener) describe(o owner) string {
	if o.pid == 0 {
		return fmt.Sprintf("%s, of user %d (its process was not seen)", l.address, l.uid)
	}
	return fmt.Sprintf("%s, of %s (process %d, user %d)", l.address, o.command, o.pid, l.uid)
}

// service is what stays the same when a listener is opened again.
type service struct {
	// Port is zero for one that the kernel chose, which differs at each start. Program then stands for it.
	Port    uint16 `json:"port,omitempty"`
	Program string `json:"program,omitempty"`
	// Local is true on loopback.
	Local bool `json:"local,omitempty"`
}

type knownServices struct {
	// Services are in the order in which they were accepted.
	Services []service `json:"services"`
}

// trackedSocket is a listener that has been seen in each of the latest samples.
type trackedSocket struct {
	samples int
	// service is set once the socket is confirmed, unless it cannot be told.
	service *service
	detail  string
}

// Listeners counts the listening ports that this host has not had before. Those that are open at the
// very first sample are taken as known.
type Listeners struct {
	buffer []byte
	// sockets are by inode.
	sockets map[uint32]*trackedSocket
	// fresh are the services that count as new, with the time when each was confirmed.
	fresh map[service]time.Time
	// known is nil until the first sample. order has the same services, oldest first.
	known map[service]bool
	order []service
	// unsaved is true if known has more than the file. A file that is not ours to replace is left alone.
	unsaved   bool
	leftAlone error
}

// Observables implements sensing.Sensor.
func (*Listeners) Observables() []series.Observable {
	return []series.Observable{newPorts, newLocalPorts}
}

// Read implements sensing.Sensor.
func (s *Listeners) Read(ctx context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	if !round.Live() {
		return report, nil
	}
	if s.buffer == nil {
		s.buffer, s.fresh = make([]byte, diagBufferSize), map[service]time.Time{}
	}
	listeners, err := readListeners(ctx, s.buffer)
	if errors.Is(err, errors.ErrUnsupported) {
		report.Notef("new ports are not noticed, as that needs Linux's sock_diag")
		return report, nil
	} else if err != nil {
		return report, sensing.Failf("cannot list listening ports", "%w", err)
	}
	baseline := s.known == nil && !s.load(round, &report)
	open := s.track(ctx, round, listeners, baseline)

	now, exposed, local := round.Now(), newPorts.Is(0), newLocalPorts.Is(0)
	for svc, detail := range open {
		if baseline {
			s.accept(svc)
		}
		if s.isKnown(svc) {
			continue
		}
		s.fresh[svc] = cmp.Or(s.fresh[svc], now)
		reading := &exposed
		if svc.Local {
			reading = &local
		}
		reading.Value, reading.Details = reading.Value+1, append(reading.Details, detail)
	}
	slices.Sort(exposed.Details)
	slices.Sort(local.Details)
	report.Add(exposed, local)

	for svc, since := range s.fresh {
		if _, isOpen := open[svc]; !isOpen || now.Sub(since) >= newFor {
			s.accept(svc)
		}
	}
	if err := s.save(round, open); err != nil {
		report.Notef("the known ports are not saved, so some may be told again after a restart")
		report.Detail = err.Error()
	}
	return report, nil
}

// isKnown accepts on loopback a port that has been open to all, but not the reverse.
func (s *Listeners) isKnown(svc service) bool {
	return s.known[svc] || s.known[service{Port: svc.Port, Program: svc.Program}]
}

func (s *Listeners) accept(svc service) {
	delete(s.fresh, svc)
	s.known[svc], s.order, s.unsaved = true, append(s.order, svc), true
}

// track follows the sockets, and returns the services of the confirmed ones, each with a line about it.
// It searches for a socket's process once, and only if that is needed.
func (s *Listeners) track(ctx context.Context, round sensing.Round, listeners []listener, baseline bool) map[service]string {
	sockets := make(map[uint32]*trackedSocket, len(listeners))
	var confirmed []listener
	for _, l := range listeners {
		socket := cmp.Or(s.sockets[l.inode], &trackedSocket{})
		if sockets[l.inode], socket.samples = socket, socket.samples+1; baseline {
			socket.samples = confirmSamples
		}
		if socket.samples == confirmSamples {
			confirmed = append(confirmed, l)
		}
	}
	if s.sockets = sockets; len(confirmed) > 0 {
		s.identify(ctx, round, confirmed, baseline)
	}
	open := make(map[service]string, len(listeners))
	for _, l := range listeners {
		if socket := sockets[l.inode]; socket.service != nil && open[*socket.service] == "" {
			open[*socket.service] = socket.detail
		}
	}
	return open
}

func (s *Listeners) identify(ctx context.Context, round sensing.Round, confirmed []listener, baseline bool) {
	low, high := ephemeralPorts(round)
	ephemeral := func(l listener) bool { return l.address.Port() >= low && l.address.Port() <= high }
	var wanted []listener
	for _, l := range confirmed {
		svc := service{Port: l.address.Port(), Local: l.address.Addr().IsLoopback()}
		if !ephemeral(l) {
			s.sockets[l.inode].service = &svc
		}
		if ephemeral(l) && !svc.Local || !ephemeral(l) && !baseline && !s.isKnown(svc) {
			wanted = append(wanted, l)
		}
	}
	owners, complete := findOwners(ctx, round, wanted)
	for _, l := range wanted {
		socket, o := s.sockets[l.inode], owners[l.inode]
		if socket.detail = l.describe(o); ephemeral(l) && (o.pid != 0 || complete) {
			socket.service = &service{Program: cmp.Or(o.command, fmt.Sprint("user ", l.uid))}
		}
	}
}

// ephemeralPorts returns the range from which the kernel chooses.
func ephemeralPorts(round sensing.Round) (low, high uint16) {
	text, _ := os.ReadFile(round.Path("proc/sys/net/ipv4/ip_local_port_range"))
	_, _ = fmt.Sscan(string(text), &low, &high) // Without the file, the usual range stands.
	return cmp.Or(low, 32768), cmp.Or(high, 60999)
}

func knownFile(round sensing.Round) statefile.File[knownServices] {
	return statefile.File[knownServices]{Path: filepath.Join(round.StateDir, "ports.json"), Version: 1, MaxBytes: 8 << 20}
}

// load reports whether an earlier run has left what it knew.
func (s *Listeners) load(round sensing.Round, report *sensing.Report) bool {
	if s.known = map[service]bool{}; round.StateDir == "" {
		return false
	}
	saved, err := knownFile(round).Read()
	if errors.Is(err, statefile.ErrDamaged) {
		report.Problemf("ports.json was damaged, so the ports that are open now are taken as known")
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.leftAlone = err
	}
	for _, svc := range saved.Services {
		s.accept(svc)
	}
	s.unsaved = err != nil
	return err == nil
}

// save first forgets the oldest services that are closed, if there are too many.
func (s *Listeners) save(round sensing.Round, open map[service]string) error {
	if !s.unsaved {
		return nil
	}
	if excess := len(s.order) - maxKnown; excess > 0 {
		s.order = slices.DeleteFunc(s.order, func(svc service) bool {
			if _, isOpen := open[svc]; !isOpen && excess > 0 {
				excess, s.known[svc] = excess-1, false
			}
			return !s.known[svc]
		})
		maps.DeleteFunc(s.known, func(_ service, kept bool) bool { return !kept })
	}
	err := s.leftAlone
	if err == nil && round.StateDir != "" {
		err = knownFile(round).Write(knownServices{s.order})
	}
	s.unsaved = err != nil
	return err
}
