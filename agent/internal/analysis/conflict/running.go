package conflict

import (
	"slices"
	"strings"

	"homeostat/agent/internal/analysis/logic"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/sections"
)

// maxFollowed is the size of formula beyond which a chain of define= is not followed further back.
const maxFollowed = 64

// step is a place of a section in actionsequence.
type step struct {
	when *logic.Formula
	// classes are set for this step only. It is nil for a step that only a run can know.
	classes map[string]bool
}

// setter is a rule that sets a class if it ends in one way.
type setter struct {
	entry  *policy.Entry
	ending *logic.Formula
}

func (c *classes) findSteps() {
	for _, s := range c.outline.Steps {
		c.sections[s.Section] = append(c.sections[s.Section], step{c.bindNamed(s.When), setOf(s.Classes)})
	}
	for _, section := range sections.Actions {
		if !section.Sequenced() {
			c.sections[section] = []step{{logic.Constant(true), setOf(nil)}}
		}
	}
}

// stepsOf returns the steps at which a rule runs by itself.
func (c *classes) stepsOf(entry *policy.Entry) []step {
	section := entry.Rule.Section
	switch {
	case entry.PartOf != "" && c.drivers[entry.PartOf] != nil:
		return nil
	case entry.PartOf != "": // Only a run can tell when its service does.
		return []step{{when: logic.Constant(true)}}
	case c.outline.OpenSequence:
		return append(slices.Clip(c.sections[section]), step{when: logic.Constant(true)})
	}
	return c.sections[section]
}

func (c *classes) findSetters(entry *policy.Entry) {
	var ending *logic.Variable
	for _, option := range entry.Rule.Options {
		way := slices.Index([]string{"define", "elsedefine"}, option.Name)
		if way < 0 {
			continue
		}
		if ending == nil {
			ending = logic.NewVariable(0, 2) // A rule that fails or is skipped may set neither.
		}
		for class := range setOf(strings.FieldsFunc(option.Value.Text, func(r rune) bool { return strings.ContainsRune(":,. ", r) })) {
			c.own[class], c.setters[class] = true, append(c.setters[class], setter{entry, ending.Is(way)})
		}
	}
}

// applies holds if a rule is reached while a guard holds. class gives the meaning of those in the guard.
func (c *classes) applies(entry *policy.Entry, guard *logic.Formula, class func(name string, negated bool) *logic.Formula) *logic.Formula {
	var turns []*logic.Formula
	for _, driver := range c.drivers[entry.PartOf] {
		// The service's guard is judged before its parts set their classes.
		turn := c.applies(driver, driver.Guard.Formula, func(name string, negated bool) *logic.Formula {
			if negated {
				return c.early(name, len(c.outline.Definitions))
			}
			return class(name, false)
		})
		turns = append(turns, logic.And(turn, c.during(step{}, guard, class)))
	}
	for _, s := range c.stepsOf(entry) {
		turns = append(turns, logic.And(s.when, c.during(s, guard, class)))
	}
	return logic.And(c.bindNamed(entry.Imported), logic.Or(turns...))
}

func (c *classes) during(s step, guard *logic.Formula, class func(string, bool) *logic.Formula) *logic.Formula {
	return guard.Bind(func(ref logic.Ref, negated bool) *logic.Formula {
		switch key := keyOf(ref.Name); {
		case s.classes[key]:
			return logic.Constant(true)
		case c.stepwise[key] && s.classes == nil:
			return c.free(key)
		case c.stepwise[key]:
			return class(key, negated)
		default:
			return named(ref.Name, class(key, negated))
		}
	})
}

// now is what a class means when a rule's guard is judged.
func (c *classes) now(class string, _ bool) *logic.Formula {
	if f := c.late[class]; f != nil {
		return f
	}
	early := c.early(class, len(c.outline.Definitions))
	if _, given := c.given[class]; given && c.presume {
		return early
	}
	c.late[class] = c.free("later " + class) // For the rules that wait on each other.
	ways := []*logic.Formula{}
	for _, s := range c.setters[class] {
		ran := logic.Constant(true)
		if guard := s.entry.Guard.Formula; guard != nil {
			ran = c.applies(s.entry, guard, func(name string, negated bool) *logic.Formula {
				if negated || name == class { // A class that was unset then may be set by now.
					return c.early(name, len(c.outline.Definitions))
				}
				return c.now(name, false)
			})
		}
		ways = append(ways, logic.And(s.ending, ran))
	}
	set := logic.Or(ways...)
	if set.Size() > maxFollowed {
		set = c.late[class]
	}
	if c.outline.Open && !c.presume && c.own[class] { // A module may also have unset it.
		early = c.late[class]
	}
	c.late[class] = logic.Or(early, set)
	return c.late[class]
}
