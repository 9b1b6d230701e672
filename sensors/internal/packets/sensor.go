package packets

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"homeostat/internal/series"
	"homeostat/sensors/internal/sensing"
	"homeostat/sensors/internal/sockets"
)

const defaultCPUPercent = 5

// Options say where to capture and at what cost.
type Options struct {
	Loopback bool
	// Interfaces holds names or globs; empty means all but loopback.
	Interfaces []string
	// CPUPercent is a share of one core; 0 means the default.
	CPUPercent float64
}

// period is what was captured between two samples.
type period struct {
	flows []flow
	span  time.Duration
	// scale makes up for drops that no packet in the flows stands for yet.
	scale float64
	// read and dropped count what passed the kernel's filter, which took at worst one packet in oneIn.
	read, dropped int64
	oneIn         uint32
	// merged says that some packets were too long to have been one on the wire.
	merged   bool
	topology *topology
}

// Sensor captures from its first reading until it is closed.
type Sensor struct {
	services    []sockets.Service
	observables []series.Observable
	options     Options
	capture     *capture
	// delay is how long the kernel may hold a packet back from the capture.
	delay time.Duration
	// forwards and merges stay set, so that observables and notes do not come and go.
	forwards, merges bool
}

// New returns a sensor that has not yet touched the host.
func New(services []sockets.Service, options Options) *Sensor {
	options.CPUPercent = cmp.Or(options.CPUPercent, defaultCPUPercent)
	return &Sensor{services: services, observables: observables(services), options: options}
}

// Observables implements sensing.Sensor.
func (s *Sensor) Observables() []series.Observable { return s.observables }

// delayFor is long where a sample has time to wait, since each delay ends in a wake-up.
func delayFor(budget time.Duration) time.Duration {
	if budget < time.Second/2 {
		return 8 * time.Millisecond
	}
	return 100 * time.Millisecond
}

// Read implements sensing.Sensor. A host that does not allow capture has no readings, and no fault.
func (s *Sensor) Read(ctx context.Context, round sensing.Round) (report sensing.Report, err error) {
	delay := delayFor(round.Budget)
	if delay < s.delay {
		s.stop()
	}
	var p period
	if s.capture == nil {
		s.delay = delay
		s.capture, p.topology, err = startCapture(s.services, s.options, delay, round.Now)
	} else {
		p, err = s.capture.cut(ctx)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		report.Notef("not captured without CAP_NET_RAW; grant it with `setcap cap_net_raw+ep` on envd, or AmbientCapabilities=CAP_NET_RAW in its unit")
	case errors.Is(err, errors.ErrUnsupported):
		report.Notef("not captured, as this system does not offer Linux's packet sockets")
	case err != nil:
		s.stop()
		return report, sensing.Failf("cannot capture", "%w; it is tried again at each sample, unless you set off = true under [packets]", err)
	default:
		s.addReadings(&report, p)
		s.addNotes(&report, p)
	}
	return report, nil
}

func (s *Sensor) addReadings(report *sensing.Report, p period) {
	s.forwards = s.forwards || p.topology.routes || p.topology.bridges
	known := p.span > 0 && p.topology.watched > 0 && (p.read > 0 || p.dropped == 0)
	for i, observable := range s.observables {
		switch {
		case direction(i)%directions == forwarded && !s.forwards:
		case !known:
			report.Add(observable.Unknown())
		default:
			f := &p.flows[i]
			packets := f.packets * p.scale
			report.Add(observable.From(packets/p.span.Seconds(), f.peers.Sources(packets/float64(f.peers.Events()))))
		}
	}
}

func (s *Sensor) addNotes(report *sensing.Report, p period) {
	if p.topology.watched == 0 && len(s.options.Interfaces) > 0 {
		report.Problemf("no interface matches %q; see `ip link` for their names", s.options.Interfaces)
	} else if p.topology.watched == 0 {
		report.Readings = nil
		report.Notef("there is no interface but loopback, which is counted only with loopback = true under [packets]")
	}
	if p.dropped > 0 {
		report.Notef("the kernel dropped %d of %d packets, which the rates make up for", p.dropped, p.dropped+p.read)
	}
	if p.oneIn > 1 {
		report.Notef("sampling as few as 1 packet in %d to stay within %v%% of a core, so rates are estimates", p.oneIn, s.options.CPUPercent)
	}
	if s.merges = s.merges || p.merged; s.merges {
		report.Notef("segments that are merged by GRO or GSO count as one packet")
	}
}

func (s *Sensor) stop() {
	if s.capture != nil {
		s.capture.close()
		s.capture = nil
	}
}

// Close ends the capture without waiting for it.
func (s *Sensor) Close() error {
	s.stop()
	return nil
}
