package policy

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/spelling"
)

// classKey gives the feed's classes, which match in any letter case, in lower case.
func classKey(class string) string {
	if strings.Contains(class, "_") && spelling.FromFeed(class) {
		return strings.ToLower(class)
	}
	return class
}

// isFeedClass is false for a class of the policy's own that merely looks like one, such as mode_normal.
func (s *Scope) isFeedClass(key string) bool {
	return strings.Contains(key, "_") && !s.source.ownClasses[key] && spelling.FromFeed(key)
}

// Define sets a class, unless it is negated. feedClasses are those of the rule that sets it.
func (s *Scope) Define(class string, feedClasses ...string) {
	s.defineIf(class, condition{now: yes, withoutFeed: maybe, causes: feedClasses})
}

func (s *Scope) defineIf(class string, c condition) {
	key := classKey(classexpr.Canonify(class))
	if s.survey != nil {
		s.survey.define(key, c.withoutFeed)
	}
	if s.negated[key] {
		return
	}
	s.classes[key] = max(s.classes[key], c.now)
	if len(c.causes) > 0 {
		s.causes[key] = union(s.causes[key], c.causes)
	}
}

// Undefine unsets a class.
func (s *Scope) Undefine(class string) { delete(s.classes, classKey(classexpr.Canonify(class))) }

// IsSet reports whether a class is set.
func (s *Scope) IsSet(class string) bool { return s.truthOf(classexpr.Canonify(class)) == yes }

// Classes returns those that are set, sorted.
func (s *Scope) Classes() []string {
	var set []string
	for class, t := range s.classes {
		if t == yes {
			set = append(set, class)
		}
	}
	slices.Sort(set)
	return set
}

func (s *Scope) truthOf(class string) truth {
	key := classKey(class)
	if strategy := s.undrawn[key]; strategy != nil {
		s.draw(strategy)
	}
	if s.survey != nil && !s.negated[key] {
		return s.surveyTruth(key)
	}
	return s.classes[key]
}

// Holds evaluates a class expression now.
func (s *Scope) Holds(expression string) (bool, error) {
	expr, err := parse.Expression(expression)
	if err != nil {
		return false, err
	}
	return decide(expr, s.truthOf) == yes, nil
}

func (s *Scope) conditionOf(expr *classexpr.Expr, place rule.Place) condition {
	c := condition{now: decide(expr, s.truthOf), formula: s.outline.formulaOf(expr)}
	for _, class := range expr.Classes() {
		key := classKey(class.Name)
		if c.causes = union(c.causes, s.causes[key]); s.isFeedClass(key) {
			c.causes = union(c.causes, []string{key})
		}
		if s.survey != nil {
			s.survey.mention(class.Name, place)
		}
	}
	if s.survey != nil {
		c.withoutFeed = decide(expr, s.truthWithoutFeed)
	}
	return c
}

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

// strategy sets one of its classes, drawn by weight. The draw waits until one of them is needed,
// so that later blocks of the same name can add to it.
type strategy struct {
	classes []string
	weights []int
	causes  []string
	drawn   bool
}

func (x *expander) addStrategy(block *parse.Definition, when condition) {
	name := x.value(block.Name)
	st := x.strategies[name.Text]
	if st == nil {
		st = &strategy{}
		x.strategies[name.Text] = st
	}
	if st.drawn {
		x.failIf(when.now != no, name.Place, "the strategy "+name.Text+" was already drawn, since a class of it is used above",
			"move this block up, beside the first")
	}
	for _, entry := range block.Entries {
		c := when.and(x.soundGuard(entry.Guard))
		v := x.value(entry.Value)
		weight, err := strconv.ParseUint(v.Text, 10, 31)
		if err != nil && !v.Pending {
			x.fail(v.Place, fmt.Sprintf("a weight cannot be %q", v.Text), `give a whole number, as in "3"`)
		}
		x.outline.strategy(name.Text, entry.Key, c, weight > 0 || v.Pending)
		if c.now != no || x.survey != nil {
			st.classes, st.weights = append(st.classes, entry.Key), append(st.weights, int(weight))
			st.causes = union(st.causes, c.causes)
			x.undrawn[classKey(entry.Key)] = st
		}
	}
}

func (s *Scope) draw(st *strategy) {
	if st.drawn {
		return
	}
	st.drawn = true
	var total int64
	for _, weight := range st.weights {
		total += int64(weight)
	}
	pick := rand.Int64N
	if s.env.Rand != nil {
		pick = s.env.Rand.Int64N
	}
	lot := pick(max(total, 1))
	for i, class := range st.classes {
		c := condition{now: truthOf(lot >= 0 && lot < int64(st.weights[i])), withoutFeed: maybe, causes: st.causes}
		if s.survey != nil {
			c.now = maybe
		}
		lot -= int64(st.weights[i])
		delete(s.undrawn, classKey(class))
		s.defineIf(class, c)
	}
}
