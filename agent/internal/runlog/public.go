package runlog

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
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
	f.Changes = slices.Clone(f.Changes)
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
