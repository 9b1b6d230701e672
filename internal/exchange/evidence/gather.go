package evidence

import (
	"context"
	"slices"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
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
	sources := []string{"evidence", "repairs", s.Sensor}
	for _, n := range f.Diagnostics {
		if slices.Contains(sources, n.Source) {
			s.Notes = append(s.Notes, n.Source+": "+n.String())
		}
	}
	return s
}

// AddEpisode adds the episode with the chosen ID, or with none the most telling. It waits a few seconds
// for a look at processes that is under way. What cannot be read becomes a note.
func (s *State) AddEpisode(ctx context.Context, folder Folder[Episode], chosen string) {
	kept, skipped, err := folder.List(s.Name)
	kept = slices.DeleteFunc(kept, func(i Episode) bool { return chosen != "" && i.ID != chosen })
	s.Episode = Telling(kept, s.Time)
	for start := time.Now(); s.Fresh && s.Episode != nil && s.Episode.Looking && time.Since(start) < lookPatience && ctx.Err() == nil; {
		time.Sleep(lookPoll)
		if latest, err := folder.Read(s.Episode.ID); err == nil {
			s.Episode = &latest
		}
	}
	if s.Level == "" && s.Episode != nil {
		s.Unit = s.Episode.Unit
	}
	for _, err := range append(skipped, err) {
		if err != nil {
			s.Notes = append(s.Notes, err.Error())
		}
	}
}

// Observables returns the names that a user means, who may write them in any letter case and as
// CFEngine's ShowState does: incoming.www is www_in, and procs is both counts of processes.
func Observables(asked string) []string {
	name := strings.ToLower(strings.TrimSpace(asked))
	if service, ok := strings.CutPrefix(name, "incoming."); ok {
		return []string{service + "_in"}
	}
	if service, ok := strings.CutPrefix(name, "outgoing."); ok {
		return []string{service + "_out"}
	}
	if name == "procs" {
		return []string{"rootprocs", "otherprocs"}
	}
	return []string{name}
}

// Spellings returns every way to ask for the named observables, for suggesting the nearest.
func Spellings(observables []string) []string {
	var all []string
	for _, name := range observables {
		all = append(all, name)
		if service, ok := strings.CutSuffix(name, "_in"); ok {
			all = append(all, "incoming."+service)
		} else if service, ok := strings.CutSuffix(name, "_out"); ok {
			all = append(all, "outgoing."+service)
		} else if name == "rootprocs" {
			all = append(all, "procs")
		}
	}
	return all
}
