package evidence

import (
	"path/filepath"
	"time"

	"homeostat/internal/state/statefile"
)

// MaxSuspectProcesses bounds the processes of one Suspect. The oldest are kept.
const MaxSuspectProcesses = 512

// Suspects are who may be behind one observable's present trouble. An episode keeps the evidence of its peak, while
// these follow the latest sample. The daemon only measures them. The agent decides whether one is the culprit.
type Suspects struct {
	Addresses Ranking `json:"addresses,omitzero"`
	Units     Ranking `json:"units,omitzero"`
	Processes Ranking `json:"processes,omitzero"`
}

// Ranking shares out an excess over normal, in a unit of its own.
type Ranking struct {
	// Time is that of the sample.
	Time   time.Time `json:"time"`
	Excess float64   `json:"excess"`
	// Top has the largest first. Each would be a departure from normal by itself.
	Top []Suspect `json:"top"`
}

// Suspect is an address, a system's unit, or the processes of one command.
type Suspect struct {
	// Name is data.
	Name string `json:"name"`
	// Excess is how far it is above its own normal.
	Excess float64 `json:"excess"`
	// Handshake is true for an address whose completed TCP connections are themselves too many, so that it is not forged.
	Handshake bool `json:"handshake,omitempty"`
	// Regular is true for an address that is also among the heaviest in calm times.
	Regular bool `json:"regular,omitempty"`
	// Unit is the one that the Processes are in, if any. They are oldest first.
	Unit      string    `json:"unit,omitempty"`
	Processes []Process `json:"processes,omitempty"`
}

// Process names one process, and no later one that is given its number.
type Process struct {
	PID int `json:"pid"`
	// Started is in ticks since boot.
	Started uint64 `json:"started"`
}

// Present is the Suspects of the observables that are in trouble in the latest sample, and have any.
type Present struct {
	Observables map[string]Suspects `json:"observables"`
}

// PresentFile is where the daemon keeps that, in its private folder.
func PresentFile(daemonDir string) statefile.File[Present] {
	return statefile.File[Present]{Path: filepath.Join(daemonDir, "suspects.json"), Version: 1, MaxBytes: 8 << 20}
}
