package pipeline

import (
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/units"
	"homeostat/learn"
)

// publishedCauses is how many the feed names.
const publishedCauses = 10

// host is the verdict on all series together, and its held class.
type host struct {
	model  *learn.Host
	inputs []learn.Input
	// published keeps the causes of the latest anomalous round for as long as the class is held.
	published feed.Host
	// blamed are the series that have a Cause in this round.
	blamed []*Series
}

// host gives the settings of the host's verdict, which must know when an incident is over.
func (s *Settings) host() learn.HostSettings {
	settings := s.Host
	settings.RecoverAfter = max(s.Incidents.RecoverAfter, time.Nanosecond) // Zero would be the default.
	return settings
}

// HostModel returns what is learned of the host as a whole.
func (p *Pipeline) HostModel() *learn.Host { return p.host.model }

// RestoreHost replaces that with its saved form.
func (p *Pipeline) RestoreHost(state []byte) error {
	model, err := learn.RestoreHost(state, p.settings.host())
	if err == nil {
		p.host.model = model
	}
	return err
}

// Causes ranks the series of the latest round, the likeliest cause of trouble first, whether or not there is any.
func (p *Pipeline) Causes(limit int) []learn.Cause { return p.host.model.Causes(limit) }

// judgeHost leaves out entropies, which describe other series, and what is not being learned, as during maintenance.
func (p *Pipeline) judgeHost(periods series.Periods) {
	h, r := &p.host, &p.round
	h.inputs = h.inputs[:0]
	for _, s := range r.Series {
		if s.Known && s.EntropyOf == "" {
			h.inputs = append(h.inputs, learn.Input{
				Name: s.Name, Verdict: s.Verdict, HarmlessHigh: s.Ignored.High, HarmlessLow: s.Ignored.Low,
				Group: s.group, Role: s.role, Muted: periods.Cover(s.Name),
			})
		}
	}
	for _, s := range h.blamed {
		s.Cause = learn.Cause{}
	}
	clear(h.blamed)
	r.Verdict, h.blamed = h.model.Observe(r.Time, h.inputs), h.blamed[:0]
	published := &h.published
	published.Level, published.Score = r.Verdict.Level.String(), r.Verdict.Score
	if r.Verdict.Level != learn.Learning && !r.Settling {
		published.Watch.Note(r.Time, r.Interval, published.Level, feed.High)
	}
	var causes []learn.Cause
	if r.Verdict.Level == learn.Anomalous || r.Verdict.News { // At a low strength, news may come first.
		causes = p.blame()
	}
	switch {
	case r.Verdict.Level == learn.Anomalous:
		h.hold(r.Time, causes, p.settings.Incidents.Zone)
	case published.Until.IsZero():
	case !published.Until.After(r.Time):
		h.release()
	case published.Until.Sub(r.Time) > feed.Hold: // The clock was set back.
		published.Until = r.Time.Add(feed.Hold)
	}
}

func (h *host) hold(now time.Time, causes []learn.Cause, zone *time.Location) {
	h.published.Until, h.published.Causes, h.published.Summary = now.Add(feed.Hold), nil, learn.Summarize(causes, zone)
	for _, c := range causes[:min(len(causes), publishedCauses)] {
		h.published.Causes = append(h.published.Causes, c.Name)
	}
}

func (h *host) release() {
	h.published.Until, h.published.Causes, h.published.Summary = time.Time{}, nil, ""
}

// blame gives a Cause to the likeliest series, and to every other that has left its ordinary range.
func (p *Pipeline) blame() []learn.Cause {
	h := &p.host
	causes := h.model.Causes(evidence.MaxConcerns)
	causes = append(causes[:min(1, len(causes))], slices.DeleteFunc(causes[min(1, len(causes)):], func(c learn.Cause) bool { return c.Onset.IsZero() })...)
	causes = p.floodFirst(p.leakFirst(causes))
	for _, c := range causes {
		s := p.series[c.Name]
		s.Cause, h.blamed = c, append(h.blamed, s)
	}
	return causes
}

// place says what part a series plays in trouble, and which others belong with it.
func place(o *series.Observable) (group string, role learn.Role) {
	if o.Subject.Kind != "" {
		group = string(o.Subject.Kind) + " " + o.Subject.Name
	}
	if role, ok := serviceRoles[o.Family]; ok {
		return group, role
	}
	switch traffic := o.Resource == series.Connections || o.Resource == series.Packets || o.Resource == series.Bandwidth; {
	case o.Symptom || o.Unit == units.Seconds:
		return group, learn.Symptom
	case traffic:
		return group, learn.Demand
	case o.Resource != "" && o.Resource != series.Listeners || o.Subject.Kind == "service":
		return group, learn.Resource
	}
	return group, learn.NoRole
}

// serviceRoles are those of the families of a service that are not resources. The daemon itself
// measures the first three, and a file may have the others.
var serviceRoles = map[string]learn.Role{
	"svc_up": learn.Availability, "svc_restarts": learn.Availability, "svc_oom": learn.Availability,
	"svc_requests": learn.Demand, "svc_netin": learn.Demand, "svc_netout": learn.Demand, "svc_latency": learn.Symptom, "svc_errors": learn.Symptom,
}
