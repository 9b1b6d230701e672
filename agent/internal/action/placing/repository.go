package placing

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state/backup"
)

// These end the names of what is kept outside the agent's repository.
const (
	BackupSuffix   = ".cfsaved"
	DisabledSuffix = ".cfdisabled"
	MovedSuffix    = ".cf-moved"
)

// maxAside bounds the objects set aside under one name.
const maxAside = 100

// IsKept is true for the name of a backup, a disabled file or something that was moved aside.
func IsKept(path string) bool {
	return slices.Contains([]string{BackupSuffix, DisabledSuffix, MovedSuffix}, filepath.Ext(path))
}

// Repository is where a rule keeps old files: a folder's path, Beside, or "" for the agent's own repository.
type Repository string

// Beside keeps an old file in the folder where it was.
const Beside Repository = "beside"

// ReadRepository takes repository=, or else the setting in control.
func ReadRepository(r *rule.Reader) Repository {
	v, ok := r.Value("repository")
	if !ok {
		v, _ = r.Policy.Setting("Repository")
	}
	return RepositoryOf(r, v)
}

// RepositoryOf reads a value. none and off are cfengine's words for beside.
func RepositoryOf(r *rule.Reader, v rule.Value) Repository {
	switch strings.ToLower(v.Text) {
	case "":
		return ""
	case "beside", "none", "off":
		return Beside
	}
	return Repository(r.Path(v))
}

// Backup is for a file that is replaced.
func (r Repository) Backup(path string) plan.Backup {
	return plan.Backup{Reason: backup.Replaced, Path: r.place(path + BackupSuffix)}
}

// Version is Backup under a name of its own, which has the stamp in it.
func (r Repository) Version(path, stamp string) plan.Backup {
	return plan.Backup{Reason: backup.Version, Path: r.place(path + stamp + BackupSuffix)}
}

// Aside plans to move an object out of use. Outside the agent's repository it gets the first free name of
// NAMEsuffix, NAME.1suffix and so on.
func (r Repository) Aside(e safefs.Entry, reason backup.Reason, suffix string) (plan.SetAside, error) {
	to := plan.Backup{Reason: reason, Path: r.place(e.Path + suffix)}
	for n := 1; to.Path != ""; n++ {
		taken, err := e.FS.Lstat(to.Path)
		if err != nil {
			return plan.SetAside{}, err
		}
		if !taken.Exists() {
			break
		}
		if n == maxAside {
			return plan.SetAside{}, fmt.Errorf("it was set aside %d times already; remove the old %s*%s", maxAside, r.place(e.Path), suffix)
		}
		to.Path = r.place(fmt.Sprintf("%s.%d%s", e.Path, n, suffix))
	}
	return plan.SetAside{File: e, To: to}, nil
}

// place is empty for the agent's repository.
func (r Repository) place(beside string) string {
	switch r {
	case "":
		return ""
	case Beside:
		return beside
	}
	return plan.BackupPath(string(r), beside)
}

// AdviseOnKeptNames points out a rule of any section that expects to find old files beside the new.
func AdviseOnKeptNames(r *rule.Reader) {
	for v := range r.Rule.Values() {
		for _, suffix := range []string{BackupSuffix, DisabledSuffix, MovedSuffix} {
			if !strings.Contains(v.Text, suffix) {
				continue
			}
			if chosen, _ := r.Policy.Setting("Repository"); chosen.Text == "" {
				r.Advise(v.Place, "by default the agent makes no *"+suffix+" files, but keeps old ones in its own folder",
					"envagent history says where; Repository = ( beside ) in control keeps them beside the new")
			}
		}
	}
}
