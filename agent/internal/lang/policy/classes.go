package policy

import (
	"slices"
	"strings"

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
