package selection

import (
	"path/filepath"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state/backup"
)

// isAgents is true for what a rule must not come upon by chance. The agent's folder holds its key and its backups,
// which no rule for /var is meant to open or delete. Even reading the file of locks would let go of them.
func (s Selection) isAgents(host *rule.Host, e safefs.Entry) bool {
	switch name := e.Name(); {
	case name == filepath.Base(host.Dirs.Agent) && !s.OnlyReads:
		return isAgentsFolder(host, e.ID)
	case name == backup.Folder || name == "locks":
		return isAgentsFolder(host, e.Parent.ID)
	}
	return false
}

func isAgentsFolder(host *rule.Host, id safefs.ID) bool {
	path, err := filepath.EvalSymlinks(host.Dirs.Agent)
	if err != nil {
		return false
	}
	folder, err := safefs.FS{}.Lstat(path)
	return err == nil && folder.ID == id
}
