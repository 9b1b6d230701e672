package policy

import (
	"strings"

	"homeostat/agent/internal/analysis/logic"
	"homeostat/agent/internal/lang/parse"
	"homeostat/internal/class/classexpr"
)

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
