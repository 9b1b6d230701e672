package policy

import (
	"fmt"
	"slices"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/classexpr"
)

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
		if p.origin == data || p.origin == divider {
			t[i].text = classexpr.Canonify(p.text)
		}
	}
	return t
}

// Guard is the present state of an item's class expression.
type Guard struct {
	Holds bool
	Text  string
	// ByTrigger is true if it holds only by the classes that a pending trigger gave the item.
	ByTrigger bool
	// FeedClasses are the daemon's classes on which it depends, directly or through other classes,
	// in lower case, whether set or not.
	FeedClasses []string
	// Err is for an expression that its variables made malformed, or a set member of AbortClasses.
	Err error
}

// Trigger makes classes count as set for this item's guard alone.
func (item *Item) Trigger(classes []string) { item.triggered = append(item.triggered, classes...) }

// Guard evaluates an item's guard now.
func (s *Scope) Guard(item *Item) Guard {
	guard := s.ownGuard(item)
	if !guard.Holds && len(item.triggered) > 0 {
		guard = s.GuardWith(item, item.triggered)
		guard.ByTrigger = guard.Holds
	}
	return guard
}

// GuardWith evaluates an item's guard as if more classes were set.
func (s *Scope) GuardWith(item *Item, classes []string) Guard {
	for _, class := range classes {
		if !s.IsSet(class) {
			s.Define(class)
			defer s.Undefine(class)
		}
	}
	return s.ownGuard(item)
}

func (s *Scope) ownGuard(item *Item) Guard {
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
