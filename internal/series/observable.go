// Package series says what a series is: its identity, a reading of it, and its history.
package series

import (
	"strings"
	"time"

	"homeostat/internal/units"
)

// Observable is the identity of one series, with the defaults for judging it. Whatever needs to know
// what a series is about asks these fields, and never takes its name apart.
type Observable struct {
	// Name is the family's, followed by the subject's label if there is a subject.
	Name string `json:"name"`
	// Family is what is measured, such as diskfree. It is empty for the host's own series, whose name says that.
	Family  string  `json:"family,omitempty"`
	Subject Subject `json:"subject,omitzero"`
	// Resource and Flow choose the evidence that can explain a change.
	Resource Resource   `json:"resource,omitempty"`
	Flow     Flow       `json:"flow,omitempty"`
	Unit     units.Unit `json:"unit,omitempty"`
	// Symptom is true if it shows how well work is served, and so tends to follow a cause.
	Symptom bool `json:"symptom,omitempty"`
	// EntropyOf names the observable whose entropy this one is.
	EntropyOf string `json:"entropy_of,omitempty"`
	// Lifetime is for how much sampling time the series is remembered while absent. Zero is DefaultLifetime.
	Lifetime time.Duration `json:"lifetime,omitempty"`
	// Sensor is the one that gives its readings.
	Sensor      string `json:"sensor,omitempty"`
	Description string `json:"description,omitempty"`

	// MinChange is the smallest departure from normal that matters, in Unit.
	MinChange float64 `json:"min_change,omitempty"`
	// Harmless are the directions that nobody needs to hear about, such as more free disk.
	Harmless Directions `json:"harmless,omitzero"`
	// LimitBelow and LimitAbove are fixed limits in Unit; nil is no limit.
	LimitBelow *float64 `json:"limit_below,omitempty"`
	LimitAbove *float64 `json:"limit_above,omitempty"`
	// RunsOut is set for something that can be used up, and has it forecast.
	RunsOut Bound `json:"runs_out,omitzero"`
}

// Bound is the value at which nothing is left, and the direction, "high" or "low", in which it is reached.
type Bound struct {
	Direction string  `json:"direction"`
	At        float64 `json:"at"`
}

// Headroom is how far a value is from the bound. It is negative beyond it.
func (b Bound) Headroom(value float64) float64 {
	if b.Direction == "low" {
		return value - b.At
	}
	return b.At - value
}

// DefaultLifetime is long enough for a disk that is mounted once a week.
const DefaultLifetime = 15 * 24 * time.Hour

// Subject is the part of the host that a series is about. The zero value is the host as a whole.
type Subject struct {
	Kind Kind `json:"kind"`
	// Name is what the host calls it, such as /var/log. It is data.
	Name string `json:"name"`
	// Label ends the names of its series, as var_log does. The root filesystem has none.
	Label string `json:"label,omitempty"`
	// Unit is the whole name of a service that is one of systemd's.
	Unit string `json:"unit,omitempty"`
}

// Kind is a kind of subject.
type Kind string

// The kinds of subject.
const (
	// Disk is a block device, and Job an endpoint that is scraped.
	Disk  Kind = "disk"
	Job   Kind = "job"
	Mount Kind = "mount"
	// Service is a systemd service, a container, or the processes of one command.
	Service Kind = "service"
)

// Workload reports whether the subject is something that runs on the host, and not a part of it. A host has
// hundreds of such series, of which one is nearly always odd, so they do not set any_anomalous.
func (k Kind) Workload() bool { return k == Service || k == Job }

// Resource is what a series measures the use of.
type Resource string

// The resources. A user's own measure has none.
const (
	CPU       Resource = "cpu"
	Memory    Resource = "memory"
	DiskIO    Resource = "disk_io"
	DiskSpace Resource = "disk_space"
	Inodes    Resource = "inodes"

	Processes      Resource = "processes"
	RootProcesses  Resource = "root_processes"
	OtherProcesses Resource = "other_processes"
	Zombies        Resource = "zombies"
	// Tasks are processes and their threads.
	Tasks Resource = "tasks"
	// Running is whether a service runs, and how often it has started.
	Running     Resource = "running"
	Descriptors Resource = "descriptors"

	// Listeners are ports that have newly been opened. Each is a line of a reading's Details.
	Listeners   Resource = "listeners"
	Connections Resource = "connections"
	Packets     Resource = "packets"
	Bandwidth   Resource = "bandwidth"
)

// Flow is the way that traffic goes. It ends the names of the series that have one.
type Flow string

// The flows.
const (
	In        Flow = "in"
	Out       Flow = "out"
	Forwarded Flow = "fwd"
)

// Directions is a set of directions of change.
type Directions struct {
	High bool `json:"high,omitempty"`
	Low  bool `json:"low,omitempty"`
}

// Has reports whether "high" or "low" is in the set.
func (d Directions) Has(direction string) bool {
	return d.High && direction == "high" || d.Low && direction == "low"
}

// Of takes o for a family, and returns its series for one subject.
func (o Observable) Of(subject Subject) Observable {
	if o.Family, o.Subject = o.Name, subject; subject.Label != "" {
		o.Name += "_" + subject.Label
	}
	return o
}

// Flowing returns the series of o's traffic that goes one way.
func (o Observable) Flowing(flow Flow) Observable {
	o.Family, o.Flow, o.Name = o.Name, flow, o.Name+"_"+string(flow)
	return o
}

// Entropy returns the series of how widely o's events are spread over remote addresses.
func (o Observable) Entropy() Observable {
	return Observable{
		Name: EntropyName(o.Name), EntropyOf: o.Name, Unit: units.Percent, MinChange: 25, Sensor: o.Sensor,
		Description: "Spread of " + o.Name + " over remote addresses",
	}
}

// Named returns what can be known of a series of which history has kept only the name.
func Named(name string) Observable {
	if of, ok := strings.CutSuffix(name, EntropyName("")); ok {
		return Observable{Name: name, EntropyOf: of}
	}
	if words := strings.SplitN(name, "_", 3); len(words) == 3 && words[0] == "svc" {
		return Observable{Name: "svc_" + words[1]}.Of(Subject{Kind: "service", Name: words[2], Label: words[2]})
	}
	return Observable{Name: name}
}

// EntropyName returns the name under which an observable's entropy is learned.
func EntropyName(name string) string { return name + "_entropy" }

// Equal reports whether two definitions are the same.
func (o *Observable) Equal(other *Observable) bool {
	same := func(a, b *float64) bool { return a == b || a != nil && b != nil && *a == *b }
	a, b := *o, *other
	a.LimitBelow, a.LimitAbove = b.LimitBelow, b.LimitAbove
	return a == b && same(o.LimitBelow, other.LimitBelow) && same(o.LimitAbove, other.LimitAbove)
}
