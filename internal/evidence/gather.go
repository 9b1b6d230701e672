package evidence

import (
	"context"
	"slices"
	"strings"
	"time"

	"homeostat/internal/feed"
)

const (
	// lookPatience is how long a reader waits for a look at processes that is under way.
	lookPatience = 5 * time.Second
	lookPoll     = 50 * time.Millisecond
)

// StateOf returns the public part of a state, with what the sensors say that they cannot see. classes are
// the feed's that are in force. Level is empty if the feed has no such observable.
func StateOf(name string, f feed.Feed, classes []string) *State {
	s := &State{Observable: feed.Observable{Name: name}, Time: f.Time, Fresh: slices.Contains(classes, feed.EnvdFresh)}
	if i := slices.IndexFunc(f.Observables, func(o feed.Observable) bool { return o.Name == name }); i >= 0 {
		s.Observable = f.Observables[i]
		s.Classes = slices.DeleteFunc(slices.Clone(s.Classes), func(c feed.Class) bool { return !slices.Contains(classes, c.Name) })
	}
	sources := []string{"evidence", "repairs", name, "measure " + name}
	if IsTraffic(name) {
		sources = append(sources, "packets", "sockets")
	} else if slices.Contains([]string{"users", "rootprocs", "otherprocs", "zombies"}, name) {
		sources = append(sources, "processes")
	}
	for _, n := range f.Notices {
		if slices.Contains(sources, n.Source) {
			s.Notes = append(s.Notes, n.Source+": "+n.Text)
		}
	}
	return s
}

// IsTraffic reports whether an observable counts sockets or packets, or is the entropy of one that does.
func IsTraffic(name string) bool {
	name = strings.TrimSuffix(name, "_entropy")
	return slices.ContainsFunc([]string{"_in", "_out", "_fwd"}, func(way string) bool { return strings.HasSuffix(name, way) })
}

// AddIncident adds the incident with the chosen ID, or with none the most telling. It waits a few seconds
// for a look at processes that is under way. What cannot be read becomes a note.
func (s *State) AddIncident(ctx context.Context, folder Folder, chosen string) {
	kept, skipped, err := folder.List(s.Name)
	kept = slices.DeleteFunc(kept, func(i Incident) bool { return chosen != "" && i.ID != chosen })
	s.Incident = Telling(kept, s.Time)
	for start := time.Now(); s.Fresh && s.Incident != nil && s.Incident.Looking && time.Since(start) < lookPatience && ctx.Err() == nil; {
		time.Sleep(lookPoll)
		if latest, err := folder.Read(s.Incident.ID); err == nil {
			s.Incident = &latest
		}
	}
	if s.Level == "" && s.Incident != nil {
		s.Unit = s.Incident.Unit
	}
	for _, err := range append(skipped, err) {
		if err != nil {
			s.Notes = append(s.Notes, err.Error())
		}
	}
}
