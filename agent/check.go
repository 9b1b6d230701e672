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
	"homeostat/internal/hostclass"
	"homeostat/internal/plaintext"
	"homeostat/internal/statedir"
)

// Mistake is an error, or a likely one, at one place in a policy.
type Mistake struct {
	File string `json:"file"`
	// Line and Column count from 1, and Column counts characters. Both are 0 for a whole file.
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Problem string `json:"problem"`
	Remedy  string `json:"remedy"`
	// Excerpt is the line, shortened if long and safe for a terminal.
	Excerpt string `json:"excerpt"`
	caret   int
	warning bool
}

// String gives the place and the problem, the line with a caret under it, and the remedy.
func (m Mistake) String() string {
	text := plaintext.Safe(m.File)
	if m.Line > 0 {
		text += fmt.Sprintf(":%d:%d", m.Line, m.Column)
	}
	if m.warning {
		text += ": warning"
	}
	text += ": " + plaintext.Safe(m.Problem)
	if m.Excerpt != "" {
		text += fmt.Sprintf("\n  %s\n  %*s", m.Excerpt, m.caret+1, "^")
	}
	if m.Remedy != "" {
		text += "\n  " + plaintext.Safe(m.Remedy)
	}
	return text
}

func mistakes(src *policy.Source, problems []rule.Problem) []Mistake {
	all := make([]Mistake, len(problems))
	for i, p := range problems {
		excerpt, caret := src.Explain(p)
		all[i] = Mistake{p.Place.File, p.Place.Line, p.Place.Column, p.Problem, p.Remedy, excerpt, caret, p.Warning}
	}
	return all
}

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
	// forOthers is for a hub, which checks a policy that other hosts will run.
	forOthers bool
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
	path, _ := findPolicy(o.Policy)
	report := CheckReport{File: path, Errors: []Mistake{}, Warnings: []Mistake{}, Fights: []Fight{}}
	find := report.findAll
	if o.SyntaxOnly {
		find = report.findSyntax
	}
	found, err := find(o)
	for _, mistake := range found {
		if mistake.warning {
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
		world, _ := surroundings{dirs: o.Dirs, policy: r.File, defined: o.Defined, negated: o.Negated, started: now, warn: o.Warn}.observe(now)
		world.Env.ForOthers, world.Env.EveryHost = o.forOthers, true
		if isServerPolicy(src) {
			problems = checkServer(src, world.Env, o.Dirs)
		} else if problems = engine.Check(src, world.Env); !policy.HasErrors(problems) && !o.Graph {
			problems = append(problems, schedule.Check(src, world.Env, hostclass.Local().Name)...)
			problems = append(problems, r.findConflicts(src, world.Env)...)
			problems = append(problems, checkTemplates(src, world.Env)...)
		}
		if o.forOthers { // A hub checks at every switch, which is too often for advice.
			problems = slices.DeleteFunc(problems, func(p rule.Problem) bool { return p.Advice })
		}
		if o.Graph {
			r.Graph = policy.Graph(src, world.Env).DOT()
		}
	}
	r.Files = slices.Sorted(maps.Keys(src.Files()))
	return mistakes(src, problems), nil
}

// findSyntax can read a pipe too, since nothing is run.
func (r *CheckReport) findSyntax(CheckOptions) ([]Mistake, error) {
	text, err := plaintext.ReadFile(r.File, parse.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the policy: %w", err)
	}
	_, diagnostics := parse.Parse(string(text))
	found := make([]Mistake, len(diagnostics))
	for i, d := range diagnostics {
		found[i] = Mistake{r.File, d.Pos.Line, d.Pos.Column, d.Problem, d.Remedy, d.Excerpt, d.Caret, false}
	}
	return found, nil
}
