package shell

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// maxTimeout is a week, in seconds.
const maxTimeout = 7 * 24 * 3600

const defineOrEscape = "define it in control, or write $(dollar) for a $ that is meant for the shell"

// Command is a command of the policy, with the options that say how to run it.
type Command struct {
	run plan.Run
	// undefined names a variable without which the command must not run.
	undefined string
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
	c := Command{run: plan.Run{Command: spec, Quiet: useShell == "dumb"}, undefined: UndefinedIn(line, spec.Shell)}
	if c.undefined != "" && !line.Pending {
		r.Warn(line.Place, fmt.Sprintf("the command will fail while the variable %q is undefined", c.undefined), defineOrEscape)
	}
	return c
}

// Change returns the change that runs the command, or why it must not run.
func (c Command) Change() (plan.Run, error) {
	if c.undefined != "" {
		return plan.Run{}, fmt.Errorf("the command holds the undefined variable %q: %s", c.undefined, defineOrEscape)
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
