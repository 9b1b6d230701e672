package rule

import (
	"slices"
	"strings"
)

// Section describes one heading of a policy. It is all that the parser, the checker, the engine and the run log
// know of an action. Package sections lists them.
type Section struct {
	// Name is the heading, and Alias another that means the same.
	Name, Alias string
	// StepAliases are further names for it in actionsequence.
	StepAliases []string
	Syntax      Syntax
	// Options are its own, between spaces. An abbreviation stands for the first that it fits.
	Options string
	// Compile is nil for a section that holds no actions.
	Compile Compiler
	// Unsupported is set for a section of cfengine 2 that is parsed but refused, and says what to do instead.
	Unsupported string

	// PartOrder, unless 0, lets its rules be parts of a service, which carries them out from the lowest up.
	PartOrder int
	// HasParts lets a rule carry out those that name its subject with partof=.
	HasParts bool
	// Irreversible parts run before a service's others, and are never put back.
	Irreversible bool

	// Idempotent is true if one more run has no effect of its own, as it has with a command or a rotation.
	// Its rules do not wait for IfElapsed once the policy has changed.
	Idempotent bool
	// Recurring rules have work in every run, even on a host that has converged.
	Recurring bool
	// RepairSetsElse is true if it is elsedefine=, and not define=, that announces a repair.
	RepairSetsElse bool
	// Copies is true if the subject is a source, here or on each of a list in server=, and not what the rule changes.
	Copies bool
	// EditsContent is true if the rules change the text of a file, which their messages may quote.
	EditsContent bool
	// QuotesPrograms is true if whatever follows a colon in a message may be a program's output.
	QuotesPrograms bool
	// PublicMessages is true if its messages hold nothing that the system's log must not have.
	PublicMessages bool
	// HomePaths is true if cfengine 2 takes the path "home" for the users' NFS folders.
	HomePaths bool

	// VerifySkips, unless empty, says why envagent verify does not plan its rules, and VerifyWithholds why it
	// does not apply their plans.
	VerifySkips, VerifyWithholds string
}

// Syntax is the form of a section's items.
type Syntax int

// A new action has one of the first three.
const (
	// Names are words with options, such as packages.
	Names Syntax = iota + 1
	// Paths have options. One subject may join several with the list separator.
	Paths
	// Commands are command lines with options. Running one shows nothing to be wrong, and their arguments are private.
	Commands

	// Links are "path -> target".
	Links
	// Processes are patterns, with a command to restart.
	Processes
	// Messages are texts or calls. They run after actionsequence, and change nothing on the host.
	Messages
	// Calls are "Method(arguments)".
	Calls
	// EditBlocks are "{ path commands }".
	EditBlocks

	// Variables are "name = ( values )".
	Variables
	// Classes are as Variables, with functions for members.
	Classes
	// Filters, Formats, Strategies and ACLs are "{ name entries }".
	Filters
	Formats
	Strategies
	ACLs
	// Access is a path with the peers that may, or may not, read it.
	Access
	// Addresses are Names in which "10.1." or "2001:db8::" is one word.
	Addresses
	// Mounts are "host:/source /point mode".
	Mounts
)

// Groups of options, to add to a Section's own.
const (
	// SelectOptions are read by package selection, and CommandOptions by package shell.
	SelectOptions  = " include exclude ignore filter recurse"
	CommandOptions = " owner group chdir chroot"
	// CommonOptions are the engine's. Every action takes them without saying so.
	CommonOptions = " define elsedefine inform syslog audit ifelapsed expireafter repeat id after at every jitter" +
		" undo undoafter within cured uncured handshake"
)

// String is the name, or empty for no section.
func (s *Section) String() string {
	if s == nil {
		return ""
	}
	return s.Name
}

// AllOptions adds the engine's options to the section's own. With none, a word with "=" is nothing special there.
func (s *Section) AllOptions() string {
	if s.Is(EditBlocks) { // Edit commands stand for them.
		return ""
	}
	all := s.Options
	if s.Compile != nil {
		all += CommonOptions
	}
	if s.PartOrder > 0 {
		all += " partof"
	}
	return all
}

// Takes reports whether an option is one of the section's own.
func (s *Section) Takes(option string) bool {
	return slices.Contains(strings.Fields(s.Options), option)
}

// Is reports whether the section has any of these forms.
func (s *Section) Is(syntaxes ...Syntax) bool { return slices.Contains(syntaxes, s.Syntax) }

// Sequenced is true for a section that runs only if actionsequence lists it.
func (s *Section) Sequenced() bool { return s.Compile != nil && !s.Is(Messages) }

// Table is a list of sections.
type Table []*Section

// Where returns the sections that pass a test, in the same order.
func (t Table) Where(test func(*Section) bool) Table {
	return slices.DeleteFunc(slices.Clone(t), func(s *Section) bool { return !test(s) })
}

// Headings returns every name and alias.
func (t Table) Headings() (headings []string) {
	for _, s := range t {
		if headings = append(headings, s.Name); s.Alias != "" {
			headings = append(headings, s.Alias)
		}
	}
	return headings
}

// Find returns the section with a heading, in any letter case, or nil.
func (t Table) Find(heading string) *Section {
	for _, s := range t {
		if strings.EqualFold(heading, s.Name) || s.Alias != "" && strings.EqualFold(heading, s.Alias) {
			return s
		}
	}
	return nil
}
