// Package runlog records every run, and answers what changed and how long things were wrong.
//
// A Record is plain JSON that stands alone, and Ask works on records from anywhere. Log stores
// them on this host, and a Recorder turns a run into one.
package runlog

import (
	"time"

	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/agent/internal/state/backup"
)

// Version is the format of a Record.
const Version = 1

// Record is one run. A run that found all well takes about 300 bytes.
type Record struct {
	Version int `json:"version,omitzero"`
	// Sequence counts a host's records from 1, in the order in which they were stored, whatever the
	// clock did. It is 0 for one that is not stored yet.
	Sequence uint64    `json:"sequence"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	// Policy is the absolute path of the main file.
	Policy   string   `json:"policy"`
	Revision Revision `json:"revision,omitzero"`
	// LastGood is true if the saved copy of the policy stood in for a broken one.
	LastGood bool `json:"last_good,omitempty"`
	// Command is set for what a person had the agent do in place of a policy, as in "undo 12". Policy, Revision and
	// Wrong are then those of the run before.
	Command string `json:"command,omitempty"`
	// Defined and Negated are the classes given with -D and -N.
	Defined []string `json:"defined,omitempty"`
	Negated []string `json:"negated,omitempty"`
	// Order and Seed repeat the run, with --order and --seed.
	Order string `json:"order,omitempty"`
	Seed  uint64 `json:"seed"`
	Dry   bool   `json:"dry_run,omitempty"`
	// Paused is true if a pause made the run dry. It need not have a reason.
	Paused      bool   `json:"paused,omitempty"`
	PauseReason string `json:"pause_reason,omitempty"`
	Ending      Ending `json:"ending"`
	Counts      Counts `json:"counts"`
	// Repairs are the changes that were made or tried.
	Repairs []Finding `json:"repairs,omitempty"`
	// Wrong is all that was known to be wrong when the run ended. What it did not look at again has
	// the Time of an earlier run.
	Wrong []Finding `json:"wrong,omitempty"`
	// Cleared was wrong before this run, and is no longer known to be.
	Cleared []Finding `json:"cleared,omitempty"`
	// Omitted counts the findings for which there was no room.
	Omitted int `json:"omitted,omitempty"`
}

// Ending is how far a run got.
type Ending string

// Of a run that is Running or was Killed, only the changes that it began are known.
const (
	Finished    Ending = "finished"
	Refused     Ending = "refused"
	Interrupted Ending = "interrupted"
	Running     Ending = "running"
	Killed      Ending = "killed"
)

// Counts is how many rules ended each way. In a dry run, Repaired is how many would have made changes.
type Counts struct {
	Kept     int `json:"kept"`
	Repaired int `json:"repaired"`
	Skipped  int `json:"skipped"`
	Failed   int `json:"failed"`
}

// Finding is what one rule did or saw about one object.
type Finding struct {
	Time time.Time `json:"time"`
	// Rule is the same for a rule in every run, wherever it stands. It is empty if it could not be compiled.
	Rule    string `json:"rule,omitempty"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Section string `json:"section"`
	// Subject is the rule's, if that is not the Object.
	Subject string `json:"subject,omitempty"`
	// Object is the path, command, process, package or unit.
	Object string `json:"object"`
	// Changes are those of a repair, or those that a dry run left to be made.
	Changes []string `json:"changes,omitempty"`
	Diff    string   `json:"diff,omitempty"`
	// NoDiff says why the diff is left out.
	NoDiff string `json:"no_diff,omitempty"`
	// Backups say where a repair put the old objects, and what those were.
	Backups []backup.Item `json:"backups,omitempty"`
	// Edits say what it made of each object, so that envagent undo can tell whether that has changed since.
	Edits []backup.Edit `json:"edits,omitempty"`
	// Problem is what a rule that only warns found, and Error why a rule failed.
	Problem string `json:"problem,omitempty"`
	Error   string `json:"error,omitempty"`
	// QuotesHost is true if one of those holds a value from a file or a command, so that it must stay on the host.
	QuotesHost bool `json:"quotes_host,omitempty"`
	// More, if not 0, makes this stand for that many objects of the rule that are not listed.
	More int `json:"more,omitempty"`
	// Anomalies are the daemon's classes that were set, of those that the rule's guard depends on.
	Anomalies []string `json:"anomalies,omitempty"`
	// Incidents are the IDs of the daemon's incidents that those classes belong to.
	Incidents []string `json:"incidents,omitempty"`
	// Since is when the object was first seen to be wrong. It went wrong after LastRight, if that is known.
	Since     time.Time `json:"since,omitzero"`
	LastRight time.Time `json:"last_right,omitzero"`
	// End says how it was cleared.
	End End `json:"ended_as,omitempty"`
}

// End is how something ceased to be wrong.
type End string

// Unwatched means that its rule was changed or removed, or has not run for a long time.
const (
	Repaired   End = "repaired"
	FoundRight End = "found right"
	Unwatched  End = "no longer checked"
)

// findingKey identifies what is wrong, and outlasts a change to the rule, such as from warning to repairing.
type findingKey struct{ section, object string }

func (f Finding) key() findingKey { return findingKey{f.Section, f.Object} }

// succeeded is false for a change that failed, or left a problem behind.
func (f Finding) succeeded() bool { return f.Error == "" && f.Problem == "" }

func (r Record) quiet() bool { return len(r.Repairs)+len(r.Wrong)+len(r.Cleared) == 0 }

// instant is a time as records hold it.
func instant(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

func (f Finding) section() *rule.Section { return sections.OfRecord(f.Section) }
