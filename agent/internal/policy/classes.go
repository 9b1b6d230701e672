package policy

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/parse"
	"homeostat/agent/internal/rule"
	"homeostat/internal/classexpr"
	"homeostat/internal/spelling"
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
	s.defineIf(class, condition{now: yes, blind: maybe, causes: feedClasses})
}

func (s *Scope) defineIf(class string, c condition) {
	key := classKey(classexpr.Canonify(class))
	if s.survey != nil {
		s.survey.define(key, c.blind)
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
	c := condition{now: decide(expr, s.truthOf)}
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
		c.blind = decide(expr, s.blindTruth)
	}
	return c
}

// guard evaluates a guard, and returns it as expanded. A value from the host is one name in it.
func (x *expander) guard(g *parse.Guard) (c condition, expanded string, err error) {
	if g == nil {
		return constant(yes), "any", nil
	}
	place := x.file.place(g.Text.Pos)
	if g.Expr != nil {
		return x.conditionOf(g.Expr, place), g.Text.Value, nil
	}
	v := x.text(g.Text).asClasses().value(place, x.separator)
	if v.Pending {
		return constant(maybe), v.Text, nil
	}
	if i := slices.IndexFunc(v.Gaps, func(gap rule.Gap) bool { return gap.Undefined }); i >= 0 {
		return constant(no), v.Text, fmt.Errorf("the guard holds the undefined variable %q", v.Gaps[i].Name)
	}
	expr, err := parse.Expression(v.Text)
	if err != nil {
		return constant(no), v.Text, fmt.Errorf("the guard expands to %q, which is no class expression: %w", v.Text, err)
	}
	return x.conditionOf(expr, place), v.Text, nil
}

// soundGuard is guard, with a mistake recorded.
func (x *expander) soundGuard(g *parse.Guard) condition {
	c, _, err := x.guard(g)
	if err != nil {
		x.fail(x.file.place(g.Text.Pos), err.Error(), "give its variables class names as values, in control")
	}
	return c
}

func (t text) asClasses() text {
	t = slices.Clone(t)
	for i, p := range t {
		if p.origin == data {
			t[i].text = classexpr.Canonify(p.text)
		}
	}
	return t
}

// Guard is the present state of an item's class expression.
type Guard struct {
	Holds bool
	Text  string
	// FeedClasses are the daemon's classes on which it depends, directly or through other classes,
	// in lower case, whether set or not.
	FeedClasses []string
	// Err is for an expression that its variables made malformed, or a set member of AbortClasses.
	Err error
}

// Guard evaluates an item's guard now.
func (s *Scope) Guard(item *Item) Guard {
	s.work = 0
	c, expanded, err := s.expanderAt(item.in.file, item.moment).guard(item.node.Head().Guard)
	if class, aborted := s.abortClass(); aborted && c.now == yes {
		c.now, err = no, fmt.Errorf("not run, since %s of AbortClasses is set", class.Text)
	}
	return Guard{Holds: c.now == yes, Text: expanded, FeedClasses: union(c.causes, item.in.causes), Err: err}
}

func (s *Scope) abortClass() (rule.Value, bool) {
	for _, class := range s.lists["abortclasses"] {
		if s.IsSet(class.Text) {
			return class, true
		}
	}
	return rule.Value{}, false
}
