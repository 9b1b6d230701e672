package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
)

// guardInputs has what update.conf fetches into the policy's folder checked first, until done is called.
func (r *runner) guardInputs() (done func()) {
	main, err := filepath.Abs(r.report.Policy)
	if err != nil { // Then update.conf cannot be read either.
		return func() {}
	}
	folder := filepath.Dir(main)
	update := filepath.Join(folder, policy.UpdateName)
	r.engine.Inputs = &rule.Inputs{Folder: folder, Keep: unpurged(folder), Check: func(at string) error {
		staged := policy.Staged{Folder: folder, At: at}
		if err := r.checkFetched(main, staged); err != nil {
			return err
		}
		return r.checkFetched(update, staged)
	}}
	workingFolder, _ := os.Getwd()
	return func() {
		r.engine.Inputs = nil
		if _, err := os.Getwd(); err != nil && workingFolder != "" { // The run began in the folder that was replaced.
			_ = os.Chdir(workingFolder)
		}
	}
}

// unpurged names the files without which a host would be cut off: the one that fetches the rest, and its own
// server's. A server's file that came with a revision goes with it, or a rollback would leave what it admitted.
func unpurged(folder string) []string {
	if installed, _ := revision.ReadStamp(folder); installed.Covers(policy.ServerName) {
		return []string{policy.UpdateName}
	}
	return []string{policy.UpdateName, policy.ServerName}
}

// checkFetched tells the first mistake for which a run on this host would refuse a file.
func (r *runner) checkFetched(path string, staged policy.Staged) error {
	src, problems, err := policy.Load(path, policy.LoadOptions{Staged: staged})
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) { // A later rule may bring the first one.
			return nil
		}
		return fmt.Errorf("the new one has no %s", filepath.Base(path))
	} else if err != nil {
		return err
	}
	if len(problems) == 0 {
		now := time.Now()
		world := engine.Surroundings{Dirs: r.Dirs, Policy: path, Defined: r.Defined, Negated: r.Negated, Started: now, Warn: r.warn}.Observe(now)
		problems = engine.Check(src, world.Env)
	}
	problems = slices.DeleteFunc(slices.Clone(problems), func(p rule.Problem) bool { return p.Warning })
	if len(problems) == 0 {
		return nil
	}
	first, more := problems[0], ""
	if len(problems) > 1 {
		more = fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	return fmt.Errorf("the new one has a mistake at %s: %s; %s%s", first.Place, first.Problem, first.Remedy, more)
}
