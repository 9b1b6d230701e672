package editfiles

import (
	"errors"
	"fmt"
	"runtime"
	"strings"

	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// errReported ends a block at a script that failed or was not run, which its step has already said.
var errReported = errors.New("the script's step has been reported")

// script compiles the commands that hand the file to a program.
func (c *compiler) script(edit rule.Edit) operation {
	v := argument(edit)
	if (edit.Command == "SetScript" || edit.Command == "RunScript") && strings.TrimSpace(v.Text) == "" {
		c.Fail(v, edit.Command+" is given no command", "give the script's absolute path")
	}
	switch edit.Command {
	case "SetScript":
		c.scriptSet = true
		return always(func(e *editor) { e.script = v })
	case "RunScript":
		return func(e *editor) error { return e.runScript(v) }
	case "RunScriptIfLineMatching", "RunScriptIfNoLineMatching":
		if !c.scriptSet {
			c.refuse(edit, edit.Command+" has no script to run", `put SetScript "/path/to/script" before it`)
		}
		holds := c.condition(strings.TrimPrefix(edit.Command, "RunScriptIf"), v)
		return func(e *editor) error {
			if yes, err := holds(e); !yes {
				return err
			}
			return e.runScript(e.script)
		}
	}
	return nil
}

// withScripts makes one pass in which scripts run, and settles what that leaves.
func (t *target) withScripts() (outcome, error) {
	e := newEditor(t, t.content)
	e.live = true
	if err := e.runAll(); err != nil {
		return outcome{}, err
	}
	out, err := t.settle(e.String(), true)
	out.warnings, out.classes, out.aborted = e.warnings, e.classes, e.aborted
	return out, err
}

// runScript saves the edits so far, runs the script with the file and the system's name as arguments,
// and goes on with what the script leaves.
func (e *editor) runScript(script rule.Value) error {
	if e.scripted = true; !e.live {
		return nil
	}
	if script.Text == "" {
		return errors.New("no SetScript was reached before it")
	}
	t, given := e.file, e.String()
	changes := t.changesTo(given)
	t.saved = t.saved || changes != nil
	run := plan.Run{Command: command.Spec{Line: script.Line(), Shell: t.useShell, Args: []string{t.object, runtime.GOOS}, Umask: t.umask}}
	result := t.host.Submit(plan.Step{Object: t.object, Changes: append(changes, run)})
	if result.Err != nil {
		return errReported
	}
	if !result.Applied {
		t.host.Submit(plan.Step{Object: t.object, Unknown: "what the script would make of the file"})
		return errReported
	}
	entry, err := t.host.FS.Stat(t.object)
	if err != nil {
		return err
	}
	if entry.Type != safefs.Plain {
		return fmt.Errorf("the script left no plain file at %s", t.object)
	}
	if err := t.load(entry); err != nil {
		return err
	}
	if t.content != given {
		e.document = parseDocument(t.content)
	}
	return nil
}
