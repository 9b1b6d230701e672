package recorder

import (
	"maps"
	"net/netip"

	"homeostat/envd/internal/pipeline"
	"homeostat/internal/series"
	"homeostat/learn"
)

// An address is a regular once it has been among the heaviest in regularSamples more calm samples than it was not.
// The lead is counted up to maxLead, so that one which has gone is forgotten.
const regularSamples, maxLead = 10, 60

// regulars are the usual clients of each observable, such as its load balancers.
type regulars map[string]*clients

type clients struct {
	calmSamples int
	leads       map[netip.Addr]int
}

func (r regulars) note(round *pipeline.Round) {
	for _, s := range round.Series {
		traffic := s.Resource == series.Connections || s.Resource == series.Packets
		if !s.Known || !traffic && s.Sources == nil || s.Verdict.Level >= learn.Dev2 || s.PastLimit != 0 {
			continue
		}
		if r[s.Name] == nil {
			r[s.Name] = &clients{leads: map[netip.Addr]int{}}
		}
		c := r[s.Name]
		if c.calmSamples++; s.Sources == nil || s.Sources.Events == 0 {
			continue
		}
		for _, a := range s.Sources.Addresses {
			c.leads[a.Key] += 2
		}
		for address, lead := range c.leads {
			c.leads[address] = min(lead-1, maxLead)
		}
		maps.DeleteFunc(c.leads, func(_ netip.Addr, lead int) bool { return lead == 0 })
	}
}

// has is true of every address until there has been enough calm to tell, as just after a restart.
func (r regulars) has(observable string, address netip.Addr) bool {
	c := r[observable]
	return c == nil || c.calmSamples < regularSamples || c.leads[address] >= regularSamples
}
