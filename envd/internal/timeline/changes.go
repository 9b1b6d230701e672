package timeline

import (
	"fmt"
	"slices"
	"time"

	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/series"
)

const (
	// Lateness is how long after a change it is expected to be stored, if the daemon runs. The agent tells of
	// its repairs when its run ends.
	Lateness = time.Hour
	// maxChanges bounds those of one frame.
	maxChanges = 300
)

// changeFinder compares each sample with the one before.
type changeFinder struct {
	// last is the time of that sample, which an earlier daemon may have taken.
	last      time.Time
	services  map[string]service
	listeners map[string][]string
	repairs   map[Change]bool
	found     []Change
}

// service has readings, of which starts and kills count the last few minutes.
type service struct {
	known         bool
	up            bool
	starts, kills float64
}

func (f *changeFinder) add(t time.Time, kind, text string) {
	if len(f.found) < maxChanges {
		f.found = append(f.found, Change{t, kind, text})
	}
}

// take hands over what has been found.
func (f *changeFinder) take() (found []Change) {
	found, f.found = f.found, nil
	return found
}

func (f *changeFinder) observe(round *pipeline.Round, notes Notes) {
	if !f.last.IsZero() && notes.Boot.After(f.last) {
		f.add(notes.Boot, "reboot", "the host booted")
	}
	f.observeServices(round)
	f.observeListeners(round)
	f.observeRepairs(notes.Repairs)
	f.last = round.Time
}

func (f *changeFinder) observeServices(round *pipeline.Round) {
	services := make(map[string]service, len(f.services))
	for _, s := range round.Series {
		if s.Subject.Kind != series.Service {
			continue
		}
		now := services[s.Subject.Name]
		switch s.Family {
		case series.ServiceUp:
			now.known, now.up = s.Known, s.Value > 0
		case series.ServiceRestarts:
			now.starts = s.Value
		case series.ServiceOOM:
			now.kills = s.Value
		default:
			continue
		}
		services[s.Subject.Name] = now
	}
	for name, now := range services {
		before := f.services[name]
		if !now.known { // What became of it is then noticed at the next reading.
			services[name] = before
		}
		if !before.known || !now.known {
			continue
		}
		if now.kills > before.kills {
			f.add(round.Time, "oom", "a process of "+name+" was killed for want of memory")
		}
		switch {
		case before.up && !now.up:
			f.add(round.Time, "stop", name+" stopped")
		case !before.up && now.up:
			f.add(round.Time, "start", name+" started")
		case now.starts > before.starts:
			f.add(round.Time, "restart", name+" restarted")
		}
	}
	f.services = services
}

func (f *changeFinder) observeListeners(round *pipeline.Round) {
	if f.listeners == nil {
		f.listeners = map[string][]string{}
	}
	for _, s := range round.Series {
		if s.Resource != series.Listeners || !s.Known {
			continue
		}
		for _, listener := range s.Details {
			if !slices.Contains(f.listeners[s.Name], listener) {
				f.add(round.Time, "listener", "new listener: "+listener)
			}
		}
		f.listeners[s.Name] = slices.Clone(s.Details)
	}
}

// observeRepairs may find again a few that an earlier daemon stored. Readers drop those.
func (f *changeFinder) observeRepairs(all []repairs.Repair) {
	if len(all) == 0 {
		return
	}
	seen := make(map[Change]bool, len(all))
	for _, r := range all {
		change := Change{r.Time.UTC(), "repair", "the agent: " + r.What}
		if r.More > 0 {
			change.Text += fmt.Sprintf(", and %d more", r.More)
		}
		if r.Failed {
			change.Text += ", which failed"
		}
		change.Text += " (" + r.Rule + ")"
		if seen[change] = true; !f.repairs[change] && (f.repairs != nil || f.last.Sub(r.Time) < Lateness) {
			f.add(change.Time, change.Kind, change.Text)
		}
	}
	f.repairs = seen
}
