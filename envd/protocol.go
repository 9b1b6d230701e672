package envd

import (
	"time"

	"homeostat/envd/internal/store"
	"homeostat/internal/evidence"
	"homeostat/sensors"
)

// protocolVersion changes when a request or reply changes its meaning.
const protocolVersion = 1

type operation int

const (
	opOverview operation = iota + 1
	opPage
	opModel
	opForget
	opUnforget
	opBeginImport
	opStage
	opCommitImport
	opDropImport
	opTraffic
)

// request is what an Archive asks of a session, in gob if a socket lies between them.
type request struct {
	Version int
	Op      operation
	// Names are the observables for opPage, where none means all, and the one for opModel and opTraffic.
	Names []string
	// After and Through bound opPage. A zero time is no bound.
	After, Through time.Time
	Period         store.Period
	Piece          []store.Series
}

// reply answers a request. Before it, opPage sends any number of replies that have only Samples.
type reply struct {
	Error    string
	Samples  *store.Series
	Overview overview
	Page     pageEnd
	Model    []byte
	Traffic  *evidence.Traffic
	Room     store.Room
	// Added counts the new samples of each series in a piece.
	Added   []int
	Changed bool
}

// overview is all that a client needs to judge history as the daemon would.
type overview struct {
	// Observables are those that the host has now, or that history holds, in order of name.
	Observables []sensors.Observable
	// Mounts maps mount points to the endings of their observables' names.
	Mounts       map[string]string
	SettingsPath string
	SettingsText []byte
	Periods      store.Periods
	// Newest is the time of the newest sample, or zero.
	Newest time.Time
	// Simulated is set by the daemon of `envd demo`.
	Simulated bool
}

type pageEnd struct {
	// Through is where the next page starts, or zero if this one is past the end.
	Through time.Time
	// Moved means that blocks changed during the reading, and the page must be asked for again.
	Moved   bool
	Damaged bool
}
