package policy

import (
	"fmt"
	"slices"
	"strings"

	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/lang/parse"
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/spelling"
)

// control evaluates "name = ( values )". guarded is true if it does not apply to every host.
func (x *expander) control(a *parse.Assignment, when condition, guarded bool) {
	name := x.value(a.Name)
	if name.Pending {
		x.survey.allowAnything()
		return
	}
	lower := strings.ToLower(name.Text)
	switch settingKind(lower) {
	case listed:
		x.list(lower, name.Place, x.listMembers(a.Values), when)
		return
	case needless:
		if x.env.Serving {
			break
		}
		x.warn(name.Place, name.Text+" has no effect as a setting here", "remove it, unless the policy uses it as a variable")
	case unsupported:
		x.refuseSetting(name, a.Values, when)
	default:
	}
	if len(a.Values) > 1 && settingKind(lower) != needless && !slices.ContainsFunc(a.Values, isArray) {
		x.warn(name.Place, name.Text+" is given several words, and only the last counts",
			fmt.Sprintf("put them in quotes for one value, or join them with %q for a list", x.separator))
	}
	v := variable{place: name.Place, guarded: guarded}
	for _, value := range a.Values {
		if value.Call != nil {
			v.text = x.result(value.Call, name.Text)
		} else {
			v.place, v.text = x.file.place(value.Text.Pos), x.text(value.Text).recast(written, assigned)
		}
	}
	if len(a.Values) == 1 && strings.HasPrefix(a.Values[0].Text.Value, "exec /") {
		x.warn(v.place, "a value that starts with exec is plain text, and runs nothing", "write "+name.Text+" = ( ExecResult(command) )")
	}
	switch old := x.variables[name.Text]; {
	case when.now == yes:
	case when.now == no && old != nil:
		old.guarded = true
		return
	default:
		v.text = textOf("$("+name.Text+")", pending)
	}
	x.assign(name.Text, v)
	if lower == "domain" && !v.text.has(pending) && !v.text.isEmpty() {
		x.joinDomain(when.now)
	}
}

func isArray(v parse.Value) bool {
	if v.Call == nil {
		return false
	}
	f, _ := function.Lookup(v.Call.Name)
	return f.Kind == function.Array
}

func (x *expander) listMembers(values []parse.Value) []rule.Value {
	var members []rule.Value
	for _, value := range values {
		if value.Call == nil {
			members = append(members, x.members(value.Text)...)
			continue
		}
		for _, member := range x.result(value.Call, "").split(x.separator, assigned) {
			members = append(members, member.value(x.file.place(value.Call.Pos), x.separator))
		}
	}
	return members
}

// list adds to a setting whose assignments accumulate.
func (x *expander) list(name string, place rule.Place, members []rule.Value, when condition) {
	if when.now != no {
		x.lists[name] = append(x.lists[name], members...)
		if len(members) > 0 {
			last := members[len(members)-1]
			x.settings[name] = &variable{place: last.Place, text: fromValue(last)}
		}
	}
	switch name {
	case "actionsequence":
		for _, member := range members {
			x.addStep(member, when)
		}
	case "addclasses":
		for _, class := range x.classNames(members...) {
			x.defineIf(class, when)
			x.outline.define(class, when)
		}
	case "addinstallable", "addinstallables":
		if x.survey != nil { // Declaring an anomaly class does not make it the policy's own.
			x.survey.allow(slices.DeleteFunc(x.classNames(members...), spelling.FromFeed)...)
		}
	case "methodparameters":
		x.takeParameters(place, members)
	}
}

// classNames reads lists of classes, which may be joined by : , or a dot.
func (s *Scope) classNames(values ...rule.Value) []string {
	var names []string
	for _, v := range values {
		if v.Pending {
			s.survey.allowAnything()
			continue
		}
		names = append(names, v.Classes()...)
	}
	return names
}

func (x *expander) takeParameters(place rule.Place, names []rule.Value) {
	if len(names) == 1 && names[0].Text == "void" {
		names = nil
	}
	given := x.env.Parameters
	if len(names) == 0 && len(given) == 1 && given[0].Text == "void" {
		return
	}
	if len(given) != len(names) && (x.survey == nil || given != nil) {
		x.fail(place, fmt.Sprintf("this method takes %d parameters, but is given %d", len(names), len(given)),
			"call it from methods:, with one argument for each")
		return
	}
	for i, name := range names {
		v := variable{place: name.Place, text: textOf("$("+name.Text+")", pending)}
		if given != nil {
			v.text = fromValue(given[i])
		}
		x.assign(name.Text, v)
	}
}

func (x *expander) refuseSetting(name rule.Value, values []parse.Value, when condition) {
	if len(values) == 1 && slices.Contains([]string{"false", "off", "no"}, strings.ToLower(values[0].Text.Value)) {
		return
	}
	x.failIf(when.now != no, name.Place, "the setting "+name.Text+" is not carried out, and the result would differ without it",
		"remove it, and say the same with options on the rules")
}

// kind says what a name in control means to the agent.
type kind int

const (
	// ordinary is a variable of the policy's own.
	ordinary kind = iota
	// single is a setting with one value.
	single
	// listed is a setting whose assignments add members.
	listed
	// needless is a setting of cfengine 2 that changes nothing here.
	needless
	// unsupported is a setting of cfengine 2 that would change what rules do.
	unsupported
)

// settingKind takes a name in lower case.
func settingKind(name string) kind {
	switch name {
	case "actionsequence", "addclasses", "addinstallable", "addinstallables", "abortclasses", "access", "schedule",
		"methodparameters", "methodpeers", "pokepeers", "pokeclasses", "allowredefinitionof", "maintenancewindows", "neverblame":
		return listed
	case "split", "domain", "site", "faculty", "sysadm", "methodname", "moduledirectory", "ifelapsed", "expireafter",
		"splaytime", "inform", "syslog", "syslogfacility", "dryrun", "verbose", "repository", "writeinplace",
		"editfilesize", "checksumupdates", "checksumpurge", "sensiblesize", "sensiblecount", "defaultpkgmgr",
		"defaultcopytype", "compresscommand", "ruleorder", "ruledelay", "maxcountermeasures",
		"pokepolicy", "smtpserver", "emailto", "emailfrom", "emailmaxlines":
		return single
	case "timezone", "netmask", "interfacename", "nfstype", "mountpattern", "homepattern", "checksumdatabase",
		"lastseen", "lastseenexpireafter", "skipidentify", "hostnamekeys", "bindtointerface", "fullencryption",
		"secureinput", "warnings", "showactions", "logdirectory", "logtidyhomefiles", "outputprefix", "exclamation",
		"auditing", "maxcfengines", "checkalias", "methodaccess", "childlibpath", "binarypaddingchar",
		"suspiciousnames", "fileextensions", "spooldirectories", "nonalphanumfiles", "warnnonuserfiles",
		"warnnonownerfiles", "warnnonusermail", "warnnonownermail", "emptyresolvconf":
		return needless
	case "excludecopy", "excludecopies", "excludelink", "excludelinks", "copylinks", "linkcopies", "singlecopy",
		"autodefine", "deletenonuserfiles", "deletenonownerfiles", "deletenonusermail", "deletenonownermail":
		return unsupported
	}
	return ordinary
}
