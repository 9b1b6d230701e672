package fleet

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"homeostat/agent"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/lang/policy"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

// hubRevisions returns the hub's revisions, which are checked as `envagent check` would.
func hubRevisions(dirs statedir.Dirs) *revision.Store {
	return &revision.Store{Dirs: dirs, Check: func(folder string) ([]string, error) { return checkRevision(dirs, folder) }}
}

// checkRevision checks cfagent.conf and any update.conf. It names files as the repository does.
func checkRevision(dirs statedir.Dirs, folder string) (warnings []string, err error) {
	inRepository := strings.NewReplacer(folder+"/", "").Replace
	var faults []string
	for _, name := range []string{policy.UpdateName, policy.MainName} {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err != nil && name == policy.UpdateName {
			continue
		}
		found, err := agent.Check(agent.CheckOptions{Policy: path, Dirs: dirs, Warn: func(string) {}, ForOthers: true})
		if err != nil {
			faults = append(faults, plaintext.Safe(inRepository(err.Error())))
		}
		for _, mistake := range found.Errors {
			faults = append(faults, inRepository(mistake.String()))
		}
		for _, doubt := range found.Warnings {
			warnings = append(warnings, inRepository(doubt.String()))
		}
		for _, fight := range found.Fights {
			warnings = append(warnings, inRepository(fight.String()))
		}
	}
	if len(faults) > 0 {
		return nil, errors.New("its policy has errors; mend them, or if only the hub would see them, switch with --unchecked\n" + strings.Join(faults, "\n"))
	}
	return warnings, nil
}
