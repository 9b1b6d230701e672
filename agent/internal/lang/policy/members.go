package policy

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/classexpr"
)

// defineClass evaluates "name = ( members )": the class is set if any member holds, and none that
// starts with "-".
func (x *expander) defineClass(a *parse.Assignment, when condition) {
	in, out := constant(no), constant(no)
	for _, member := range a.Values {
		if member.Call != nil {
			in = in.or(x.test(member.Call))
			continue
		}
		if v := x.value(member.Text); member.Text.Quoted && strings.HasPrefix(v.Text, "/") {
			result, known := x.callWith("ReturnsZeroShell", v.Place, []rule.Value{v})
			in = in.or(outcome(result, known))
			continue
		}
		x.each([]parse.Text{member.Text}, func() {
			v := x.text(member.Text).asClasses().value(x.file.place(member.Text.Pos), x.separator)
			var excluded bool
			if v.Text, excluded = strings.CutPrefix(v.Text, "-"); excluded {
				out = out.or(x.outline.member(v.Text, x.member(v)))
			} else {
				in = in.or(x.outline.member(v.Text, x.member(v)))
			}
		})
	}
	if name := x.value(a.Name); name.Pending {
		x.survey.allowAnything()
	} else {
		c := when.and(in).and(out.not())
		x.defineIf(name.Text, c)
		x.outline.define(name.Text, c)
	}
}

func outcome(result function.Result, known bool) condition {
	if !known {
		return constant(maybe)
	}
	return constant(truthOf(result.Truth))
}

func (x *expander) test(call *parse.Call) condition {
	if f, ok := function.Lookup(call.Name); ok && f.Kind != function.Test {
		x.fail(x.file.place(call.Pos), call.Name+" gives a value, and a class needs a test", "assign it in control, and compare the variable with Strcmp")
		return constant(no)
	}
	c := outcome(x.callFunction(call))
	c.formula = x.testFormula(call)
	if call.Negated {
		return c.not()
	}
	return c
}

// member evaluates a host's name, a netgroup or a class expression.
func (x *expander) member(v rule.Value) condition {
	if v.Pending {
		return constant(maybe)
	}
	if group := strings.TrimLeft(v.Text, "+@"); group != v.Text {
		return x.netgroup(group, v.Place)
	}
	// A full name or an address reads as one class, although it has dots.
	whole := classexpr.Canonify(v.Text)
	if whole != v.Text && !strings.ContainsAny(v.Text, "!|&()") && x.classes[whole] == yes {
		return constant(yes)
	}
	expr, err := parse.Expression(v.Text)
	if err != nil {
		if strings.ContainsAny(v.Text, "!|&()") && len(v.Gaps) == 0 {
			x.fail(v.Place, fmt.Sprintf("%q is no class expression: %v", v.Text, err), "write it without spaces, as in linux.!(Hr02|Sunday)")
		} else if strings.ContainsAny(v.Text, ", /*") && len(v.Data) == 0 {
			x.warn(v.Place, fmt.Sprintf("%q is no class, host or command, so it never holds", v.Text),
				"put only spaces between members, and write a command in quotes, with its whole path")
		}
		return constant(no)
	}
	return x.conditionOf(expr, v.Place)
}

// netgroup asks the name service, through getent, whether this host is in a netgroup.
func (x *expander) netgroup(group string, place rule.Place) condition {
	const ask = "getent netgroup "
	line := rule.Value{Place: place, Text: ask + group, Data: []command.Span{{Start: len(ask), End: len(ask + group)}}}
	result, known := x.callWith("ExecShellResult", place, []rule.Value{line})
	if !known || len(result.Values) == 0 {
		return outcome(result, known)
	}
	short, _ := x.hostVariable("host")
	full, _ := x.hostVariable("fqhost")
	triples := strings.Split(result.Values[0].Text, "(")[1:]
	return constant(truthOf(slices.ContainsFunc(triples, func(triple string) bool {
		host, _, _ := strings.Cut(triple, ",")
		host = strings.TrimSpace(host) // An empty field matches every host.
		return host == "" || strings.EqualFold(host, short) || strings.EqualFold(host, full)
	})))
}
