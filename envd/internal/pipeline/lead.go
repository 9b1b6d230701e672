package pipeline

import (
	"slices"
	"strings"

	"homeostat/internal/series"
	"homeostat/learn"
)

// floodFirst puts a rise of incoming connections ahead of the resources that serving them takes, since nothing on
// the host makes work arrive. Connections also pile up behind a slow service, but then no more traffic flows, so that
// must have risen too. Causes are in their order, and all but the first have an onset.
func (p *Pipeline) floodFirst(causes []learn.Cause) []learn.Cause {
	if len(causes) < 2 {
		return causes
	}
	first := causes[0]
	rose := func(c learn.Cause, resources ...series.Resource) bool {
		return c.Direction == learn.High && !c.Onset.After(first.Onset) && slices.Contains(resources, p.series[c.Name].Resource)
	}
	flood := slices.IndexFunc(causes, func(c learn.Cause) bool { return rose(c, series.Connections) && strings.HasSuffix(c.Name, "_in") })
	flows := slices.ContainsFunc(causes, func(c learn.Cause) bool { return rose(c, series.Bandwidth, series.Packets) })
	if flood < 1 || !flows || first.Direction != learn.High || p.series[first.Name].role == learn.Availability {
		return causes
	}
	return promote(causes, flood)
}

// leakFirst puts a service whose memory began to grow earlier ahead of the host's memory. The host notices a leak
// late, and the ranking favours what is recent.
func (p *Pipeline) leakFirst(causes []learn.Cause) []learn.Cause {
	if len(causes) < 2 || p.series[causes[0].Name].Resource != series.Memory || causes[0].Group != "" {
		return causes
	}
	return promote(causes, max(0, slices.IndexFunc(causes, func(c learn.Cause) bool {
		return p.series[c.Name].Family == series.ServiceMemory && c.Direction == learn.High && c.Onset.Before(causes[0].Onset)
	})))
}

func promote(causes []learn.Cause, i int) []learn.Cause {
	lead := causes[i]
	if i > 0 {
		lead.Weight += causes[0].Weight
	}
	return slices.Insert(slices.Delete(causes, i, i+1), 0, lead)
}
