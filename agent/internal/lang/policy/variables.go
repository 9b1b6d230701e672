package policy

import (
	"strings"

	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/rule"
)

// variable is one assignment. It keeps those that it replaced, since a rule sees the value that
// was in force where the rule stands.
type variable struct {
	place rule.Place
	text  text
	// moment counts the assignments up to this one. It is 0 for a value set during the run.
	moment   int
	previous *variable
	// guarded is true if other hosts or times may see another value.
	guarded bool
}

// asOf returns the assignment in force at a moment or, if there was none yet, the last of all.
func (v *variable) asOf(moment int) *variable {
	for old := v; old != nil; old = old.previous {
		if old.moment <= moment {
			return old
		}
	}
	return v
}

func (s *Scope) assign(name string, v variable) {
	s.moment++
	v.moment, v.previous = s.moment, s.variables[name]
	v.guarded = v.guarded || v.previous != nil && v.previous.guarded
	s.variables[name] = &v
	s.settings[strings.ToLower(name)] = &v
}

// Set gives a variable a value that came from the host, such as from a module or a method.
func (s *Scope) Set(name, value string) { s.variables[name] = &variable{text: textOf(value, data)} }

// SetValue is Set for a value that carries its own marks of what is data.
func (s *Scope) SetValue(name string, v rule.Value) {
	s.variables[name] = &variable{place: v.Place, text: fromValue(v)}
}

// Apply sets the classes and variables that a module printed.
func (s *Scope) Apply(effects function.Effects) {
	for _, class := range effects.Define {
		s.Define(class)
	}
	for _, class := range effects.Undefine {
		s.Undefine(class)
	}
	for _, v := range effects.Variables {
		s.SetValue(v.Name, v.Value)
	}
}

// Variable returns a variable's value.
func (s *Scope) Variable(name string) (rule.Value, bool) {
	x := s.expanderNow()
	t, defined := x.lookup(name)
	return t.value(rule.Place{}, x.separator), defined
}

// Members returns a variable's value cut into its members.
func (s *Scope) Members(name string) ([]string, bool) {
	x := s.expanderNow()
	t, defined := x.lookup(name)
	var members []string
	for _, member := range t.split(x.separator, assigned) {
		members = append(members, member.value(rule.Place{}, x.separator).Text)
	}
	return members, defined
}

// Setting returns a control variable in any letter case.
func (s *Scope) Setting(name string) (rule.Value, bool) {
	v := s.settings[strings.ToLower(name)]
	if v == nil {
		return rule.Value{}, false
	}
	x := s.expanderNow()
	return x.resolve(v.text).value(v.place, x.separator), true
}

// List returns all the members of a control variable, such as schedule or MethodName, in any letter case.
func (s *Scope) List(name string) []rule.Value {
	if members, ok := s.lists[strings.ToLower(name)]; ok {
		return members
	}
	if v, ok := s.Setting(name); ok {
		return []rule.Value{v}
	}
	return nil
}

// separatorAt returns Split as it was at a moment.
func (s *Scope) separatorAt(moment int) string {
	if v := s.settings["split"].asOf(moment); v != nil && !v.text.isEmpty() && !v.text.has(pending) {
		return v.text.value(v.place, "").Text
	}
	return ":"
}
