package policy

import (
	"fmt"

	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
)

// callFunction evaluates a call. known is false while checking, and after a mistake.
func (x *expander) callFunction(call *parse.Call) (result function.Result, known bool) {
	if f, ok := function.Lookup(call.Name); ok && f.Kind == function.Test && !f.SetsClasses {
		defer x.testingCulprits()()
	}
	return x.callWith(call.Name, x.file.place(call.Pos), x.arguments(call))
}

func (x *expander) callWith(name string, place rule.Place, arguments []rule.Value) (result function.Result, known bool) {
	f, ok := function.Lookup(name)
	switch {
	case !ok:
		x.fail(place, "the function "+name+" is not carried out", "remove the call")
		return result, false
	case x.survey != nil:
		x.problems = append(x.problems, f.Check(place, arguments)...)
		x.survey.anything = x.survey.anything || f.SetsClasses
		return result, false
	case x.failed(): // A policy with an error runs no more commands.
		return result, false
	}
	result, problems := x.call(f, place, arguments)
	x.problems = append(x.problems, problems...)
	x.Apply(result.Effects)
	return result, !HasErrors(problems)
}

func (s *Scope) failed() bool { return HasErrors(s.problems) }

func (x *expander) arguments(call *parse.Call) []rule.Value {
	values := make([]rule.Value, len(call.Arguments))
	for i, argument := range call.Arguments {
		if argument.Call == nil {
			values[i] = x.value(argument.Text)
		} else {
			values[i] = x.result(argument.Call, "").value(x.file.place(argument.Call.Pos), x.separator)
		}
	}
	return values
}

// result is what a call gives as a value. The members of a list are data, with separators between
// them. An array's elements are assigned under the name array.
func (x *expander) result(call *parse.Call, array string) text {
	place := x.file.place(call.Pos)
	f, _ := function.Lookup(call.Name)
	if call.Negated && f.Kind != function.Test {
		x.fail(place, call.Name+" gives a value, which cannot be negated", "remove the !")
	}
	if f.Kind == function.Array && array == "" {
		x.fail(place, call.Name+" gives an array, which needs a name", fmt.Sprintf("assign it in control, as in name = ( %s(...) )", call.Name))
	}
	result, known := x.callFunction(call)
	switch {
	case !known && x.survey != nil:
		x.survey.families[array+"["] = true
		return textOf(call.Name+"(...)", pending)
	case f.Kind == function.Test && result.Truth != call.Negated:
		return textOf("any", character)
	case f.Kind == function.Test:
		return textOf("!any", character)
	}
	for _, element := range result.Elements {
		x.assign(array+element.Name, variable{place: place, text: fromValue(element.Value)})
	}
	// The usual separator is too common in dates and addresses, so it takes a Split to ask for a list.
	if f.Kind == function.Text && len(result.Values) == 1 && len(result.Values[0].Data) > 0 && x.settings["split"] != nil {
		return divided(result.Values[0].Text, x.separator)
	}
	var t text
	for i, v := range result.Values {
		if i > 0 {
			t = append(t, piece{text: x.separator, origin: divider, listed: true})
		}
		t = append(t, fromValue(v)...)
	}
	if result.Failed && t.isEmpty() {
		return textOf("", failure)
	}
	return t
}
