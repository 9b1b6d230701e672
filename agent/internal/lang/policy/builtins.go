package policy

import (
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
)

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
