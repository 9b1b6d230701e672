// Package conflict finds, without running a policy, the rules that undo each other and those that can
// never run. Actions say what they keep true (package claim); two claims fight if no host can meet
// both, and some classes let both rules apply (package logic).
package conflict

import (
	"cmp"
	"fmt"
	"slices"

	"homeostat/agent/internal/analysis/logic"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
)

// Limits. A step is one look at a part of a formula, and the other work is priced in steps too, so
// that the result does not depend on the machine.
const (
	maxFindings       = 100
	maxSteps          = 100_000_000
	maxStepsEach      = 10_000_000
	stepsOfGlance     = 10
	stepsOfComparison = 100

	stepsWorthRemembering = 1000
	fewBundles            = 8
)

// Side is one rule's part in a fight.
type Side struct {
	Place rule.Place
	// Does says what it does, as in "deletes /etc/motd".
	Does string
}

// Fight is two rules that no host can please at once. First stands earlier in the text.
type Fight struct {
	First, Second Side
	// Classes are enough to make both apply. One that must be unset has "!" before it.
	Classes []string
}

// Report is what Find found.
type Report struct {
	Fights []Fight
	// Warnings are of rules that can never run, and of a search that met a limit.
	Warnings []rule.Problem
}

type search struct {
	isFolder func(path string) bool
	ignored  []string
	solver   logic.Solver
	report   Report
	reported map[[2]rule.Place]bool
	// apart has the pairs of conditions that are not worth asking about again.
	apart map[[2]*logic.Formula]bool
	// unfinished is the first rule that was not compared with all others.
	unfinished rule.Place
}

// Find examines a policy in which checking found no error. isFolder is all that it asks of the host.
func Find(src *policy.Source, env policy.Env, isFolder func(path string) bool) Report {
	outline := policy.OutlineOf(src, env)
	s := search{isFolder: isFolder, ignored: outline.Ignored, reported: map[[2]rule.Place]bool{}, apart: map[[2]*logic.Formula]bool{}}
	s.solver = logic.Solver{Steps: maxSteps, StepsEach: maxStepsEach}
	s.findDead(newClasses(outline, env, false))
	if dead := s.report.Warnings; len(dead) > maxFindings {
		dead[maxFindings].Problem = fmt.Sprintf("more rules can never run, beyond the limit of %d", maxFindings)
	}
	s.solver.Steps = maxSteps
	s.findFights(newClasses(outline, env, true))
	slices.SortFunc(s.report.Fights, func(a, b Fight) int {
		return cmp.Or(comparePlaces(a.Second.Place, b.Second.Place), comparePlaces(a.First.Place, b.First.Place), cmp.Compare(a.First.Does, b.First.Does))
	})
	if s.unfinished != (rule.Place{}) {
		problem := rule.Problem{Place: s.unfinished, Warning: true,
			Problem: "the search for fights met its limit of work here, so there may be more", Remedy: "check parts of the policy alone, or try envagent verify"}
		if len(s.report.Fights) >= maxFindings {
			problem.Problem, problem.Remedy = fmt.Sprintf("the search stopped here, at the limit of %d fights", maxFindings), "mend those, and check again"
		}
		s.report.Warnings = append(s.report.Warnings, problem)
	}
	return s.report
}

func comparePlaces(a, b rule.Place) int {
	return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, a.Column-b.Column)
}
