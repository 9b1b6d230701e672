package engine

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/action/methods"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
)

// maxMethodDepth stops a method that calls itself.
const maxMethodDepth = 8

// methodCall is a call as one rule makes it.
type methodCall struct {
	*methods.Call
	caller *ruleRun
}

// path finds the method's policy among the modules, or else beside the calling policy.
func (m *methodCall) path(p rule.Policy, caller *policy.Source) string {
	if filepath.IsAbs(m.File.Text) {
		return filepath.Clean(m.File.Text)
	}
	home := filepath.Dir(caller.Path())
	modules := filepath.Join(home, "modules")
	if v, ok := p.Setting("ModuleDirectory"); ok {
		modules = v.Text
	}
	path := filepath.Join(modules, m.File.Text)
	if !caller.Has(path) {
		return filepath.Join(home, m.File.Text)
	}
	return path
}

// call implements rule.Host's Call.
func (t *ruleRun) call(ctx context.Context, action rule.Action) (rule.Branch, error) {
	call, _ := action.(*methods.Call)
	m := &methodCall{call, t}
	if m.Server != "" {
		return m.callRemote(ctx)
	}
	outer := m.caller.run
	inner, err := m.enter(ctx, m.Arguments, m.sent())
	if err != nil {
		return rule.ByChange, err
	}
	before := outer.Report.Counts
	inner.allOfMethod(ctx)
	for i, value := range inner.reply.values[:min(len(inner.reply.values), len(m.Variables))] {
		if _, undefined := value.Undefined(); !undefined { // Otherwise it stays undefined for the caller too.
			outer.scope.Set(m.Name+"."+m.Variables[i], value.Text)
		}
	}
	for _, class := range inner.reply.classes {
		if slices.Contains(m.Classes, class) {
			m.caller.define([]string{m.Name + "_" + class})
		}
	}
	after := outer.Report.Counts
	m.caller.method = report.Counts{Repaired: after.Repaired - before.Repaired, Failed: after.Failed - before.Failed}
	return branchOfMethod(before, after), nil
}

func branchOfMethod(before, after report.Counts) rule.Branch {
	switch {
	case after.Repaired > before.Repaired:
		return rule.Yes
	case after.Failed > before.Failed:
		return rule.Unknown
	}
	return rule.No
}

// sent returns those of sendclasses= that are set.
func (m *methodCall) sent() []string {
	return slices.DeleteFunc(slices.Clone(m.Send), func(class string) bool { return !m.caller.run.scope.IsSet(class) })
}

// enter loads, checks and evaluates the method's policy.
func (m *methodCall) enter(ctx context.Context, arguments []rule.Value, classes []string) (*policyRun, error) {
	outer := m.caller.run
	if outer.depth == maxMethodDepth {
		return nil, fmt.Errorf("methods are nested deeper than the limit of %d; does one call itself?", maxMethodDepth)
	}
	src, problems, err := outer.src.LoadMethod(m.path(outer.scope, outer.src))
	if err != nil {
		return nil, err
	}
	world := outer.world
	world.Env.Parameters, world.Env.Defined = arguments, classes
	if len(problems) == 0 {
		problems = Check(src, world.Env)
	}
	var inner *policyRun
	if !policy.HasErrors(problems) {
		inner, problems = outer.evaluate(ctx, src, world)
	}
	if inner == nil {
		first := problems[slices.IndexFunc(problems, func(p rule.Problem) bool { return !p.Warning })]
		return nil, fmt.Errorf("%s: %w", first.Place, firstError([]rule.Problem{first}))
	}
	if declared, _ := inner.scope.Setting("MethodName"); declared.Text != m.Name {
		return nil, fmt.Errorf("%s is not this method; give it MethodName = ( %s )", src.Path(), m.Name)
	}
	inner.callers = append(slices.Clip(outer.callers), outer.scope)
	inner.depth, inner.inherited = outer.depth+1, slices.Concat(outer.inherited, m.caller.guard.FeedClasses)
	inner.caller = m.caller
	// Each call has triggers of its own. A repair that the caller passes on counts as one here too.
	call := new(ruleNames).next(rule.Rule{Subject: rule.Value{Text: src.Path()}, Arguments: withoutMarks(arguments)})
	inner.loadTriggers(outer.triggers.policy + " " + m.Name + " " + call)
	inner.loadOutcomes()
	for _, class := range classes {
		inner.triggers.repaired[class] = outer.triggers.repaired[class]
	}
	return inner, nil
}

// withoutMarks lets values from the host count as part of a name.
func withoutMarks(values []rule.Value) []rule.Value {
	plain := make([]rule.Value, len(values))
	for i, v := range values {
		plain[i].Text = v.Text
	}
	return plain
}

// allOfMethod carries out a policy that enter has returned.
func (r *policyRun) allOfMethod(ctx context.Context) {
	r.all(ctx)
	r.closeTriggers()
}

// reply is what a method's alerts have returned.
type reply struct {
	values  []rule.Value
	classes []string
}

// take reports whether the rule is ReturnVariables or ReturnClasses, and if so obeys it.
func (p *reply) take(r rule.Rule, scope *policy.Scope) bool {
	if !r.Section.Is(rule.Messages) || !r.IsCall {
		return false
	}
	switch {
	case strings.EqualFold(r.Subject.Text, "ReturnVariables"):
		p.values = append(p.values, r.Arguments...)
	case strings.EqualFold(r.Subject.Text, "ReturnClasses"):
		p.classes = append(p.classes, slices.DeleteFunc(rule.ClassesIn(r.Arguments), func(class string) bool { return !scope.IsSet(class) })...)
	default:
		return false
	}
	return true
}
