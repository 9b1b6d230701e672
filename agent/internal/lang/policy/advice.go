package policy

import (
	"maps"
	"os"
	"slices"
	"strings"

	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/hostclass"
	"homeostat/internal/text/suggest"
)

// advise records a warning that only envagent check shows.
func (s *Scope) advise(place rule.Place, problem, remedy string) {
	if s.survey != nil {
		s.problems = append(s.problems, rule.Problem{Place: place, Problem: problem, Remedy: remedy, Warning: true, Advice: true})
	}
}

// Assigns reports whether the policy itself gives a variable a value.
func (s *Scope) Assigns(name string) bool {
	lower := strings.ToLower(name)
	return s.variables[name] != nil || s.settings[lower] != nil && settingKind(lower) != ordinary
}

func (x *expander) adviseOnMonth(t parse.Text) {
	if x.survey == nil {
		return
	}
	for _, part := range t.Parts {
		if name := variableName(part); strings.EqualFold(name, "month") && !x.Assigns(name) {
			x.advise(x.file.place(t.Pos), "$(month) has three letters, as in Dec", "for the whole name, assign ExecResult(/bin/date +%B) to a variable")
		}
	}
}

// adviseOnEnvironment is for text that is bound for a file, where ${HOME} is mostly meant for the file's reader.
func (x *expander) adviseOnEnvironment(t parse.Text) {
	for _, part := range t.Parts {
		name := variableName(part)
		if _, isSet := os.LookupEnv(name); isSet && part.Braces && rule.IsShellVariable(name) && !x.Assigns(name) {
			x.advise(x.file.place(t.Pos), "${"+name+"} is replaced by its value in the agent's environment",
				"write $"+name+" or $(dollar){"+name+"} if it is meant for the file, or $("+name+") to say that it is not")
		}
	}
}

// adviseOnHostClasses points out the guards that depend on a class that is set only for cfengine 2's sake.
func (s *Scope) adviseOnHostClasses() {
	for class, place := range s.survey.mentions {
		if hostclass.FromCfengine(class) && !s.source.ownClasses[class] {
			s.advise(place, class+" is a class of the host, set wherever cfengine 2 sets it", "see that the rules under it are meant to run there")
		}
	}
}

// withNearMisses notes, for each undefined variable, one that the policy assigns and that it may be a slip for.
func (s *Scope) withNearMisses(v rule.Value) rule.Value {
	const longest = 100
	for i, gap := range v.Gaps {
		if !gap.Undefined || len(gap.Name) > longest {
			continue
		}
		meant, known := s.nearMisses[gap.Name]
		if !known && len(s.nearMisses)*len(s.variables) < maxComparisons {
			near := suggest.Nearest(gap.Name, slices.Sorted(maps.Keys(s.variables)))
			if near != "" && suggest.Distance(gap.Name, near) <= min(len(gap.Name)/2, 2) {
				meant = near
			}
			s.nearMisses[gap.Name] = meant
		}
		v.Gaps[i].Meant = meant
	}
	return v
}
