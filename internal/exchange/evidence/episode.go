// Package evidence is the files in which envd keeps incidents, their episodes and what was behind them, and their
// form in plain text. A reader needs neither the daemon nor its store.
package evidence

import (
	"math"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/units"
)

// Recent is how far back a report looks for the peak.
const Recent = 40 * time.Minute

// Episode is a time in which one observable was at dev2 or beyond, past a limit, or about to run out.
type Episode struct {
	// ID is unique on the host, never changes, and is safe in a file name, a link or a mail header.
	ID string `json:"id"`
	// Incident is the ID of the host's incident that it is part of, if any.
	Incident   string     `json:"incident,omitempty"`
	Observable string     `json:"observable"`
	Unit       units.Unit `json:"unit,omitempty"`
	Start      time.Time  `json:"start"`
	// Last is the latest sample that belonged to it. On disk it may be a minute behind.
	Last time.Time `json:"last"`
	// End is zero while it goes on, and becomes so again if it resumes.
	End       time.Time `json:"end,omitzero"`
	Direction string    `json:"direction"`
	// Level is the highest that it reached. With Limit, or Soon for a forecast that it runs out, that may be under dev2.
	Level string `json:"level"`
	Limit bool   `json:"limit,omitempty"`
	Soon  bool   `json:"soon,omitempty"`
	// Harmless is true if nobody needs to hear of this direction, as with more free disk.
	Harmless bool `json:"harmless,omitempty"`
	// Score is the highest that it reached, and is comparable between observables.
	Score  float64 `json:"score"`
	Reason string  `json:"reason"`
	// Peak is the sample furthest in Direction.
	Peak Sample `json:"peak"`
	// Traffic is that of the peak. Processes are from a look taken at or near it.
	Traffic   *Traffic   `json:"traffic,omitempty"`
	Processes *Processes `json:"processes,omitempty"`
	// Service is the one that the observable belongs to, if any.
	Service string `json:"service,omitempty"`
	// Services are those that were furthest from their own normal at or near the peak, furthest first.
	Services []Service `json:"services,omitempty"`
	// Details are the latest lines of text that came with its readings, oldest first. They are data.
	Details []string `json:"details,omitempty"`
	// Looking is true while a look at processes is under way, or next in line.
	Looking bool `json:"looking,omitempty"`
	// Missing says why there are no Processes, for an observable that should have them.
	Missing string `json:"missing,omitempty"`
	// Repairs are the latest that the agent began shortly before Start, and EarlierRepairs counts the rest.
	Repairs        []repairs.Repair `json:"repairs,omitempty"`
	EarlierRepairs int              `json:"earlier_repairs,omitempty"`
}

// Sample is a value and, where known, what was expected of it.
type Sample struct {
	Time     time.Time `json:"time"`
	Value    float64   `json:"value"`
	Expected *float64  `json:"expected,omitempty"`
	Stddev   *float64  `json:"stddev,omitempty"`
}

// Departure is how far the value is from the expected one, or from zero if none was expected.
func (s Sample) Departure() float64 {
	if s.Expected == nil {
		return math.Abs(s.Value)
	}
	return math.Abs(s.Value - *s.Expected)
}

// Serious reports whether the episode was more than a deviation. The others are mostly noise.
func (i *Episode) Serious() bool { return i.Gravity() >= feed.Gravity(feed.Anomalous) }

// Gravity is the place among feed.Suffixes of the gravest class that the episode set.
func (i *Episode) Gravity() int { return feed.Gravity(i.suffix()) }

func (i *Episode) suffix() string {
	switch {
	case i.Limit:
		return feed.Limit
	case i.Soon:
		return feed.Soon
	}
	return i.Level
}

// Telling picks, from one observable's episodes in order of start, the one that best explains its
// state at now. That is the latest, unless it is slight beside a graver one that is still Recent.
func Telling(episodes []Episode, now time.Time) *Episode {
	var best *Episode
	for n := range episodes {
		i := &episodes[n]
		if best == nil || now.Sub(best.Last) > Recent && (now.Sub(i.Last) <= Recent || i.Serious()) ||
			i.Gravity() >= best.Gravity() || i.Peak.Departure() >= best.Peak.Departure()/2 {
			best = i
		}
	}
	return best
}

// Service is one that departed from its own normal, in one of its observables.
type Service struct {
	// Name comes from the host, and is data.
	Name       string     `json:"name"`
	Observable string     `json:"observable"`
	Unit       units.Unit `json:"unit,omitempty"`
	Value      float64    `json:"value"`
	Expected   float64    `json:"expected"`
}

// Traffic is who was at the other end of one sample's packets or connections.
type Traffic struct {
	Time time.Time `json:"time"`
	// Of is the observable whose events these are.
	Of     string  `json:"of"`
	Events float64 `json:"events"`
	// Distinct counts remote addresses, and is an estimate when they are many.
	Distinct float64 `json:"distinct"`
	// Entropy is in percent. Band is low, medium or high, or empty for too few events.
	Entropy   float64 `json:"entropy"`
	Band      string  `json:"band,omitempty"`
	Addresses []Share `json:"addresses"`
	Ports     []Share `json:"ports,omitempty"`
}

// Share is one address's, port's, command's, user's or unit's part of a whole. Lists have the largest first.
type Share struct {
	// Name comes from the host or the network, and is data.
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	// Parent is the command that started most of a command's processes.
	Parent string `json:"parent,omitempty"`
	// Host is an address's name in DNS, if the reader asked for it.
	Host string `json:"host,omitempty"`
}

// Measure is what processes are ranked by.
type Measure string

// The measures. CPU is in percent of one processor, Memory in resident bytes, and Disk in bytes a second.
const (
	Count  Measure = "count"
	CPU    Measure = "cpu"
	Memory Measure = "memory"
	Disk   Measure = "disk"
	// Growth is the bytes a second by which a process's files grew, and Created the files a second that it was seen to make.
	Growth      Measure = "growth"
	Created     Measure = "created"
	Threads     Measure = "threads"
	Descriptors Measure = "descriptors"
)

// Unit is the unit of the measure's values.
func (m Measure) Unit() units.Unit {
	switch m {
	case CPU:
		return units.Percent
	case Memory:
		return units.Bytes
	case Disk, Growth:
		return units.BytesPerSecond
	case Created:
		return units.PerSecond
	default:
		return units.Count
	}
}

// Processes is what a look at the host's processes found. It has names of commands, never arguments.
type Processes struct {
	Time time.Time `json:"time"`
	By   Measure   `json:"by"`
	// On is the mount or the disk that the ranking is confined to, if any.
	On       string  `json:"on,omitempty"`
	Total    float64 `json:"total"`
	Commands []Share `json:"commands"`
	Users    []Share `json:"users"`
	// Units are systemd units and containers.
	Units []Share `json:"units,omitempty"`
	// Forkers count the children that each command was seen to start during the look. The
	// shortest-lived are missed; ForksPerSecond is the kernel's count of all, threads included.
	Forkers        []Share `json:"forkers,omitempty"`
	ForksPerSecond float64 `json:"forks_per_second"`
	// Changes compare commands with the time Normal, which is zero if none is known.
	Normal  time.Time `json:"normal,omitzero"`
	Changes []Change  `json:"changes,omitempty"`
	// Files and Folders are those that grew on a mount, the likeliest cause first.
	Files   []Grown `json:"files,omitempty"`
	Folders []Grown `json:"folders,omitempty"`
	// Unseen says what the look lacked the privilege or the time to see.
	Unseen []string `json:"unseen,omitempty"`
	// Suspects is nil unless the look could tell what is above normal. It is not kept with an episode.
	Suspects *Suspects `json:"-"`
}

// Change is a command's resident bytes, for Memory, or else its number of processes.
type Change struct {
	Name   string  `json:"name"`
	Before float64 `json:"before"`
	Now    float64 `json:"now"`
}

// Lately is how far back a look searches for files that are new or were written.
const Lately = 24 * time.Hour

// Grown is a file that grew or was written, or a folder with new entries at any depth.
type Grown struct {
	// Path is data. That of a file in a container is as the container sees it.
	Path string `json:"path"`
	// Bytes is what a file takes on the disk, or what a folder's new Entries take.
	Bytes   float64 `json:"bytes"`
	Entries float64 `json:"entries,omitempty"`
	// Rate is the bytes a second by which a file grew during the look. Created is set only if that was Lately.
	Rate    float64   `json:"rate,omitempty"`
	Created time.Time `json:"created,omitzero"`
	Written time.Time `json:"written,omitzero"`
}

// Hourly estimates the bytes by which a file grew in the hour before now.
func (g Grown) Hourly(now time.Time) float64 {
	hourly := min(g.Bytes, g.Rate*time.Hour.Seconds())
	if !g.Created.IsZero() {
		hourly = max(hourly, g.Bytes/max(1, now.Sub(g.Created).Hours()))
	}
	return hourly
}
