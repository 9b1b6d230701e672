package agent

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/schedule"
	"homeostat/agent/internal/sections"
	"homeostat/internal/class/hostclass"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

// Mistake is an error, or a likely one, at one place in a policy.
type Mistake = policy.Mistake

// CheckOptions say which policy to check, and under which classes.
type CheckOptions struct {
	// Policy is a file, or a folder that holds cfagent.conf. Empty means the default folder.
	Policy string
	// SyntaxOnly parses the one file, without its imports.
	SyntaxOnly bool
	// Graph asks for CheckReport.Graph.
	Graph bool
	Dirs  statedir.Dirs
	// Defined classes are set from the start, and Negated ones can never be set.
	Defined, Negated []string
	// Warn is told of trouble that is not the policy's.
	Warn func(message string)
	// ForOthers is for a hub, which checks a policy that other hosts will run.
	ForOthers bool
	// Server, unless nil, is offered the policy first, and checks it if it is a server's.
	Server func(src *policy.Source, env policy.Env, dirs statedir.Dirs) (problems []rule.Problem, isServers bool)
}

// CheckReport is what a check found.
type CheckReport struct {
	File string `json:"file"`
	// OK is true if there are no Errors, so that a run would accept the policy. A run also passes over the
	// errors in rules that cannot apply to its host.
	OK       bool      `json:"ok"`
	Errors   []Mistake `json:"errors"`
	Warnings []Mistake `json:"policy_warnings"`
	// Fights do not keep a run from accepting the policy.
	Fights []Fight `json:"fights"`
	// Files are the absolute paths of the main file and its imports.
	Files []string `json:"files,omitempty"`
	// Graph is the precedence among the rules, in Graphviz's DOT. A policy that cannot be parsed has none.
	Graph string `json:"graph,omitempty"`
}

// Check finds a policy's mistakes, and executes nothing. The error is for a main file that cannot
// be read or is too large.
func Check(o CheckOptions) (CheckReport, error) {
	path, _ := policy.Find(o.Policy)
	report := CheckReport{File: path, Errors: []Mistake{}, Warnings: []Mistake{}, Fights: []Fight{}}
	find := report.findAll
	if o.SyntaxOnly {
		find = report.findSyntax
	}
	found, err := find(o)
	for _, mistake := range found {
		if mistake.Warning {
			report.Warnings = append(report.Warnings, mistake)
		} else {
			report.Errors = append(report.Errors, mistake)
		}
	}
	report.OK = err == nil && len(report.Errors) == 0
	return report, err
}

func (r *CheckReport) findAll(o CheckOptions) ([]Mistake, error) {
	src, problems, err := policy.Load(r.File, policy.LoadOptions{AnyOwner: true})
	if err != nil {
		return nil, err
	}
	if len(problems) == 0 {
		now := time.Now()
		world := engine.Surroundings{Dirs: o.Dirs, Policy: r.File, Defined: o.Defined, Negated: o.Negated, Started: now, Warn: o.Warn}.Observe(now)
		world.Env.ForOthers, world.Env.EveryHost = o.ForOthers, true
		problems = r.findProblems(o, src, world.Env)
		if o.ForOthers { // A hub checks at every switch, which is too often for advice.
			problems = slices.DeleteFunc(problems, func(p rule.Problem) bool { return p.Advice })
		}
		if o.Graph {
			r.Graph = policy.Graph(src, world.Env).DOT()
		}
	}
	r.Files = slices.Sorted(maps.Keys(src.Files()))
	return src.Mistakes(problems), nil
}

func (r *CheckReport) findProblems(o CheckOptions, src *policy.Source, env policy.Env) []rule.Problem {
	if o.Server != nil {
		if problems, isServers := o.Server(src, env, o.Dirs); isServers {
			return problems
		}
	}
	problems := engine.Check(src, env)
	if policy.HasErrors(problems) || o.Graph {
		return problems
	}
	return slices.Concat(problems, schedule.Check(src, env, hostclass.Local().Name), r.findConflicts(src, env), checkTemplates(src, env))
}

// findSyntax can read a pipe too, since nothing is run.
func (r *CheckReport) findSyntax(CheckOptions) ([]Mistake, error) {
	text, err := plaintext.ReadFile(r.File, parse.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the policy: %w", err)
	}
	_, diagnostics := parse.Parse(string(text), sections.All)
	found := make([]Mistake, len(diagnostics))
	for i, d := range diagnostics {
		found[i] = Mistake{File: r.File, Line: d.Pos.Line, Column: d.Pos.Column, Problem: d.Problem, Remedy: d.Remedy, Excerpt: d.Excerpt, Caret: d.Caret}
	}
	return found, nil
}
