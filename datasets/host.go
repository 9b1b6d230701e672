package datasets

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// HostOptions choose a simulated host. The same options always give the same readings.
type HostOptions struct {
	Seed uint64
	// Start is the time of the first tick.
	Start time.Time
	// Interval is the time between ticks. Default one minute.
	Interval time.Duration
	// Zone is where the host's office and cron keep time. Default UTC.
	Zone *time.Location
	// Incidents are planted on the normal life, which they leave as it would have been. See PlanIncidents.
	Incidents []Incident
}

// Host simulates a small web and mail server with four processors and 8 GiB.
// Whatever shows its readings must say that they are simulated.
type Host struct {
	options HostOptions
	random  *rand.Rand
	now     time.Time
	names   []string
	index   map[string]int
	values  []float64

	// Slow wanderings, each of unit variance.
	mood, visitors, mail, memory float64
	// A burst multiplies the web traffic by 1+burst, and fades.
	burst float64
	load  float64
}

// NewHost returns a host before its first tick.
func NewHost(options HostOptions) *Host {
	options.Interval = cmp.Or(max(options.Interval, 0), time.Minute)
	options.Zone = cmp.Or(options.Zone, time.UTC)
	h := &Host{
		options: options,
		random:  rand.New(rand.NewPCG(options.Seed, 1)),
		now:     options.Start.In(options.Zone),
		names:   hostObservables(),
		index:   map[string]int{},
	}
	for i, name := range h.names {
		h.index[name] = i
	}
	h.values = make([]float64, len(h.names))
	return h
}

// Names lists the observables, in the order of Next's values. Names and units are the daemon's.
func (h *Host) Names() []string { return slices.Clone(h.names) }

// Next gives the next tick. The values are overwritten by the call after.
func (h *Host) Next() (time.Time, []float64) {
	now := h.now
	h.now = now.Add(h.options.Interval)
	work := h.demand(now)
	for _, incident := range h.options.Incidents {
		incident.disturb(&work, now)
	}
	h.measureProcesses(work)
	h.measureMemory(work)
	h.measureTraffic(work)
	return now, h.values
}

func hostObservables() []string {
	names := []string{
		"users", "rootprocs", "otherprocs", "zombies", "loadavg", "cpu", "iowait",
		"mem_used", "mem_total", "mem_free", "mem_cached", "swap_used", "mem_swap", "mem_freeswap",
		"pressure_cpu", "pressure_memory", "pressure_io", "diskfree", "inodesfree",
		"io_reads", "io_writes", "io_readdata", "io_writtendata", "net_in", "net_out", "conntrack",
	}
	for _, service := range []string{
		"ftp", "ssh", "telnet", "smtp", "www", "netbiosssn", "imap", "irc", "ldap", "wwws", "microsoft_ds", "ipp",
		"ldaps", "imaps", "mysql", "cfengine", "postgres", "www_alt", "mongo", "netbiosns", "netbiosdgm", "nfsd",
	} {
		names = append(names, service+"_in", service+"_out")
	}
	return names
}

func (h *Host) set(name string, value float64) float64 {
	h.values[h.index[name]] = value
	return value
}

// noisy scatters a positive amount by a factor.
func (h *Host) noisy(amount, spread float64) float64 {
	return amount * math.Exp(spread*h.random.NormFloat64())
}

// count draws a whole number whose variance is about its mean. It takes the same randomness whatever
// the mean, so that an incident does not change the readings after it.
func (h *Host) count(mean float64) float64 {
	chance := h.random.Float64()
	if mean > 30 {
		return max(0, math.Round(mean+math.Sqrt(2*mean)*math.Erfinv(2*chance-1)))
	}
	n := 0.0
	for share := math.Exp(-mean); chance > share && n < 100; share *= mean / n {
		chance -= share
		n++
	}
	return n
}

// wander moves a unit-variance random walk that forgets over the given time, whatever the interval.
func (h *Host) wander(x *float64, memory time.Duration) float64 {
	kept := h.kept(memory)
	*x = *x*kept + math.Sqrt(1-kept*kept)*h.random.NormFloat64()
	return *x
}

// kept is the share of something that outlasts one tick, if it fades with the given time constant.
func (h *Host) kept(memory time.Duration) float64 {
	return math.Exp(-h.options.Interval.Seconds() / memory.Seconds())
}
