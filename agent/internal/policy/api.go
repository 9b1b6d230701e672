// Package policy loads, checks and evaluates a policy, and hands its rules to the engine.
package policy

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"homeostat/agent/internal/rule"
)

// LoadOptions says where a policy's files come from.
type LoadOptions struct {
	// Snapshot, if not nil, stands in for the disk. It is what Source.Files once returned.
	Snapshot map[string]string
	// AnyOwner skips the test of who could have written the files, for a policy that will not be run.
	AnyOwner bool
}

// Source is a policy's files, parsed.
type Source struct{}

// Load reads and parses the main file. Check and Evaluate read the imports, whose names may hold
// variables. The error is for a file that is unreadable, too large or not to be trusted. The Source
// can explain the problems, but must not be checked or evaluated if there are any.
func Load(path string, o LoadOptions) (*Source, []rule.Problem, error) {
	return nil, nil, errors.ErrUnsupported
}

// Path is the main file's absolute path, and its key in Files.
func (s *Source) Path() string { return "" }

// Files returns the text of each file read so far, by absolute path.
func (s *Source) Files() map[string]string { return nil }

// Explain returns a problem's line, safe for a terminal, and how many characters precede the mistake.
func (s *Source) Explain(p rule.Problem) (excerpt string, caret int) { return "", 0 }

// FeedClasses returns the daemon's classes that the policy names, in lower case. Check finds them.
func (s *Source) FeedClasses() []string { return nil }

// Env is the world around a policy. Check and Evaluate take the same one.
type Env struct {
	Now time.Time
	// Classes are the time, host, feed and persistent classes that are set.
	Classes []string
	// Defined and Negated are from -D and -N. A negated class can never be set.
	Defined, Negated []string
	// Variables are the feed's, and Observables the names of all that it measures.
	Variables   map[string]string
	Observables []string
	// Compile compiles a rule of any section that is carried out, with its common options.
	Compile rule.Compiler
	// Rand draws for strategies. If nil, the draws are unpredictable.
	Rand *rand.Rand
	// Parameters are the arguments of a method, for its MethodParameters.
	Parameters []rule.Value
}

// Check finds a policy's mistakes under every guard, and executes nothing.
func Check(src *Source, env Env) []rule.Problem { return nil }

// Evaluate works out control, classes, strategies and imports. It runs the commands that compute
// classes and variables. Call it only after Check found no error; run nothing if it finds one.
func Evaluate(ctx context.Context, src *Source, env Env) (*Scope, []rule.Problem) { return nil, nil }

// HasErrors reports whether any of the problems is more than a warning.
func HasErrors(problems []rule.Problem) bool { return false }

// Scope is an evaluated policy: its classes, variables and items. It implements rule.Policy.
type Scope struct{ rule.Policy }

// Step is one member of actionsequence.
type Step struct {
	Place rule.Place
	// Section is empty for a module.
	Section string
	// Classes are set for this step only.
	Classes []string
	// IfElapsed and ExpireAfter are in minutes, and nil unless the step gives them.
	IfElapsed, ExpireAfter *int
	// Module is a program's name as written, such as "module:users", and Args the rest of its line.
	Module string
	Args   rule.Value
}

// Item is one entry of an action's section, before its variables are expanded.
type Item struct {
	Section string
	Place   rule.Place
}

// Guard is the present state of an item's class expression.
type Guard struct {
	Holds bool
	Text  string
	// FeedClasses are the daemon's classes on which it depends, directly or through other classes,
	// in lower case, whether set or not.
	FeedClasses []string
	// Err is for an expression that its variables made malformed.
	Err error
}

// Sequence returns actionsequence. It never holds alerts, which run last.
func (s *Scope) Sequence() []Step { return nil }

// Items returns a section's items in order. The pointers stay the same for the whole run.
func (s *Scope) Items(section string) []*Item { return nil }

// Guard evaluates an item's guard now.
func (s *Scope) Guard(item *Item) Guard { return Guard{} }

// Expand returns an item's rules, one for each combination of the lists in it.
func (s *Scope) Expand(item *Item) ([]rule.Rule, []rule.Problem) { return nil, nil }

// Define sets a class, unless it is negated. feedClasses are those of the rule that sets it.
func (s *Scope) Define(class string, feedClasses ...string) {}

// Undefine unsets a class.
func (s *Scope) Undefine(class string) {}

// IsSet reports whether a class is set.
func (s *Scope) IsSet(class string) bool { return false }

// Classes returns those that are set, sorted.
func (s *Scope) Classes() []string { return nil }

// Set gives a variable a value that came from the host, such as from a module or a method.
func (s *Scope) Set(variable, value string) {}

// List returns all the members of a control variable, such as schedule or MethodName, in any letter case.
func (s *Scope) List(name string) []rule.Value { return nil }

// Variable returns a variable's value. ReturnVariables and ReturnClasses are ordinary calls in alerts.
func (s *Scope) Variable(name string) (rule.Value, bool) { return rule.Value{}, false }
