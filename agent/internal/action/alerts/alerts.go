// Package alerts carries out the alerts section: messages, reports, the system log and persistent classes.
package alerts

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/fleet/identity"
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

// maxPrinted is in bytes. Output is kept and mailed, so it must stay small.
const maxPrinted = 64 << 10

type printFile struct {
	path  string
	lines int
}

func compilePrintFile(r *rule.Reader, arguments []rule.Value) rule.Action {
	p := printFile{path: r.Path(arguments[0]), lines: math.MaxInt32}
	if lines := arguments[1]; lines.Text != "" && lines.Text != "inf" {
		p.lines = r.Number(lines, "lines", 1, 1, math.MaxInt32)
	}
	return p
}

func (p printFile) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	text, more, err := function.Head(host.FS, p.path, maxPrinted)
	if err != nil {
		return rule.Unknown, err
	}
	if lines := strings.Split(text, "\n"); len(lines) > p.lines {
		text = strings.Join(lines[:p.lines], "\n")
	} else if more {
		text += fmt.Sprintf("\n(%s goes on beyond %d KiB)", p.path, maxPrinted>>10)
	}
	host.Submit(plan.Step{Object: p.path, Message: strings.TrimRight(text, "\n")})
	return rule.Yes, nil
}

// friendStatus reports the trusted peers that have not been seen for so long. With 0 it reports all.
type friendStatus time.Duration

func compileFriendStatus(r *rule.Reader, arguments []rule.Value) rule.Action {
	return friendStatus(time.Duration(r.Number(arguments[0], "hours", 0, 0, maxMinutes/60)) * time.Hour)
}

// Plan gives dates and not ages, so that the same silence is not mailed again as news.
func (f friendStatus) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	store := identity.Open(host.Dirs)
	peers, err := store.Trusted()
	if err != nil {
		return rule.Unknown, err
	}
	sightings, err := store.LastSeen()
	if err != nil {
		return rule.Unknown, err
	}
	branch := rule.No
	for _, p := range peers {
		form := "%s was last seen on %s"
		since, seen := sightings[p.Fingerprint]
		if !seen {
			form, since = "%s has not been seen since it was trusted on %s", p.Added
		}
		if f == 0 || host.Now().Sub(since) > time.Duration(f) {
			host.Submit(plan.Step{Object: p.Name, Message: fmt.Sprintf(form, p.Name, since.Local().Format("2006-01-02 15:04"))})
			branch = rule.Yes
		}
	}
	return branch, nil
}
