// Package shell carries out shellcommands, and reads the options of any command that a policy runs.
package shell

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// Section describes shellcommands, for the table of sections.
var Section = &rule.Section{
	Name: "shellcommands", Syntax: rule.Commands, Compile: compile,
	Options:   "timeout useshell umask background preview noabspath" + rule.CommandOptions,
	Recurring: true,
}

type action struct{ command Command }

// compile reads a rule of shellcommands.
func compile(r *rule.Reader) rule.Action {
	c := Read(r, r.Rule.Subject, lockLifetime(r))
	c.run.Command.Background = r.Bool("background", false)
	for _, option := range r.Rule.Options {
		if c.run.Command.Background && (option.Name == "define" || option.Name == "elsedefine") {
			r.Warn(option.Place, option.Name+"= tells only whether a background command could be started",
				"remove background=true to go by its exit status")
		}
	}
	if r.Bool("preview", false) {
		r.Warn(r.Rule.Place, "preview=true has no effect: a dry run never runs shellcommands", "remove the option")
	}
	return action{c}
}

// lockLifetime is the rule's ExpireAfter, when another agent would end this one anyway.
func lockLifetime(r *rule.Reader) time.Duration {
	setting, _ := r.Policy.Setting("ExpireAfter")
	for _, option := range r.Rule.Options {
		if option.Name == "expireafter" {
			setting = option.Value
		}
	}
	if minutes, err := strconv.Atoi(setting.Text); err == nil && minutes > 0 {
		return time.Duration(min(minutes, maxTimeout/60)) * time.Minute
	}
	return 2 * time.Hour
}

func (a action) Plan(_ context.Context, host *rule.Host) (rule.Branch, error) {
	run, err := a.command.Change()
	if err != nil {
		return rule.No, err
	}
	switch result := host.Submit(plan.Step{Object: run.Command.String(), Changes: []plan.Change{run}}); {
	case result.Err != nil:
		return rule.No, nil
	case result.Applied:
		return rule.Yes, nil
	}
	return rule.Unknown, nil
}

// maxTimeout is a week, in seconds.
const maxTimeout = 7 * 24 * 3600

const defineOrEscape = "define it in control, or write $(dollar) for a $ that is meant for the shell"

// Command is a command of the policy, with the options that say how to run it.
type Command struct {
	run plan.Run
	// undefined names a variable without which the command must not run.
	undefined string
	// unread is for a variable whose function failed, which could turn a path into its parent.
	unread error
}

// Read reads the options timeout, useshell, noabspath, owner, group, chdir, chroot and umask.
// timeout is for a rule that gives none.
func Read(r *rule.Reader, line rule.Value, timeout time.Duration) Command {
	useShell := r.Choice("useshell", "true", "true", "false", "on", "off", "yes", "no", "dumb")
	spec := command.Spec{
		Line:    line.Line(),
		Shell:   useShell == "true" || useShell == "on" || useShell == "yes",
		Timeout: timeout,
		User:    account(r, "owner"),
		Group:   account(r, "group"),
		Dir:     folder(r, "chdir"),
		Chroot:  folder(r, "chroot"),
		Umask:   new(umask(r)),
		Detach:  true,
	}
	if seconds := r.Int("timeout", 0, 0, maxTimeout); seconds > 0 {
		spec.Timeout = time.Duration(seconds) * time.Second
	}
	anyPath := r.Bool("noabspath", false)
	switch words, err := spec.Line.Words(); {
	case err != nil && !spec.Shell:
		r.Fail(line, err.Error(), "close the quote")
	case len(words) == 0:
		r.Fail(line, "the command is empty", "give a program and its arguments")
	case !anyPath && !line.Pending && !strings.HasPrefix(words[0].Text, "/") && len(line.Gaps) == 0:
		r.Warn(line.Place, fmt.Sprintf("%q is not an absolute path, so what runs depends on PATH", words[0].Text),
			"give the program's whole path, or add noabspath=true")
	}
	c := Command{run: plan.Run{Command: spec, Quiet: useShell == "dumb"}, undefined: UndefinedIn(line, spec.Shell), unread: line.Unread()}
	if c.undefined != "" && !line.Pending {
		r.Warn(line.Place, fmt.Sprintf("the command will fail while the variable %q is undefined", c.undefined), defineOrEscape)
	}
	return c
}

// ReadUndo reads the command of undo=. It is run as the rule's own command is, where the rule has one.
func ReadUndo(r *rule.Reader, line rule.Value) Command {
	if !utf8.ValidString(line.Text) {
		r.Fail(line, "undo= cannot be recorded, since it is not UTF-8", "save the policy as UTF-8")
	}
	options := rule.Rule{Place: line.Place}
	if r.Rule.Section.Is(rule.Commands) || r.Rule.Restart != nil { // Elsewhere, owner= and its like are a file's.
		options.Options = r.Rule.Options
	}
	inner := rule.NewReader(options, r.Policy)
	c := Read(inner, line, command.DefaultTimeout)
	for _, p := range inner.Finish() {
		if p.Place == line.Place && p.Warning {
			r.Warn(p.Place, p.Problem, p.Remedy)
		} else if p.Place == line.Place {
			r.Fail(line, p.Problem, p.Remedy)
		}
	}
	return c
}

// Change returns the change that runs the command, or why it must not run.
func (c Command) Change() (plan.Run, error) {
	if c.undefined != "" {
		return plan.Run{}, fmt.Errorf("the command holds the undefined variable %q: %s", c.undefined, defineOrEscape)
	}
	if c.unread != nil {
		return plan.Run{}, fmt.Errorf("%w: %s", c.unread, rule.UnreadRemedy)
	}
	return c.run, nil
}

func account(r *rule.Reader, option string) string {
	v, ok := r.Value(option)
	if ok && v.Text == "" {
		r.Fail(v, option+"= is empty, so the command would keep the agent's rights", "give a name or a number")
	}
	if v.Text == "*" { // cfengine's way to say "no change".
		return ""
	}
	return v.Text
}

func folder(r *rule.Reader, option string) string {
	if v, ok := r.Value(option); ok {
		return r.Path(v)
	}
	return ""
}

func umask(r *rule.Reader) int {
	v, ok := r.Value("umask")
	if !ok {
		return 0o077
	}
	mask, err := strconv.ParseUint(v.Text, 8, 9)
	if err != nil {
		r.Fail(v, fmt.Sprintf("umask cannot be %q", v.Text), "give an octal number, such as 022")
	}
	return int(mask)
}

const validatorTimeout = time.Minute

// Validator reads the command of validate=, which is to judge a file before it replaces another.
func Validator(r *rule.Reader, line rule.Value) command.Spec {
	if strings.TrimSpace(line.Text) == "" {
		r.Fail(line, "the command that is to validate is empty", `give one, such as "/usr/sbin/sshd -t -f `+plan.CandidateMark+`"`)
	}
	if name := UndefinedIn(line, true); name != "" {
		r.Fail(line, fmt.Sprintf("the command holds the undefined variable %q", name),
			"define it in control; the file to validate is written "+plan.CandidateMark)
	}
	return command.Spec{Line: line.Line(), Shell: true, Timeout: validatorTimeout}
}
