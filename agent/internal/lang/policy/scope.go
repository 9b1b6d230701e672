package policy

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/internal/class/hostclass"
)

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
	// Culprit, unless nil, gives the values of a culprit that may be blamed, or nil.
	Culprit func(name rule.CulpritVariable, neverBlame []rule.Value) []string
	// Compile compiles a rule of any section that is carried out, with its common options.
	Compile rule.Compiler
	// Functions is what the policy's functions may use. Check does without.
	Functions *function.Host
	// Rand draws for strategies. If nil, the draws are unpredictable.
	Rand *rand.Rand
	// Parameters are the arguments of a method, for its MethodParameters.
	Parameters []rule.Value
	// Serving is true for the policy of a server, which has admit and deny in place of actions.
	Serving bool
	// ForOthers is true for a check on behalf of other hosts, which may have imports that this one lacks.
	ForOthers bool
	// EveryHost makes a mistake an error even in a rule that cannot apply to this host. Otherwise that is a
	// warning, so that one host's slip does not stop all the others.
	EveryHost bool
}

// Scope is an evaluated policy: its classes, variables and items. It is not safe for concurrent use.
type Scope struct {
	source *Source
	env    Env
	host   func() hostclass.Host
	// call is nil, and survey is not, while checking.
	call   func(function.Function, rule.Place, []rule.Value) (function.Result, []rule.Problem)
	survey *survey
	// outline is nil except in OutlineOf.
	outline *Outline

	classes map[string]truth
	negated map[string]bool
	// causes gives the feed's classes on which a class of the policy depends.
	causes map[string][]string
	// strategies are by name, and undrawn finds them by class until they are drawn.
	strategies, undrawn map[string]*strategy

	// variables are by exact name; settings and lists are by name in lower case.
	variables, settings map[string]*variable
	lists               map[string][]rule.Value
	moment, work        int

	sequence []Step
	items    map[*rule.Section][]*Item
	parts    []*Item
	problems []rule.Problem
	// malformed are the items that the parser could not take.
	malformed []*Item
	// nearMisses remembers what an undefined variable may be a slip for.
	nearMisses map[string]string
	// culprit is nil while culprits are undefined. culpritSeparator parts the members of one.
	culprit          func(rule.CulpritVariable) []string
	culpritSeparator string
	// protecting is nil until the items with protect= have been looked for.
	protecting []*Item
}

var _ rule.Policy = (*Scope)(nil)

// Item is one entry of an action's section, before its variables are expanded.
type Item struct {
	Section *rule.Section
	Place   rule.Place
	// Subject is the path, command, pattern, message or function, as written.
	Subject string
	// PartOf names the service that carries it out, if it has partof=.
	PartOf string

	node   parse.Item
	in     *inclusion
	moment int
	// later are the following editfiles blocks for the same file, and mergedInto is the earlier
	// block that took this one's edits.
	later      []*Item
	mergedInto *Item
	triggered  []string
}

func newScope(src *Source, env Env) *Scope {
	s := &Scope{
		source: src, env: env, host: sync.OnceValue(hostclass.Local),
		classes: map[string]truth{"any": yes}, negated: map[string]bool{}, causes: map[string][]string{},
		strategies: map[string]*strategy{}, undrawn: map[string]*strategy{},
		variables: map[string]*variable{}, settings: map[string]*variable{}, lists: map[string][]rule.Value{},
		items: map[*rule.Section][]*Item{}, nearMisses: map[string]string{},
	}
	for _, class := range env.Negated {
		s.negated[classKey(class)] = true
	}
	for _, class := range slices.Concat(env.Classes, env.Defined) {
		s.Define(class)
	}
	return s
}

// Evaluate works out control, classes, strategies and imports. It runs the commands that compute
// classes and variables. Call it only after Check found no error; run nothing if it finds one.
func Evaluate(ctx context.Context, src *Source, env Env) (*Scope, []rule.Problem) {
	s := newScope(src, env)
	s.call = func(f function.Function, place rule.Place, arguments []rule.Value) (function.Result, []rule.Problem) {
		return f.Call(ctx, env.Functions, s, place, arguments)
	}
	checked := len(src.files)
	s.walk()
	if len(src.files) > checked { // Only a run could name some imports, so they are still unchecked.
		for _, problem := range Check(src, env) {
			if !problem.Warning {
				s.problems = append(s.problems, problem)
			}
		}
	}
	if class, aborted := s.abortClass(); aborted {
		s.fail(class.Place, "the policy is not to run while "+class.Text+" is set", "unset the class, or take it out of AbortClasses")
	}
	s.pairEditBlocks()
	return s, s.takeProblems()
}

// Items returns a section's items in order. The pointers stay the same for the whole run.
func (s *Scope) Items(section *rule.Section) []*Item { return s.items[section] }

// ItemsOf returns the items of all sections that have a syntax.
func (s *Scope) ItemsOf(syntax rule.Syntax) []*Item {
	return s.itemsIn(sections.All.Where(func(section *rule.Section) bool { return section.Is(syntax) }))
}

func (s *Scope) itemsIn(some []*rule.Section) (items []*Item) {
	for _, section := range some {
		items = append(items, s.items[section]...)
	}
	return items
}
