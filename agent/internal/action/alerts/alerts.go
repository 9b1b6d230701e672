// Package alerts carries out the alerts section: messages, reports, the system log and persistent classes.
package alerts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// Section describes alerts, for the table of sections.
var Section = &rule.Section{
	Name: "alerts", Syntax: rule.Messages, Compile: compile,
}

func compile(r *rule.Reader) rule.Action {
	if !r.Rule.IsCall {
		return fixed{Message: r.Rule.Subject.Text}
	}
	var usage string
	var compile func(*rule.Reader, []rule.Value) rule.Action
	switch name := r.Rule.Subject.Text; name {
	case "ShowState":
		usage, compile = "observable", compileShowState
	case "SysLog":
		usage, compile = "priority,text...", compileSysLog
	case "SetState":
		usage, compile = "class,minutes,[Preserve or Reset]", compileSetState
	case "UnsetState":
		usage, compile = "class", compileUnsetState
	case "PrintFile":
		usage, compile = "file,[lines]", compilePrintFile
	case "FriendStatus":
		usage, compile = "hours", compileFriendStatus
	case "ReturnVariables", "ReturnClasses": // The engine hands these to the method's caller.
		return fixed{}
	default:
		r.Fail(r.Rule.Subject, fmt.Sprintf("%s cannot be called in alerts", name), "put a message in quotes")
		return fixed{}
	}
	arguments, ok := function.Arguments(r, usage)
	if !ok {
		return fixed{}
	}
	return compile(r, arguments)
}

// fixed is an alert that needs no look at the host.
type fixed plan.Step

func (f fixed) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	if f.Message != "" || len(f.Changes) > 0 {
		host.Submit(plan.Step(f))
	}
	return rule.Yes, nil
}

func compileSysLog(r *rule.Reader, arguments []rule.Value) rule.Action {
	priority := r.OneOf(logName(arguments[0]), "the priority", "", plan.Priorities()...)
	return fixed{Object: "syslog", Changes: []plan.Change{plan.Log{Priority: priority, Facility: Facility(r), Text: arguments[1].Text}}}
}

// Facility reads the policy's SyslogFacility, for a plan.Log.
func Facility(r *rule.Reader) string {
	setting, ok := r.Policy.Setting("SyslogFacility")
	if !ok {
		return ""
	}
	return r.OneOf(logName(setting), "SyslogFacility", "", slices.Sorted(maps.Keys(plan.Facilities()))...)
}

// logName takes LOG_ERR and error for err, as syslog.h and syslog.conf do.
func logName(v rule.Value) rule.Value {
	switch v.Text = strings.TrimPrefix(strings.ToLower(v.Text), "log_"); v.Text {
	case "error":
		v.Text = "err"
	case "warn":
		v.Text = "warning"
	}
	return v
}
