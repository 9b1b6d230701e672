// Package notify words notices, and delivers them. Each kind of destination is a Table, in a file of its own.
package notify

import (
	"context"
	"reflect"
	"slices"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/repairs"
)

// Settings are the tables of envd.toml that say where notices go. Each field is a Table or a list of them, and
// a field is all that registers one. The zero value sends nothing.
type Settings struct {
	Mail         Mail         `toml:"mail"`
	Webhook      Webhook      `toml:"webhook"`
	Alertmanager Alertmanager `toml:"alertmanager"`
	Notify       []Notify     `toml:"notify"`
	Heartbeat    Heartbeat    `toml:"heartbeat"`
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
	Name string
	// Kind is as in outbox.Address.
	Kind    string
	Deliver outbox.Deliver
	alert.Filter
	// RefreshEvery, if set, is how often it is told again of the open incidents.
	RefreshEvery time.Duration
}

// Place is where a table stands in envd.toml: its name, and how many of that name come before it.
type Place struct {
	Name  string
	Index int
}

// Tables yields each with its place.
func (s Settings) Tables(yield func(Place, Table) bool) {
	for field, value := range reflect.ValueOf(s).Fields() {
		if value.Kind() != reflect.Slice {
			value = reflect.Append(reflect.MakeSlice(reflect.SliceOf(field.Type), 0, 1), value)
		}
		for i := range value.Len() {
			if !yield(Place{field.Tag.Get("toml"), i}, value.Index(i).Interface().(Table)) {
				return
			}
		}
	}
}

// Destinations returns those that are in use.
func (s Settings) Destinations(o Origin) (all []Destination) {
	for _, table := range s.Tables {
		for _, to := range table.Destinations(o) {
			for slices.ContainsFunc(all, func(other Destination) bool { return other.Name == to.Name }) {
				to.Name += "'"
			}
			all = append(all, to)
		}
	}
	return all
}

// Origin is the host that notices come from.
type Origin struct {
	Host string
	Zone *time.Location
	// Command is how to call envd there, as a shell would read it.
	Command string
	// Relay is the program, with its arguments, that runs relay.Serve.
	Relay []string
	// Runbook gives an observable's, or nothing.
	Runbook func(observable string) string
	// Graph draws a concern's recent history as a PNG. It returns nil if it cannot.
	Graph func(ctx context.Context, c evidence.Concern, until time.Time) []byte
	// Past is nil where there is no daemon.
	Past Past
}

// Past is what the daemon has kept. What cannot be read is left out of a notice.
type Past interface {
	// Episode returns one by its ID, or nil. It waits for evidence that is on its way until ctx ends.
	Episode(ctx context.Context, id string) *evidence.Episode
	// Earlier returns the incidents, oldest first, that were named for the same observable as this one, and came before it.
	Earlier(id string) []evidence.Incident
	// Changes returns what was done to the host in a span, oldest first.
	Changes(ctx context.Context, from, to time.Time) []alert.Entry
	// Actions returns what the agent has done about an incident.
	Actions(id string) []repairs.Action
	// Link returns the address of an incident on the page, without the token, or nothing.
	Link(id string) string
}
