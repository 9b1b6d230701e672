package alert

import (
	"maps"
	"slices"

	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
)

// Filter says which notices a destination takes. The zero value takes all those of incidents, with no cap.
type Filter struct {
	// Severities and Observables, unless empty, choose among the incidents.
	Severities  []evidence.Severity
	Observables series.Globs
	// Digests gives it the hourly cap, and the digests.
	Digests bool
}

func (f Filter) wants(n Notice) bool {
	named := func(c evidence.Concern) bool { return c.Ending == "" && f.Observables.Has(c.Subject()) }
	return f.wantsSeverity(n.Severity) && (len(f.Observables) == 0 || slices.ContainsFunc(n.Concerns, named))
}

func (f Filter) wantsSeverity(s evidence.Severity) bool {
	return len(f.Severities) == 0 || slices.Contains(f.Severities, s)
}

// Router remembers who has been told of each open incident, so that whoever hears of one hears of its end.
// Its zero value is ready, and it survives a trip through JSON.
type Router struct {
	// Told has the names of the destinations for each incident's ID.
	Told map[string][]string `json:"told"`
}

// Route returns the notices of a round that a destination takes. If an open incident has come to match it,
// or the destination is new, it is told of that as well.
func (r *Router) Route(destination string, f Filter, notices []Notice, open []incident.Update) (taken []Notice) {
	for _, u := range open {
		if !r.told(u.ID, destination) && !slices.ContainsFunc(notices, func(n Notice) bool { return n.Incident == u.ID }) {
			u.Kind = incident.Opened
			notices = append(slices.Clip(notices), About(u))
		}
	}
	for _, n := range notices {
		told := r.told(n.Incident, destination)
		n.Closes = n.Kind == incident.Recovered || n.Kind == incident.Eased && !f.wantsSeverity(n.Severity)
		switch {
		case n.Incident == "" && !f.Digests, n.Incident != "" && !told && (n.Closes || !f.wants(n)):
			continue
		case n.Closes:
			r.Told[n.Incident] = slices.DeleteFunc(r.Told[n.Incident], func(name string) bool { return name == destination })
		case n.Incident != "" && !told:
			if r.Told == nil {
				r.Told = map[string][]string{}
			}
			r.Told[n.Incident] = append(r.Told[n.Incident], destination)
		}
		if !n.Capped || !f.Digests {
			taken = append(taken, n)
		}
	}
	return taken
}

func (r *Router) told(id, destination string) bool { return slices.Contains(r.Told[id], destination) }

// Rename has a destination go on under another name.
func (r *Router) Rename(from, to string) {
	for id, names := range r.Told {
		if i := slices.Index(names, from); i >= 0 && !r.told(id, to) {
			names[i] = to
		}
	}
}

// Prune forgets the incidents that are over. Call it after a round's routing.
func (r *Router) Prune(open []incident.Update) {
	maps.DeleteFunc(r.Told, func(id string, _ []string) bool {
		return !slices.ContainsFunc(open, func(u incident.Update) bool { return u.ID == id })
	})
}
