// Package claim is how an action says, without running, what it would keep true. Package conflict
// compares the claims of a policy's rules.
package claim

import (
	"strings"

	"homeostat/agent/internal/action/records/recordfile"
	"homeostat/agent/internal/host/attribute"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/rule"
)

// Claimer is an Action that makes claims. It leaves out whatever depends on more than the policy,
// such as on a file's size, and what it only warns of.
type Claimer interface {
	Claims(isFolder func(path string) bool) []Claim
}

// Kind is what a claim is about.
type Kind int

const (
	// Setting gives Object a Value: a package is installed, a unit is stopped.
	Setting Kind = iota
	// Record asserts, retracts or protects a record of a file.
	Record
	// Access gives files a mode or owners.
	Access
	// Creation makes a file or folder if there is none.
	Creation
	// Content makes a path a copy of, or a link to, Value.
	Content
	// Removal deletes files, or moves them away.
	Removal
	// Purge deletes or overwrites whatever another rule has copied or linked there.
	Purge
	// Edit changes a file's content.
	Edit
	// Line keeps Value as a line of a file.
	Line
	// LineRemoval takes away the lines that Removes is true of.
	LineRemoval
	// RecordLine is an asserted record as edits meet it. Among themselves, records fight by key.
	RecordLine
	// RecordRemoval is likewise the LineRemoval of a rule's records.
	RecordRemoval
)

// Claim is one thing that a rule keeps true.
type Claim struct {
	Kind Kind
	// Does says what the rule does, with %s for the object: "deletes %s".
	Does string
	// Object names what a Setting or a Record is about. The other kinds are about Files.
	Object string
	Files  Files
	Value  string

	Wanted  attribute.Wanted
	Record  recordfile.Claim
	Removes func(line string) bool
	// Yields is true for Content that leaves a later edit alone, for a Removal that spares what is new,
	// and for a LineRemoval that clears a file for later blocks to fill.
	Yields bool
	// Unless are the classes that the rule sets when it cannot keep the claim.
	Unless []string
	// Place is that of an edit command, and zero for the whole rule.
	Place rule.Place
}

// Files are those at a path or below it.
type Files struct {
	// Path may hold wildcards.
	Path string
	// Self is true if the path itself is among them.
	Self bool
	// Below chooses among what the path holds. Its Depth is 0 for nothing.
	Below selection.Selection
	// Some is true if only a run can tell which of those names there are.
	Some bool
	// Types are those that the files may have. None means any.
	Types []safefs.Type
}

// At is the one object at a path.
func At(path string, types ...safefs.Type) Files { return Files{Path: path, Self: true, Types: types} }

// Quote makes text stand for itself in Does.
func Quote(text string) string { return strings.ReplaceAll(text, "%", "%%") }
