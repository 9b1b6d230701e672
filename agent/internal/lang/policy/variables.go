package policy

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/classexpr"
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

// outside finds a variable that the policy did not assign under this very name.
func (s *Scope) outside(name string) (text, bool) {
	if name == "this" { // A filter replaces it with each file's name.
		return nil, false
	}
	lower := strings.ToLower(name)
	if c, ok := builtinCharacter(lower); ok {
		return textOf(c, character), true
	}
	if v := s.settings[lower]; v != nil && settingKind(lower) != ordinary {
		return v.text, true
	}
	if value, ok := interfaceAddress(name); ok {
		if value == "" && s.survey != nil { // Another host may have that interface.
			return textOf("$("+name+")", pending), true
		}
		return textOf(value, data), value != ""
	}
	if value, ok := s.builtin(lower); ok {
		return textOf(value, data), true
	}
	if culprit, ok := rule.ParseCulprit(name); ok {
		return s.culpritText(culprit)
	}
	if s.survey != nil && s.survey.mayBeSetLater(name) {
		return textOf("$("+name+")", pending), true
	}
	value, ok := s.env.Variables[lower]
	if !ok {
		value, ok = os.LookupEnv(name)
	}
	return textOf(value, data), ok
}

func builtinCharacter(name string) (string, bool) {
	i := slices.Index([]string{"n", "lf", "cr", "tab", "spc", "quote", "dblquote", "dollar", "colon"}, name)
	if i < 0 {
		return "", false
	}
	return "\n\n\r\t '\"$:"[i : i+1], true
}

func (s *Scope) builtin(name string) (string, bool) {
	switch now := s.env.Now; name {
	case "date":
		return now.Format("Mon Jan _2 15:04:05 2006"), true
	case "year":
		return now.Format("2006"), true
	case "month":
		return now.Format("Jan"), true
	case "day":
		return fmt.Sprint(now.Day()), true
	case "hr":
		return now.Format("15"), true
	case "min":
		return now.Format("04"), true
	case "allclasses":
		return "CFALLCLASSES=" + strings.Join(s.Classes(), ":"), true
	}
	return s.hostVariable(name)
}

func (s *Scope) hostVariable(name string) (string, bool) {
	switch name {
	case "host":
		short, _, _ := strings.Cut(s.host().Name, ".")
		return short, true
	case "domain":
		_, domain, _ := strings.Cut(s.host().Name, ".")
		return domain, true
	case "fqhost":
		if domain := s.settings["domain"]; domain != nil && !strings.Contains(s.host().Name, ".") {
			return s.host().Name + "." + domain.text.value(domain.place, ":").Text, true
		}
		return s.host().Name, true
	case "ipaddress":
		addresses := s.host().Addresses
		i := slices.IndexFunc(addresses, func(a netip.Addr) bool { return a.Is4() && a.IsGlobalUnicast() })
		if i < 0 {
			return "127.0.0.1", true
		}
		return addresses[i].String(), true
	case "class":
		return strings.ToLower(s.host().System), true
	case "ostype":
		return strings.ToLower(s.host().System) + "_" + s.host().Machine, true
	case "arch":
		return strings.ToLower(s.host().System) + "_" + s.host().Release + "_" + s.host().Machine, true
	}
	return "", false
}

// joinDomain takes a host whose name has no domain to be in the policy's, and sets its classes.
func (s *Scope) joinDomain(t truth) {
	name := s.host().Name
	if strings.Contains(name, ".") {
		return
	}
	full, _ := s.hostVariable("fqhost")
	for _, each := range []string{full, strings.TrimPrefix(full, name+".")} {
		if class := classexpr.Canonify(each); !s.negated[class] {
			s.classes[class] = max(s.classes[class], t)
		}
	}
}

// interfaceAddress reads ipv4[eth0], and ipv4_1[eth0] to ipv4_3[eth0], which give so many of the address's
// numbers. The value is empty if the name has that form, but the host has no such address.
func interfaceAddress(name string) (value string, ok bool) {
	array, key, indexed := strings.Cut(strings.TrimPrefix(name, "global."), "[")
	numbers := slices.Index([]string{"ipv4_1", "ipv4_2", "ipv4_3", "ipv4"}, array) + 1
	if !indexed || numbers == 0 {
		return "", false
	}
	interfaces, _ := net.Interfaces() // A sandbox may forbid asking.
	for _, each := range interfaces {
		if classexpr.Canonify(each.Name) != classexpr.Canonify(strings.TrimSuffix(key, "]")) {
			continue
		}
		addresses, _ := each.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
				return strings.Join(strings.Split(prefix.Addr().String(), ".")[:numbers], "."), true
			}
		}
	}
	return "", true
}
