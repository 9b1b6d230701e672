package engine

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/class/classexpr"
)

// maxDryRunFiles bounds a dry run's memory. Beyond it, further files are not remembered.
const maxDryRunFiles = 100_000

// dryRunState is what a dry run would have changed so far. Later rules cannot see that, so it casts
// doubt on what they find.
type dryRunState struct {
	files map[string]bool
	// folders lie above those files, and would be made if they are missing.
	folders map[string]bool
	// commands is true once a command would have run, which could have done anything.
	commands bool
}

// add remembers a step, and marks it if an earlier one would have changed its file.
func (p *dryRunState) add(step *report.Step, changes []plan.Change) {
	if _, ok := changes[0].(plan.FileChange); !ok {
		p.commands = p.commands || slices.ContainsFunc(changes, func(c plan.Change) bool { _, ok := c.(plan.Run); return ok })
		return
	}
	if p.files[step.Object] && step.Unknown == "" {
		step.Unknown = "an earlier rule would change it first"
	}
	if p.files == nil {
		p.files, p.folders = map[string]bool{}, map[string]bool{}
	}
	if len(p.files) < maxDryRunFiles {
		p.files[step.Object] = true
		for folder := filepath.Dir(step.Object); !p.folders[folder]; folder = filepath.Dir(folder) {
			p.folders[folder] = true
		}
	}
}

// markUnknown marks a step that changes nothing, if it is about a file that an earlier one would have changed or made.
func (p *dryRunState) markUnknown(step *report.Step, host safefs.FS) {
	changed := p.files[step.Object]
	if !changed && p.folders[step.Object] {
		folder, err := host.Lstat(step.Object)
		changed = err == nil && !folder.Exists()
	}
	if changed && step.Unknown == "" {
		step.Unknown = "an earlier rule would change it first"
	}
}

// explains reports whether err is about something missing that a real run might have made by now.
func (p *dryRunState) explains(err error) bool {
	if _, ok := errors.AsType[plan.AbsentError](err); ok {
		return p.commands || p.files["/etc/passwd"] || p.files["/etc/group"] || p.folders["/etc/systemd/system"]
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	missing, ok := errors.AsType[*fs.PathError](err)
	if !ok || p.commands {
		return p.commands || len(p.files) > 0
	}
	if p.folders[missing.Path] {
		return true
	}
	for path := missing.Path; filepath.Dir(path) != path; path = filepath.Dir(path) {
		if p.files[path] {
			return true
		}
	}
	return false
}

// noteUnknownGuard marks a rule whose guard names a class that this dry run could not work out.
// The doubt passes on to the classes that the rule sets.
func (t *ruleRun) noteUnknownGuard() {
	r := t.run
	if len(r.unknown) == 0 {
		return
	}
	guard, err := classexpr.Parse(t.guard.Text)
	if err != nil {
		return
	}
	for _, class := range guard.Classes() {
		if slices.Contains(r.unknown, class.Name) {
			t.show(report.Step{Object: t.rule.Subject.Text, Unknown: "whether it runs depends on " + class.Name + ", which only a real run can know"})
			r.unknown = slices.Concat(r.unknown, t.options.define, t.options.elseDefine)
			return
		}
	}
}
