// Package plan describes changes as plain data. Actions make plans, and only package apply carries
// them out, so a dry run cannot write.
package plan

import (
	"slices"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/state/backup"
)

// Change is one operation on the host. Each is a struct of this package.
type Change interface {
	// Describe says what is to be done, as in "mode 0600 to 0644".
	Describe() string
	change()
}

// FileChange alters a file, folder or link.
type FileChange interface {
	Change
	fileChange()
}

// ProcessChange runs a command or sends a signal.
type ProcessChange interface {
	Change
	processChange()
}

// StateChange alters what the agent itself remembers or logs.
type StateChange interface {
	Change
	stateChange()
}

// Each Change embeds one of these, to join its family.
type (
	onFile    struct{}
	onProcess struct{}
	onState   struct{}
)

func (onFile) change()           {}
func (onFile) fileChange()       {}
func (onProcess) change()        {}
func (onProcess) processChange() {}
func (onState) change()          {}
func (onState) stateChange()     {}

// Differ is a Change to a file's content.
type Differ interface {
	// Diff is in unified form, or says why there is none. It is valid only before the change is applied.
	// private is true if others cannot read the old or the new content.
	Diff() (text string, private bool)
}

// Step is what a rule has to say about one object.
type Step struct {
	// Object is the path, process, package or unit.
	Object string
	// Changes are applied in order, up to the first that fails.
	Changes []Change
	// Wrong says what is amiss and will stay so, for a rule that only warns.
	Wrong string
	// Message is for the user, and is always shown, as an alert's text is.
	Message string
	// Unknown says what a dry run could not find out.
	Unknown string
	// Skipped says why the object was left alone, as when a file to be edited is not there.
	Skipped string
	// Err is why the object could not be planned. It fails the rule, which goes on to other objects.
	Err error
	// Note is shown only by -v and -n, and has no bearing on how the rule ends.
	Note string
	// Restores is true if the changes put back what was there, which no protection forbids.
	Restores bool
	// Retried, unless nil, is asked when the step fails. If the rule will plan the object anew, nothing is reported.
	Retried func() bool
	// Undo takes the changes back after the rule's undoafter=. It is recorded before they are made.
	Undo Undo
	// Define names classes to set, provided that no change fails.
	Define []string
}

// Undo is the way back from a countermeasure. The zero value has none.
type Undo struct {
	// Key names what is restored. Countermeasures that share one are taken back when the last ends, by the Commands of the first.
	Key      string         `json:"key"`
	Commands []command.Spec `json:"commands"`
	// Boot, unless empty, is the only boot in which there is anything to take back.
	Boot string `json:"boot,omitempty"`
	// Processes are those whose PIDs the commands hold. Once one has ended, its number may be another's.
	Processes []proctable.ID `json:"processes,omitempty"`
}

// Lapsed reports whether what it would take back has gone by itself, so that its commands must not run.
func (u Undo) Lapsed(boot string) bool {
	return u.Boot != "" && u.Boot != boot || slices.ContainsFunc(u.Processes, func(id proctable.ID) bool { return !proctable.Running(id) })
}

// AbsentError says that a user, group or unit is not on the host. An earlier rule may add it, so a dry run cannot
// always tell that the rule would fail.
type AbsentError string

func (e AbsentError) Error() string { return string(e) }

// Result is what became of a Step.
type Result struct {
	// Applied is true if every change was made. It is false, with no Err, for a step that was only
	// shown or was held back.
	Applied bool
	Err     error
	// Command is how the step's last command ended.
	Command command.Result
	// Kept says where the old objects went, even if a later change failed.
	Kept []backup.Item
}
