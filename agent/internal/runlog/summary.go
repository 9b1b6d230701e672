package runlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"homeostat/internal/exchange/repairs"
	"homeostat/internal/state/atomicfile"
)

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
