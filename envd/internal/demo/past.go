package demo

import (
	"cmp"
	"math"
	"strings"
	"time"

	"homeostat/internal/exchange/repairs"
	"homeostat/internal/series"
)

// deployLead is how long before the memory leak the agent rolled out what caused it.
const deployLead = 4 * time.Minute

// Processes invents the heaviest, for the readings that were last given at t. They agree with the services.
func (h *Host) Processes(t time.Time) (all []series.Process) {
	h.mu.Lock()
	defer h.mu.Unlock()
	fault := h.fault(t)
	for i, c := range commands {
		if c.service == "" && c.fault != fault {
			continue
		}
		p := series.Process{Command: c.name, User: c.user, PID: 800 + 137*i}
		p.Service = strings.ReplaceAll(cmp.Or(c.service, c.parent), "-", "_") // Its label.
		p.Count = max(1, int(math.Ceil(h.share(series.ServiceTasks, c, fault))))
		p.CPU, p.Memory, p.IO = h.share(series.ServiceCPU, c, fault), h.share(series.ServiceMemory, c, fault), h.share(series.ServiceIO, c, fault)
		all = append(all, p)
	}
	return all
}

// Repairs are those that the simulated agent has made by t.
func (h *Host) Repairs(t time.Time) (made []repairs.Repair) {
	for _, i := range h.plan {
		if deployed := i.From.Add(-deployLead); i.Name == "memory leak" && !t.Before(deployed) {
			made = append(made, repairs.Repair{Time: deployed, Run: deployed, What: "copy /opt/indexer/indexer.jar", Rule: "cf.search:12"})
		}
	}
	return made
}

// starts counts those of a service in the last ten minutes: it is restarted as its fault begins, and to end it.
func (h *Host) starts(c command, t time.Time) (count float64) {
	for _, i := range h.plan {
		for _, start := range []time.Time{i.From.Add(-deployLead), i.To} {
			if age := t.Sub(start); i.Name == "memory leak" && c.fault == i.Name && age >= 0 && age < 10*time.Minute {
				count++
			}
		}
	}
	return count
}
