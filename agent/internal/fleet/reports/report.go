// Package reports carries run records from hosts to their hubs, and tells on a hub how its hosts stand.
//
// A host's history is its queue. The hub says which record it stored last, and accepts only what
// follows that one, so a record arrives once whichever side or message is lost.
package reports

import (
	"time"

	"homeostat/agent/internal/runlog"
	"homeostat/internal/exchange/feed"
)

// route gives the hub's Mark to GET, and takes a Report by POST. Neither names a host: the key does.
const route = "/v1/reports"

// Limits on a Report, in bytes of JSON.
const (
	// batchBytes bounds its records, unless there is only one.
	batchBytes = 96 << 10
	// recordBytes is the size beyond which a record goes without its diffs.
	recordBytes = 1 << 20
	reportBytes = 3 << 20
	// stateBytes bounds the classes, and again the daemon's account, since the hub holds them in memory.
	stateBytes = 128 << 10
)

// Mark names a record. Its number would not do: a power cut or a restored disk uses numbers again.
type Mark struct {
	Sequence uint64    `json:"sequence"`
	Started  time.Time `json:"started,omitzero"`
}

// MarkOf names a record.
func MarkOf(r runlog.Record) Mark { return Mark{r.Sequence, r.Started} }

// Is reports whether both name the same record.
func (m Mark) Is(other Mark) bool {
	return m.Sequence == other.Sequence && m.Started.Equal(other.Started)
}

// State is what a host says of itself at the end of a run. Nothing but its key vouches for it.
type State struct {
	// Time is by the host's clock, as are all times in records and in Daemon.
	Time time.Time `json:"time,omitzero"`
	// Classes were set when the policy ended. Those of time and of the daemon are left out.
	Classes []string     `json:"classes,omitempty"`
	Daemon  feed.Account `json:"daemon,omitzero"`
}

// Report is one request of a host.
type Report struct {
	// After is the hub's Mark, as the host knows it. If the hub has another, it stores nothing.
	After   Mark            `json:"after"`
	Records []runlog.Record `json:"records"`
	// State is nil while more records wait.
	State *State `json:"state,omitempty"`
}
