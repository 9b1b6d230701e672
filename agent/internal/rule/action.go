package rule

import (
	"context"
	"strings"
	"time"

	"homeostat/agent/internal/fleet/share"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/internal/state/statedir"
)

// Compiler reads one section's rule. It touches nothing outside the Reader, since checking calls it
// too. Its Action is used only if the Reader ends without errors.
type Compiler func(r *Reader) Action

// Action observes the host and submits a plan for each object that is wrong, one object at a time.
// Its error is for the whole rule; trouble with one object of many goes in that object's Step.
type Action interface {
	Plan(ctx context.Context, host *Host) (Branch, error)
}

// Destructive is an Action that may signal processes or delete files.
type Destructive interface{ Destroys() bool }

// Temporary is an Action that may give each of its steps an Undo, and then needs undoafter=.
type Temporary interface{ IsTemporary() bool }

// Definer is an Action that may set classes beyond those in define= and elsedefine=.
type Definer interface{ Defines() []string }

// Copier is an Action that copies within this host. Source gives the file from which it would copy a path.
type Copier interface {
	Source(path string) (source string, ok bool)
}

// Branch chooses between a rule's define= and elsedefine= classes.
type Branch int

const (
	// ByChange sets define= if something changed, and elsedefine= if nothing had to.
	ByChange Branch = iota
	// Yes sets define=.
	Yes
	// No sets elsedefine=.
	No
	// Unknown sets neither: a dry run could not tell.
	Unknown
)

// Policy is what a rule may know of the policy around it.
type Policy interface {
	// Setting returns a control variable, such as EditfileSize, in any letter case.
	Setting(name string) (Value, bool)
	// Filter returns a block of the filters section.
	Filter(name string) (Filter, bool)
	// Format returns a block of the formats section.
	Format(name string) (Filter, bool)
	// Protecting returns the rules of records that have protect=, and whose guards hold now.
	Protecting() []Rule
	// Ignored returns the patterns of the ignore section.
	Ignored() ([]string, error)
	// Holds evaluates a class expression now.
	Holds(expression string) (bool, error)
	// Expand replaces the variables in text that did not stand in the policy, such as a file's.
	Expand(text string) Value
}

// Inputs is the policy's own folder, which a copy from a server replaces whole or not at all.
type Inputs struct {
	Folder string
	// Keep names the files in it that are never purged, though the server's copies replace them.
	Keep []string
	// Check judges a new version of the folder, which lies at another path.
	Check func(staged string) error
}

// Host is all that an Action may use.
type Host struct {
	FS     safefs.FS
	Now    func() time.Time
	Dirs   statedir.Dirs
	Policy Policy
	// Dry is true if nothing that is submitted will be applied.
	Dry bool
	// Parts is nil, except for a Driver that has some.
	Parts Parts
	// Piece, unless nil, tells the files that a walk is to see in this run. It sees all folders.
	Piece func(path string) bool
	// Query runs one of the agent's own read-only questions, such as to a package manager, even in
	// a dry run. A command from the policy is never a query: it is submitted.
	Query func(ctx context.Context, spec command.Spec) (command.Result, error)
	// Server returns the run's client for a peer's name or fingerprint.
	Server func(word string) (*share.Client, error)
	// Edited reports whether the policy has a rule that edits a file. It may be nil.
	Edited func(path string) bool
	// Call carries out an action that is itself a policy: a call of the methods section.
	Call func(ctx context.Context, call Action) (Branch, error)
	// Inputs is nil, except in update.conf.
	Inputs *Inputs
	// Submit reports a step and, unless this is a dry run, applies it before returning.
	Submit func(step plan.Step) plan.Result
}

// Driver is an Action that carries out the rules which name its subject with partof=.
type Driver interface{ Drives() bool }

// Parts are those rules. Each reports for itself. Those that are not carried out count as skipped.
type Parts interface {
	// Packages and Files carry out the parts of their kind, up to the first that fails. A step is
	// applied only if before, which sees its changes first, returns nil.
	Packages(ctx context.Context, before func([]plan.Change) error) Progress
	Files(ctx context.Context, before func([]plan.Change) error) Progress
	// UnsetClasses unsets the classes that Files set, once its changes have been put back.
	UnsetClasses()
	// Digest returns a digest of the rules, and of what Files would do now. It changes and reports nothing.
	Digest(ctx context.Context) string
}

// Progress is how far some parts came.
type Progress struct {
	// Changed is true if a step was applied, or in a dry run would have been.
	Changed bool
	// Failed is the place of the part that failed, if one did.
	Failed *Place
}

// ServiceName is the same for both ways to write a service's unit.
func ServiceName(unit string) string { return strings.TrimSuffix(unit, ".service") }
