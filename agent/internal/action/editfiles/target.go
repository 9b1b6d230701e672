package editfiles

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	"homeostat/agent/internal/host/attribute"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/internal/text/plaintext"
)

// target is one file under a block.
type target struct {
	*action
	host *rule.Host
	// object is the path as the policy gives it, which may lead through links.
	object string

	// entry and content are the file as it was last read, and written is when it was changed before this run.
	entry   safefs.Entry
	content string
	written time.Time
	// saved is true once the file has been written for a script to see.
	saved bool
	// emptyInput is another file that a command has read and found empty, if there is one.
	emptyInput string
}

func (t *target) load(entry safefs.Entry) error {
	if !t.entry.Exists() {
		t.written = entry.Mtime
	}
	if t.entry, t.content = entry, ""; !entry.Exists() {
		return nil
	}
	data, err := entry.Read(int64(t.maxSize))
	switch {
	case errors.Is(err, safefs.ErrTooLarge):
		return t.tooLarge("the file has", entry.Size)
	case err != nil:
		return err
	case !t.binary && bytes.IndexByte(data, 0) >= 0:
		return errors.New(`the file holds NUL bytes, so it is binary or UTF-16; convert it to UTF-8, or use EditMode "Binary"`)
	}
	t.content = string(data)
	return nil
}

func (t *target) tooLarge(what string, size int64) error {
	if t.maxSize == largestSize {
		return fmt.Errorf("%s %d bytes, and nothing over %d can be edited", what, size, largestSize)
	}
	return fmt.Errorf("%s %d bytes, and %s is %d; raise it in control, or set it to 0", what, size, t.sizeSetting, t.maxSize)
}

// changesTo is nil if the file already holds content.
func (t *target) changesTo(content string) []plan.Change {
	write := plan.Write{File: t.entry, Access: plan.AccessOf(t.entry), InPlace: t.inPlace, Validators: t.validators}
	switch {
	case !t.entry.Exists():
		write.Access = plan.Access{Mode: attribute.NewFileMode, UID: plan.Keep, GID: plan.Keep}
		if t.umask != nil {
			write.Access.Mode = 0o666 &^ uint32(*t.umask)
		}
	case content == t.content:
		return nil
	case t.noBackup || t.saved: // A second backup would replace that of the original.
	case t.stampBackup:
		write.Backup = t.repository.Version(t.entry.Path, t.host.Now().UTC().Format("_20060102T150405Z"))
	default:
		write.Backup = t.repository.Backup(t.entry.Path)
	}
	write.Content = plan.Bytes(content)
	return []plan.Change{write}
}

// modified describes another file.
func (t *target) modified(path string) (when time.Time, exists bool, err error) {
	entry, err := t.host.FS.Stat(path)
	return entry.Mtime, entry.Exists(), err
}

// contentOf reads another file. A missing one is an error, or a block that empties its file and
// inserts another would leave nothing.
func (t *target) contentOf(path string) (string, error) {
	entry, err := t.host.FS.Stat(path)
	if err != nil {
		return "", err
	}
	if !entry.Exists() {
		return "", fmt.Errorf("there is no file %s; create it first, or use BeginGroupIfFileExists", path)
	}
	data, err := entry.Read(largestSize)
	return string(data), err
}

// linesOf reads another file as text, however it was saved.
func (t *target) linesOf(path string) ([]string, error) {
	content, err := t.contentOf(path)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(plaintext.NewReader(strings.NewReader(content)))
	if len(bytes.TrimSpace(text)) == 0 {
		t.emptyInput = path
	}
	if err != nil || len(text) == 0 {
		return nil, err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s holds NUL bytes, so it is not text", path)
	}
	return splitLines(string(text)), nil
}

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
