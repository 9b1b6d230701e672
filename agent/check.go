package agent

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/action/editfiles"
	"homeostat/agent/internal/analysis/conflict"
	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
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

// Fight is two rules that no host can please at once.
type Fight struct {
	// Rules are in the order of the text. The Problem of each says what it does.
	Rules [2]Mistake `json:"rules"`
	// Classes is a class expression under which both apply.
	Classes string `json:"expression"`
}

// String gives both places and the classes, and then each rule's line with what it does.
func (f Fight) String() string {
	first, second := f.Rules[0], f.Rules[1]
	when := "under " + f.Classes
	if f.Classes == "any" {
		when = "whatever the classes"
	}
	lines := []string{fmt.Sprintf("%s:%d:%d: this rule fights that at %s:%d, %s", second.File, second.Line, second.Column, first.File, first.Line, when)}
	for _, r := range f.Rules {
		lines = append(lines, fmt.Sprintf("  %s:%d %s", r.File, r.Line, r.Problem), "    "+strings.TrimSpace(r.Excerpt))
	}
	for i, line := range lines {
		lines[i] = plaintext.Safe(line)
	}
	return strings.Join(lines, "\n") + "\n  " + second.Remedy
}

// findConflicts fills in Fights, and returns the warnings about rules that can never run.
func (r *CheckReport) findConflicts(src *policy.Source, env policy.Env) []rule.Problem {
	const remedy = "make them agree, keep one away from the other's object, or give them guards that exclude each other"
	found := conflict.Find(src, env, func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.IsDir()
	})
	for _, f := range found.Fights {
		fight := Fight{Classes: "any", Rules: [2]Mistake(src.Mistakes([]rule.Problem{
			{Place: f.First.Place, Problem: f.First.Does, Remedy: remedy}, {Place: f.Second.Place, Problem: f.Second.Does, Remedy: remedy},
		}))}
		if len(f.Classes) > 0 {
			fight.Classes = strings.Join(f.Classes, ".")
		}
		r.Fights = append(r.Fights, fight)
	}
	return found.Warnings
}

// maxTemplateBytes is the most of one file that checking reads.
const maxTemplateBytes = 4 << 20

// checkTemplates reads the files that ExpandVariables would work on, and the sources of their copies, as far as
// this host has them and this user may.
func checkTemplates(src *policy.Source, env policy.Env) (warnings []rule.Problem) {
	outline := policy.OutlineOf(src, env)
	read := func(path string) (texts []string) {
		paths := []string{path}
		for _, entry := range outline.Entries {
			if copier, ok := entry.Action.(rule.Copier); ok {
				if source, ok := copier.Source(path); ok {
					paths = append(paths, source)
				}
			}
		}
		for _, pattern := range paths {
			matches, _ := selection.Glob(safefs.FS{}, pattern)
			for _, match := range matches {
				file, _ := safefs.FS{}.Stat(match)
				if data, err := file.Read(maxTemplateBytes); err == nil {
					texts = append(texts, string(data))
				}
			}
		}
		return texts
	}
	for _, entry := range outline.Entries {
		for _, warning := range editfiles.CheckTemplates(entry.Action, outline.Scope, read) {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}
