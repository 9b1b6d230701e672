package sensors

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"homeostat/internal/series"
	"homeostat/internal/text/plaintext"
	"homeostat/sensors/internal/sensing"
)

const (
	// builtinTimeout is how late a built-in sensor's answer may come and still be used.
	builtinTimeout = 5 * time.Second
	// stopGrace is the time that a sensor gets, once told to stop, to end its command and say why.
	stopGrace = 500 * time.Millisecond
)

// plan is a sensor as the settings ask for it.
type plan struct {
	name string
	// definition changes when a running sensor has to be replaced.
	definition string
	timeout    time.Duration
	// measure names a user's measure, which may be slow without being at fault.
	measure string
	// instances marks a sensor whose observables come again with the names of instances added.
	instances bool
	// peers marks a sensor whose observables have sources, and so entropies.
	peers bool
	// external marks a sensor that runs a command or contacts a server.
	external bool
	// unobserved marks a sensor that gives no observables.
	unobserved bool
	sensor     sensing.Sensor
}

// wanted reports whether any observable that the sensor could give is switched on. One that has none goes by its own name.
func (p plan) wanted(off series.Globs) bool {
	if p.unobserved {
		return !off.Has(p.name)
	}
	return slices.ContainsFunc(p.sensor.Observables(), func(o series.Observable) bool {
		// Only a glob that covers every instance matches the asterisk itself.
		return !off.Has(o.Name) || p.instances && !off.Has(o.Name+"_*")
	})
}

// chosenNames reports whether the names of the sensor's observables come from the settings: a measure's, or a port's.
func (p plan) chosenNames() bool { return p.measure != "" || p.peers }

// idle stands in for a sensor that must not run. Its observables are unknown.
type idle struct{ sensing.Sensor }

func (s idle) Read(context.Context, sensing.Round) (report sensing.Report, _ error) {
	for _, o := range s.Observables() {
		if !series.IsGlob(o.Name) {
			report.Add(o.Unknown())
		}
	}
	return report, nil
}

// runner keeps one sensor from delaying or harming the others.
type runner struct {
	plan
	call   sensing.Call[sensing.Report]
	life   context.Context
	cancel context.CancelFunc
	// reading is held while the sensor works, so that it is closed only afterwards.
	reading *sync.Mutex
	// last is what goes unknown when the sensor fails.
	last       []series.Observable
	lastHealth series.Health
}

// adopt takes on a new sensor. A call outstanding on the old one still blocks further calls.
func (r *runner) adopt(p plan) {
	r.stop()
	*r = runner{plan: p, call: r.call, reading: new(sync.Mutex)}
	r.last = slices.DeleteFunc(slices.Clone(p.sensor.Observables()), func(o series.Observable) bool { return series.IsGlob(o.Name) })
}

// stop ends the sensor's work and releases what it holds, without waiting for either.
func (r *runner) stop() {
	if r.cancel != nil {
		r.cancel()
	}
	r.call.Discard()
	if closer, ok := r.sensor.(io.Closer); ok {
		go func(reading *sync.Mutex) {
			reading.Lock()
			defer reading.Unlock()
			_ = closer.Close() // sensors only read, so nothing can be lost
		}(r.reading)
	}
	r.plan = plan{}
}

func (r *runner) begin(round sensing.Round) {
	if r.cancel == nil {
		r.life, r.cancel = context.WithCancel(context.Background())
	}
	life, sensor, timeout, reading := r.life, r.sensor, r.timeout, r.reading
	r.call.Begin(round.Budget, timeout+stopGrace, func() (sensing.Report, error) {
		reading.Lock()
		defer reading.Unlock()
		if err := life.Err(); err != nil {
			return sensing.Report{}, err
		}
		ctx, cancel := context.WithTimeout(life, timeout)
		defer cancel()
		return sensor.Read(ctx, round)
	})
}

func (r *runner) collect(ctx context.Context) (sensing.Report, series.Health) {
	outcome, answered := r.call.Await(ctx)
	if !answered {
		return sensing.Report{Readings: r.unknown()}, r.noAnswer()
	}
	report, detail := outcome.Value, plaintext.Safe(outcome.Value.Detail)
	if outcome.Err != nil {
		failure := sensing.ReadError{Summary: "no reading", Cause: outcome.Err}
		errors.As(outcome.Err, &failure)
		report, detail = sensing.Report{Readings: r.unknown(), Problems: []string{failure.Summary}}, plaintext.Safe(failure.Cause.Error())
	}
	r.last = r.last[:0]
	for i := range report.Readings {
		r.last = append(r.last, report.Readings[i].Observable)
	}
	r.lastHealth = series.Health{Sensor: r.name, Measure: r.measure, Problem: sentence(report.Problems), Detail: detail, Note: sentence(report.Notes)}
	return report, r.lastHealth
}

// noAnswer explains a missing answer, in words that stay the same from sample to sample.
func (r *runner) noAnswer() series.Health {
	health := series.Health{Sensor: r.name, Measure: r.measure}
	switch {
	case r.measure == "":
		health.Problem = "no answer in time; the host may be overloaded, or the interval too short"
	case r.call.Age() > r.timeout+stopGrace:
		health.Problem = "no answer within its timeout of " + r.timeout.String() + "; check that the filesystem it reads still responds"
	case r.lastHealth.Problem != "":
		health.Problem, health.Detail = r.lastHealth.Problem, r.lastHealth.Detail
	default:
		health.Note = "still measuring; the reading goes into a later sample"
	}
	return health
}

func (r *runner) unknown() []series.Reading {
	readings := make([]series.Reading, len(r.last))
	for i, observable := range r.last {
		readings[i] = observable.Unknown()
	}
	return readings
}

// sentence joins remarks, which may quote the host, into one line that is safe to print.
func sentence(remarks []string) string { return plaintext.Safe(strings.Join(remarks, "; ")) }
