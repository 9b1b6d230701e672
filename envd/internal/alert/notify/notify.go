// Package notify words notices, and delivers them. Each kind of destination is a Table, in a file of its own.
package notify

import (
	"context"
	"reflect"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
)

// Settings are the tables of envd.toml that say where notices go. Each field is a Table, and a field is all
// that registers one. The zero value sends nothing.
type Settings struct {
	Mail         Mail         `toml:"mail"`
	Webhook      Webhook      `toml:"webhook"`
	Alertmanager Alertmanager `toml:"alertmanager"`
}

// Table is the settings of one kind of destination.
type Table interface {
	// Problems are what is wrong in the text, by key.
	Problems() map[string]error
	// CheckFiles tries the files that it names, as this user.
	CheckFiles() error
	// Destinations returns none if the table is not in use.
	Destinations(Origin) []Destination
}

// Destination is somewhere that has a queue of its own.
type Destination struct {
	// Name is that of the queue on disk, and is shown in status. It holds no secret.
	Name    string
	Deliver outbox.Deliver
	// ForPeople gives it the hourly cap and the digests. Any other gets every notice of an incident, and no more.
	ForPeople bool
	// RefreshEvery, if set, is how often it is told again of the open incidents.
	RefreshEvery time.Duration
}

// Wants reports whether the destination takes a notice.
func (d Destination) Wants(n alert.Notice) bool {
	if d.ForPeople {
		return !n.Capped
	}
	return n.Incident != ""
}

// Tables yields each with its name in envd.toml.
func (s Settings) Tables(yield func(string, Table) bool) {
	for field, value := range reflect.ValueOf(s).Fields() {
		if !yield(field.Tag.Get("toml"), value.Interface().(Table)) {
			return
		}
	}
}

// Destinations returns those that are in use.
func (s Settings) Destinations(o Origin) (all []Destination) {
	for _, table := range s.Tables {
		all = append(all, table.Destinations(o)...)
	}
	return all
}

// Origin is the host that notices come from.
type Origin struct {
	Host string
	Zone *time.Location
	// Command is how to call envd there, as a shell would read it.
	Command string
	// Episode returns one by its ID, or nil. It waits for evidence that is on its way until ctx ends.
	Episode func(ctx context.Context, id string) *evidence.Episode
	// Graph draws a concern's recent history as a PNG. It returns nil if it cannot.
	Graph func(ctx context.Context, c evidence.Concern, until time.Time) []byte
}

const (
	// maxEvidence is how many observables of an incident have their culprits shown.
	maxEvidence = 3
	// lookPatience is how long a notice waits for a look at processes that is under way.
	lookPatience = 5 * time.Second
)

// culprits gives the evidence for the gravest concerns that have any.
func (o Origin) culprits(ctx context.Context, n alert.Notice) (blocks []string) {
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	for _, c := range evidence.Distinct(n.Concerns) {
		if c.Episode == "" || n.Kind == incident.Recovered || len(blocks) == maxEvidence {
			continue
		}
		if e := o.Episode(ctx, c.Episode); e != nil && (e.Traffic != nil || e.Processes != nil || len(e.Services)+len(e.Details)+len(e.Repairs) > 0) {
			blocks = append(blocks, "Behind "+c.Name+":\n\n"+e.Evidence())
		}
	}
	return blocks
}
