package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/sections"
	"homeostat/internal/text/suggest"
)

// Step is one member of actionsequence.
type Step struct {
	Place rule.Place
	// Section is nil for a module.
	Section *rule.Section
	// Classes are set for this step only.
	Classes []string
	// IfElapsed and ExpireAfter are in minutes, and nil unless the step gives them.
	IfElapsed, ExpireAfter *int
	// Module is a program's name as written, such as "module:users", and Args the rest of its line.
	Module string
	Args   rule.Value
}

// Sequence returns actionsequence. It never holds alerts, which run last.
func (s *Scope) Sequence() []Step { return s.sequence }

// sectionOfStep returns the section that a word of actionsequence names, or nil.
func sectionOfStep(name string) *rule.Section {
	for _, section := range sections.Actions {
		if slices.Contains(section.StepAliases, name) {
			return section
		}
	}
	return sections.All.Find(name)
}

func (s *Scope) addStep(member rule.Value, when condition) {
	if member.Pending {
		if s.survey != nil {
			s.survey.unknownSteps, s.survey.hasModules = true, true
		}
		return
	}
	if strings.HasPrefix(member.Text, "module:") {
		s.addModule(member, when)
		return
	}
	words := strings.Split(member.Text, ".")
	name := strings.ToLower(words[0])
	step := Step{Place: member.Place, Section: sectionOfStep(name)}
	if step.Section == nil || step.Section.Compile == nil {
		s.explainStep(member.Place, name)
		return
	}
	if !step.Section.Sequenced() {
		return
	}
	for _, word := range words[1:] {
		if !s.takeMinutes(word, "IfElapsed", step.Place, &step.IfElapsed) && !s.takeMinutes(word, "ExpireAfter", step.Place, &step.ExpireAfter) {
			step.Classes = append(step.Classes, word)
		}
	}
	if s.survey != nil {
		s.survey.allow(step.Classes...)
	}
	s.sequence = append(s.sequence, step)
	s.outline.step(step, when)
}

// takeMinutes reads a suffix such as IfElapsed30, and reports whether word was meant as one.
func (s *Scope) takeMinutes(word, name string, place rule.Place, minutes **int) bool {
	digits, ok := strings.CutPrefix(strings.ToLower(word), strings.ToLower(name))
	if !ok {
		return false
	}
	n, err := strconv.ParseUint(digits, 10, 24)
	if err != nil {
		s.fail(place, fmt.Sprintf("%q does not give a number of minutes", word), "write it like "+name+"30")
	}
	*minutes = new(int(n))
	return true
}

func (s *Scope) addModule(member rule.Value, when condition) {
	name, rest, _ := strings.Cut(member.Text, " ")
	if err := function.CheckModuleName(name); err != nil {
		s.fail(member.Place, err.Error(), "write module:name, for a program in the folder of modules")
	}
	arguments := member.Slice(len(member.Text)-len(rest), len(member.Text))
	if s.survey != nil && when.now != no {
		s.survey.hasModules = true
	}
	s.sequence = append(s.sequence, Step{Place: member.Place, Module: name, Args: arguments})
}

// explainStep deals with a member of actionsequence that runs no section.
func (s *Scope) explainStep(place rule.Place, name string) {
	const remedy = "take it out of actionsequence"
	switch name {
	case "mountinfo", "checktimezone":
		s.warn(place, name+" is not carried out, and would have changed nothing", remedy)
	case "mountall", "addmounts", "unmount", "mailcheck", "netconfig", "resolve", "scli":
		// The sections that would give these something to do are refused by themselves.
		s.warn(place, name+" is not carried out", remedy)
	default:
		var known []string
		for _, section := range sections.All.Where((*rule.Section).Sequenced) {
			known = append(known, section.Name)
		}
		hint := "use one of " + strings.Join(known, ", ") + ", or module:name"
		if near := suggest.Nearest(name[:min(len(name), 40)], known); len(name) < 40 && suggest.Distance(name, near) <= 2 {
			hint = "did you mean " + near + "?"
		}
		s.fail(place, fmt.Sprintf("actionsequence cannot hold %q", name), hint)
	}
}
