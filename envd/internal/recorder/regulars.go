package recorder

import (
	"maps"
	"net/netip"

	"homeostat/envd/internal/pipeline"
	"homeostat/learn"
)

// An address is a regular once it has been among the heaviest in regularSamples more calm samples than it was not.
// The lead is counted up to maxLead, so that one which has gone is forgotten.
const regularSamples, maxLead = 10, 60

// regulars are the usual clients of each observable, such as its load balancers, with their leads.
type regulars map[string]map[netip.Addr]int

func (r regulars) note(round *pipeline.Round) {
	for _, s := range round.Series {
		if !s.Known || s.Sources == nil || s.Sources.Events == 0 || s.Verdict.Level >= learn.Dev2 || s.PastLimit != 0 {
			continue
		}
		if r[s.Name] == nil {
			r[s.Name] = map[netip.Addr]int{}
		}
		leads := r[s.Name]
		for _, a := range s.Sources.Addresses {
			leads[a.Key] += 2
		}
		for address, lead := range leads {
			leads[address] = min(lead-1, maxLead)
		}
		maps.DeleteFunc(leads, func(_ netip.Addr, lead int) bool { return lead == 0 })
	}
}

func (r regulars) has(observable string, address netip.Addr) bool {
	return r[observable][address] >= regularSamples
}
