package policy

import (
	"slices"
	"strings"

	"homeostat/agent/internal/analysis/logic"
	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/internal/class/classexpr"
)

// Running is the moment of a class in a rule's guard. Any other moment counts the Definitions made before it.
const Running = -1

// Outline is a policy as it stands for any host at any time. In its formulas a logic.Ref names a class,
// or a test such as "FileExists(/x)". One without a name is something that only a run can know.
type Outline struct {
	// Entries are the rules of all sections, each section's in order.
	Entries []Entry
	// Definitions are those of classes and AddClasses, in order.
	Definitions []Definition
	// Strategies have the members that can be drawn. Unweighted are the classes of the others.
	Strategies map[string][]Definition
	Unweighted []string
	Steps      []GuardedStep
	// Members are the names that definitions list alone, as they would a host's.
	Members []string
	// Installable are the classes of AddInstallable, and Ignored the patterns of ignore.
	Installable, Ignored []string
	// Open is true if a module, or something else out of sight, may set any class.
	// OpenSequence is true if actionsequence may have more steps.
	Open, OpenSequence bool

	// Scope has the variables, as far as checking knows them.
	Scope *Scope

	walked bool
}

// Definition sets a class if When holds.
type Definition struct {
	Class string
	When  *logic.Formula
}

// GuardedStep is part of actionsequence if When holds.
type GuardedStep struct {
	Step
	When *logic.Formula
}

// Entry is a compiled rule.
type Entry struct {
	// Rule has the edit commands that stand for options among its options.
	Rule   rule.Rule
	Action rule.Action
	// PartOf names the service that runs it, if any.
	PartOf string
	// Imported holds if its file is read.
	Imported *logic.Formula
	Guard    GuardFormula
	// Inner has the guards inside an editfiles block, by the place of each command under one.
	Inner map[rule.Place]GuardFormula
	// Local is true if it holds values that other hosts do not share, and Foreign if it cannot run on this one.
	Local, Foreign bool
}

// GuardFormula is a guard.
type GuardFormula struct {
	Text string
	// Formula is nil if only a run can expand the guard.
	Formula *logic.Formula
}

// OutlineOf describes a policy in which Check found no error. It executes nothing.
func OutlineOf(src *Source, env Env) *Outline {
	src.ownClasses = nil
	s := newScope(src, env)
	o := &Outline{Scope: s, Strategies: map[string][]Definition{}}
	s.survey, s.outline = newSurvey(), o
	s.walkToCheck()
	for _, item := range s.itemsIn(sections.Actions) {
		s.outlineItem(item)
	}
	for _, name := range []string{"addinstallable", "addinstallables"} {
		o.Installable = append(o.Installable, s.classNames(s.lists[name]...)...)
	}
	o.Ignored, _ = s.Ignored() // Checking calls no function.
	o.Open, o.OpenSequence = o.Open || s.survey.anything, s.survey.unknownSteps
	return o
}

func (s *Scope) outlineItem(item *Item) {
	s.work, s.problems = 0, nil
	x, when := s.enter(item)
	anywhere := s.expanderAt(item.in.file, item.moment)
	anywhere.elsewhere = true
	entry := Entry{PartOf: item.PartOf, Imported: item.in.asFormula(), Guard: anywhere.guardFormula(item.node.Head().Guard), Foreign: when.now == no}
	if block, ok := item.node.(*parse.EditBlock); ok {
		entry.Inner = map[rule.Place]GuardFormula{}
		anywhere.innerGuards(block.Edits, block.Guard, GuardFormula{Formula: logic.Constant(true)}, entry.Inner)
	}
	rules := x.rules(item)
	entry.Local = anyPending(anywhere.rules(item)) && !x.elsewhere
	for _, r := range rules {
		reader := rule.NewReader(r, s)
		entry.Action = s.env.Compile(reader)
		entry.Rule = reader.Rule
		s.outline.Entries = append(s.outline.Entries, entry)
	}
}

func (x *expander) guardFormula(g *parse.Guard) GuardFormula {
	c, text, _ := x.guard(g)
	if g == nil {
		c.formula = logic.Constant(true)
	}
	return GuardFormula{text, c.formula}
}

func (p GuardFormula) and(q GuardFormula) GuardFormula {
	if p.Formula == nil || q.Formula == nil {
		return GuardFormula{}
	}
	return GuardFormula{q.Text, logic.And(p.Formula, q.Formula)}
}

// innerGuards notes what each command is under. held is the guard that around already accounts for.
func (x *expander) innerGuards(edits []parse.Edit, held *parse.Guard, around GuardFormula, found map[rule.Place]GuardFormula) {
	for _, edit := range edits {
		own := around
		if edit.Guard != held {
			own = own.and(x.guardFormula(edit.Guard))
		}
		if own.Formula == nil || !own.Formula.Is(true) {
			found[x.file.place(edit.Pos)] = own
		}
		if edit.Command == "BeginGroupIfDefined" || edit.Command == "BeginGroupIfNotDefined" {
			own = own.and(x.groupGuard(edit))
		}
		x.innerGuards(edit.Body, edit.Guard, own, found)
	}
}

func (x *expander) groupGuard(edit parse.Edit) GuardFormula {
	v := x.value(edit.Arguments[0])
	expr, err := parse.Expression(v.Text)
	switch {
	case err != nil || v.Pending:
		return GuardFormula{}
	case edit.Command == "BeginGroupIfNotDefined":
		return GuardFormula{"!(" + v.Text + ")", logic.Not(x.outline.formulaOf(expr))}
	}
	return GuardFormula{v.Text, x.outline.formulaOf(expr)}
}

func anyPending(rules []rule.Rule) bool {
	var edits func([]rule.Edit) bool
	edits = func(all []rule.Edit) bool {
		return slices.ContainsFunc(all, func(e rule.Edit) bool {
			return edits(e.Body) || slices.ContainsFunc(e.Arguments, func(v rule.Value) bool { return v.Pending })
		})
	}
	return slices.ContainsFunc(rules, func(r rule.Rule) bool {
		return r.Subject.Pending || r.Target.Pending || edits(r.Edits) ||
			slices.ContainsFunc(r.Options, func(o rule.Option) bool { return o.Value.Pending })
	})
}

// The walk tells an Outline what it meets. In a run or a plain check that is nil, and all this does nothing.

// asFormula makes up for a formula that was never worked out, as a constant's is not.
func (c condition) asFormula() *logic.Formula {
	switch {
	case c.formula != nil:
		return c.formula
	case c.now == maybe:
		return logic.Ref{}.Formula()
	}
	return logic.Constant(c.now == yes)
}

func joined(join func(...*logic.Formula) *logic.Formula, c, d condition) *logic.Formula {
	if c.formula == nil && d.formula == nil {
		return nil
	}
	return join(c.asFormula(), d.asFormula())
}

func negated(f *logic.Formula) *logic.Formula {
	if f == nil {
		return nil
	}
	return logic.Not(f)
}

func (o *Outline) ref(class string) *logic.Formula {
	if o.walked {
		return logic.Ref{Name: class, Moment: Running}.Formula()
	}
	return logic.Ref{Name: class, Moment: len(o.Definitions)}.Formula()
}

func (o *Outline) formulaOf(expr *classexpr.Expr) *logic.Formula {
	if o == nil {
		return nil
	}
	return classexpr.Fold(expr, o.ref, logic.Not, logic.And, logic.Or)
}

func (o *Outline) define(class string, c condition) {
	if o != nil {
		o.Definitions = append(o.Definitions, Definition{classexpr.Canonify(class), c.asFormula()})
	}
}

func (o *Outline) strategy(name, class string, c condition, weighted bool) {
	switch {
	case o == nil:
	case weighted:
		o.Strategies[name] = append(o.Strategies[name], Definition{classexpr.Canonify(class), c.asFormula()})
	default:
		o.Unweighted = append(o.Unweighted, classexpr.Canonify(class))
	}
}

func (o *Outline) step(step Step, c condition) {
	if o != nil {
		o.Steps = append(o.Steps, GuardedStep{step, c.asFormula()})
	}
}

// importAgain widens the condition of a file that was already walked. What it defined is not widened.
func (o *Outline) importAgain(first *inclusion, c condition) {
	if o != nil && !first.asFormula().Is(true) {
		first.formula, o.Open = joined(logic.Or, first.condition, c), true
	}
}

// member gives a member of a definition the formula that it has on any host.
func (o *Outline) member(text string, c condition) condition {
	if o == nil || strings.ContainsAny(text, "!|&()$+@") {
		return c
	}
	host, _, _ := strings.Cut(text, ".")
	if strings.Trim(text, "0123456789.") == "" || strings.Contains(text, ":") {
		host = text
		c.formula = o.ref(classexpr.Canonify(text))
	} else if expr, err := parse.Expression(text); err == nil {
		c.formula = o.formulaOf(expr)
	}
	if strings.Count(text, ".") != 1 {
		o.Members = append(o.Members, classexpr.Canonify(host))
	}
	return c
}

// testFormula names a test, so that two calls of it agree. It is nil if the arguments come from other calls.
func (x *expander) testFormula(call *parse.Call) *logic.Formula {
	if x.outline == nil {
		return nil
	}
	var arguments []string
	for _, argument := range call.Arguments {
		if argument.Call != nil {
			return nil
		}
		v := x.value(argument.Text)
		if v.Pending {
			v.Text = argument.Text.Value
		}
		arguments = append(arguments, v.Text)
	}
	return x.outline.ref(call.Name + "(" + strings.Join(arguments, ",") + ")")
}
