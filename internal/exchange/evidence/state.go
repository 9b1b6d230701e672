package evidence

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/units"
)

// State is all that can be said of one observable. Any part but the name may be missing.
type State struct {
	feed.Observable
	Description string `json:"description,omitempty"`
	// Time is that of the latest sample, and Fresh whether a running daemon stands behind it.
	Time  time.Time `json:"time"`
	Fresh bool      `json:"fresh"`
	// Peak and Trough are the extremes of the Recent time that ends at Time.
	Peak   *Sample `json:"peak,omitempty"`
	Trough *Sample `json:"trough,omitempty"`
	// Traffic is that of the Peak, unless a recent Episode has its own.
	Traffic *Traffic `json:"traffic,omitempty"`
	// DistributionEntropy is that of the values about their mean, in percent.
	DistributionEntropy *float64 `json:"distribution_entropy,omitempty"`
	// Episode is the most telling, or the one that was asked for. HostIncident is set if one was asked for.
	Episode      *Episode  `json:"incident,omitempty"`
	HostIncident *Incident `json:"host_incident,omitempty"`
	// Notes say what could not be seen, and how to see it.
	Notes []string `json:"notes,omitempty"`
}

// Text writes the state for people, in local time. It holds no control character but line ends.
func (s *State) Text() string {
	var p page
	if s.HostIncident != nil {
		p.WriteString(s.HostIncident.Text(s.Fresh) + "\n")
	}
	p.linef("%s", strings.TrimSuffix(s.Name+": "+s.Description, ": "))
	s.writeSummary(&p)
	if s.Traffic != nil {
		p.traffic(s.Traffic)
	}
	if s.Episode != nil {
		p.linef("")
		p.episode(s.Episode, s.Fresh)
	}
	for n, note := range s.Notes {
		if n == 0 {
			p.linef("")
		}
		p.linef("Note: %s", note)
	}
	return p.String()
}

func (s *State) writeSummary(p *page) {
	label, value := "Now", "no reading"
	if !s.Fresh {
		label = "Last"
	}
	if s.Value != nil {
		value = units.Format(*s.Value, s.Unit) + ", " + feed.LevelText(s.Direction, s.Level)
	}
	if !s.Time.IsZero() {
		value += ", at " + moment(s.Time)
	}
	p.field(label, value)
	p.field("Expected", cmp.Or(band(s.Expected, s.Stddev, s.Unit), "not learned yet"))
	p.field("Reason", s.Reason)
	var classes []string
	for _, class := range s.Classes {
		classes = append(classes, class.Name)
	}
	p.field("Classes", strings.Join(classes, " "))
	extreme := func(label string, at *Sample) {
		if at != nil {
			p.field(label, units.Format(at.Value, s.Unit)+" at "+clock(at.Time)+", in the last 40 minutes")
		}
	}
	extreme("Peak", s.Peak)
	if s.Direction == feed.Low || s.Episode != nil && s.Episode.Direction == feed.Low {
		extreme("Lowest", s.Trough)
	}
	if s.DistributionEntropy != nil {
		p.field("Scatter", "entropy "+percent(*s.DistributionEntropy)+" about the mean (0% is constant, 100% is spread evenly)")
	}
}

// Explained reports whether anything is known of what was behind the episode.
func (i *Episode) Explained() bool {
	return i.Traffic != nil || i.Processes != nil || len(i.Services)+len(i.Details)+len(i.Repairs) > 0
}

// Evidence writes what was behind the episode, as State.Text does. It is empty if nothing is known.
func (i *Episode) Evidence() string {
	var p page
	p.evidence(i, true)
	return strings.TrimSpace(p.String())
}

// Class is the gravest class that the episode set.
func (i *Episode) Class() string { return feed.DirectedClass(i.Observable, i.Direction, i.suffix()) }

// Duration is how long it lasted, or has lasted so far.
func (i *Episode) Duration() time.Duration { return lasted(i.Start, i.Last, i.End) }

func lasted(start, last, end time.Time) time.Duration {
	d := max(0, cmp.Or(end, last).Sub(start))
	if d >= time.Second {
		return d.Round(time.Second)
	}
	return d
}

// Culprit names in a few words what was behind the episode, or nothing. The words are data.
func (i *Episode) Culprit() string {
	if t := i.Traffic; t != nil && len(t.Addresses) > 0 {
		if top := t.Addresses[0]; top.Value >= t.Events/4 {
			return top.Name
		}
		return units.Format(t.Distinct, units.Count) + " addresses"
	}
	if (i.Processes == nil || i.Service != "") && len(i.Details) > 0 {
		latest := i.Details[len(i.Details)-1]
		if short := fmt.Sprintf("%.90s", latest); short != latest {
			return short + "..."
		}
		return latest
	}
	if i.Service != "" && i.Processes != nil { // A look ranks the whole host, whose heaviest may be another's.
		return i.Service
	}
	// The busiest of idle commands is not to blame: the cause had ended, or was out of sight.
	p, least := i.Processes, map[Measure]float64{CPU: 10, Disk: 1 << 20}
	switch {
	case i.blamesService():
		return i.Services[0].Name
	case p == nil:
		return ""
	case p.By == Growth || p.By == Created:
		if i.Direction == feed.Low {
			return p.filler()
		}
	case len(p.Changes) > 0 && (p.By == Count || p.By == Memory):
		if change := p.Changes[0]; change.Now > change.Before != (i.Direction == feed.Low) || p.By == Memory {
			return p.withParent(change.Name)
		}
	case len(p.Commands) == 0 || p.Commands[0].Value < least[p.By]:
	case i.Direction == feed.High || p.By == Disk:
		return p.Commands[0].Name
	}
	return ""
}

// filler names what fills a filesystem: the top command, unless its pace cannot explain what has grown, and then the path.
func (p *Processes) filler() string {
	path, hourly := "", 0.0
	if len(p.Folders) > 0 {
		if path, hourly = p.Folders[0].Path, p.Folders[0].Bytes/Lately.Hours(); p.By == Created {
			hourly = p.Folders[0].Entries / Lately.Hours()
		}
	}
	if len(p.Files) > 0 && p.Files[0].Hourly(p.Time) >= hourly {
		path, hourly = p.Files[0].Path, p.Files[0].Hourly(p.Time)
	}
	if len(p.Commands) > 0 && p.Commands[0].Value*time.Hour.Seconds() >= hourly/2 {
		return p.Commands[0].Name
	}
	return path
}

// blamesService reports whether the first of Services explains the episode. It does not if a command that
// is new, or no service's, has gained over twice as much.
func (i *Episode) blamesService() bool {
	if len(i.Services) == 0 || i.Processes == nil {
		return len(i.Services) > 0
	}
	p, departure := i.Processes, math.Abs(i.Services[0].Value-i.Services[0].Expected)
	if p.By == Count || p.By == Memory {
		return len(p.Changes) == 0 || 2*departure >= math.Abs(p.Changes[0].Now-p.Changes[0].Before)
	}
	whole := i.Peak.Value // The share of the host's use that is a departure.
	return whole <= 0 || p.Total <= 0 || 2*departure >= p.Total*min(1, i.Peak.Departure()/whole)
}

// withParent adds who started a command, where the trouble is how many of it there are.
func (p *Processes) withParent(command string) string {
	for _, s := range p.Commands {
		if p.By == Count && s.Name == command && s.Parent != "" {
			return command + " from " + s.Parent
		}
	}
	return command
}
