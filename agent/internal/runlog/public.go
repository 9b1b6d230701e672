package runlog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/state/atomicfile"
)

const (
	withheld = "(the text may quote a private file; see envagent history on the host)"
	// validated comes before each command of validate= in a change.
	validated = ", subject to "
)

// From gives visit the stored records from a sequence number on, until it returns false. It passes
// over what cannot be understood, as Read would warn.
func (l Log) From(sequence uint64, visit func(Record) bool) error {
	segments, err := l.segments()
	for i, path := range segments {
		if i+1 < len(segments) && firstOf(segments[i+1]) <= sequence {
			continue
		}
		records, _ := readFile(path)
		for _, r := range records {
			if r.Sequence >= sequence && !visit(r) {
				return nil
			}
		}
	}
	return err
}

// What says in a line what was done about an object, or is wrong with it.
func (f Finding) What() string { return f.what() }

// LogText says what a step did or found, as the system's log may have it.
func LogText(of *report.Rule, step report.Step) string {
	f := Finding{
		Line: of.Line, Section: of.Section, Object: cmp.Or(step.Object, of.Subject), Changes: step.Changes,
		Problem: step.Wrong, Error: step.Error, QuotesHost: step.QuotesHost,
	}
	if f.section().Is(rule.Messages) { // Its object may be its text.
		f.Object, f.Changes = fmt.Sprintf("the alert on line %d", of.Line), nil
		f.Error = strings.ReplaceAll(f.Error, of.Subject, f.Object)
	}
	if f.Error != "" {
		f.Changes = nil
	}
	f.redact()
	return strings.TrimSuffix(f.what(), ": ")
}

// Public is the record as it may leave the host. Commands lose their arguments, and messages lose what they quote
// from a command or a server. What an edit says of a file is withheld unless anyone may read that file.
// Private diffs were never recorded.
func (r Record) Public() Record {
	for _, list := range []*[]Finding{&r.Repairs, &r.Wrong, &r.Cleared} {
		*list = slices.Clone(*list)
		for i := range *list {
			(*list)[i].redact()
		}
	}
	return r
}

func (f *Finding) redact() {
	f.Changes, f.Edits = slices.Clone(f.Changes), nil
	f.Backups = slices.Clone(f.Backups)
	for i := range f.Backups {
		f.Backups[i].Digest = "" // A short secret could be guessed from it.
	}
	var commands []string
	if f.section().Is(rule.Commands) {
		commands = append(commands, f.Object)
		// The line tells apart two commands of one program.
		f.Object, f.Subject = fmt.Sprintf("%s (line %d)", program(f.Object), f.Line), ""
	}
	for i, change := range f.Changes {
		if command, ok := strings.CutPrefix(change, "run "); ok {
			commands, f.Changes[i] = append(commands, command), "run "+program(command)
		} else if parts := strings.Split(change, validated); len(parts) > 1 {
			commands, f.Changes[i] = append(commands, parts[1:]...), parts[0]
			for _, validator := range parts[1:] {
				f.Changes[i] += validated + program(validator)
			}
		}
	}
	for _, command := range commands {
		f.Problem, f.Error = strings.ReplaceAll(f.Problem, command, program(command)), strings.ReplaceAll(f.Error, command, program(command))
	}
	private := f.QuotesHost || f.section().EditsContent && isPrivate(f.Object)
	for _, said := range []*string{&f.Problem, &f.Error} {
		if *said != "" && private {
			*said = withheld
		} else if *said != "" {
			*said = f.ownWords(*said)
		}
	}
}

// ownWords cuts a message where it begins to quote a server, or a command's output.
func (f Finding) ownWords(message string) string {
	start := len(message) - len(strings.TrimPrefix(message, f.Object+": "))
	own := `^(?s).*?( answers: | cannot read it: |exit status \d+\)?)`
	if f.section().QuotesPrograms {
		own = `^[^:]*?exit status \d+\)?|^[^:]*: exit status \d+|^(?s).*?: `
	}
	kept := regexp.MustCompile(own).FindString(message[start:])
	if kept == "" || start+len(kept) == len(message) {
		return message
	}
	return message[:start] + strings.TrimSuffix(kept, ": ") + " (see envagent history on the host)"
}

// isPrivate reports whether others are kept from a file, by its mode or by the folder that holds it.
func isPrivate(path string) bool {
	file, err := os.Stat(path)
	if err != nil {
		return !os.IsNotExist(err)
	}
	folder, err := os.Stat(filepath.Dir(safefs.Resolved(path)))
	return err != nil || file.Mode()&0o004 == 0 || folder.Mode()&0o001 == 0
}

// publish tells the daemon of a run's repairs, one for each rule. The caller holds the lock.
func (l Log) publish(r Record) error {
	if _, err := os.Lstat(l.Dirs.Run); errors.Is(err, fs.ErrNotExist) {
		// In another user's state folder, the run folder is for their daemon to make.
		var parent syscall.Stat_t
		if syscall.Stat(filepath.Dir(l.Dirs.Run), &parent) != nil || int(parent.Uid) != os.Geteuid() {
			return nil
		}
		if err := atomicfile.Mkdir(l.Dirs.Run, 0o755); err != nil {
			return err
		}
	}
	var made []repairs.Repair
	for i, f := range r.Repairs {
		if i == 0 || f.File != r.Repairs[i-1].File || f.Line != r.Repairs[i-1].Line {
			made = append(made, repairs.Repair{
				Time: f.Time, Run: r.Started, What: f.headline(), More: -1,
				Rule: fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line), Revision: r.Revision.String(),
			})
		}
		rule := &made[len(made)-1]
		rule.More, rule.Failed = rule.More+max(1, f.More), rule.Failed || f.Error != ""
	}
	return repairs.Publish(l.Dirs.Run, r.Started, made)
}

// headline says what changed without a command's arguments, which may be secret: evidence is mailed.
func (f Finding) headline() string {
	changes := make([]string, len(f.Changes))
	for i, change := range f.Changes {
		if changes[i] = change; strings.HasPrefix(change, "run ") {
			changes[i] = "run " + program(change[len("run "):])
		} else if effect, validator, ok := strings.Cut(change, ", subject to "); ok {
			changes[i] = effect + ", subject to " + program(validator)
		}
	}
	if f.isCommand() {
		return strings.Join(changes, ", ")
	}
	return f.Object + ": " + strings.Join(changes, ", ")
}

// Headline says what a step does, as evidence may have it. A command that the agent has put together itself holds no secret.
func Headline(step plan.Step) string {
	f := Finding{Object: step.Object}
	for _, change := range step.Changes {
		if run, ok := change.(plan.Run); ok && run.Command.Line.Text == "" {
			return strings.Replace(run.Command.String(), " --no-ask-password", "", 1)
		}
		f.Changes = append(f.Changes, change.Describe())
	}
	return text(f.headline())
}

func (f Finding) isCommand() bool {
	return len(f.Changes) > 0 && f.Changes[len(f.Changes)-1] == "run "+f.Object
}

func program(command string) string {
	end := strings.IndexAny(command+" ", " \t\n;|&<>")
	if end == 0 || strings.ContainsAny(command[:end], "=$`'\"(") {
		return "a command"
	}
	return command[:end]
}
