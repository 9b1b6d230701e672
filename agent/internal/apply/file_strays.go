package apply

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

const (
	draftPrefix     = ".envagent-"
	draftListPrefix = "drafts-"
)

// draftList names the folders in which a run has given a draft a name. The run holds a lock on the list, so one
// that is not locked is that of a run that was killed, and may have left a draft behind.
type draftList struct {
	// token is in the name of the list, and of each draft.
	token   string
	folders map[string]bool
	// file is nil if the list could not be made, as on a full disk. Repairs do not wait for it.
	file *os.File
}

// draftName returns a free name for a draft beside a path.
func (a *Applier) draftName(path string) string {
	if a.drafts == nil {
		a.drafts = newDraftList(a.Dirs)
	}
	l := a.drafts
	if folder := filepath.Dir(path); l.file != nil && !l.folders[folder] {
		_, err := l.file.WriteString(folder + "\x00")
		l.folders[folder] = err == nil
	}
	// The last part keeps other users from taking the next name first.
	return fmt.Sprintf("%s%s-%.8s", draftPrefix, l.token, rand.Text())
}

func newDraftList(dirs statedir.Dirs) *draftList {
	l := &draftList{token: rand.Text()[:12], folders: map[string]bool{}}
	if dirs.Agent == "" || dirs.MakeForAgent() != nil {
		return l
	}
	file, err := statefile.Open(filepath.Join(dirs.Agent, draftListPrefix+l.token), os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err == nil {
		l.file = file
		_ = filelock.Wait(file) // The state folder has locks, or no rule would run.
	}
	return l
}

func (l *draftList) close() {
	if l != nil && l.file != nil {
		_ = os.Remove(l.file.Name()) // The next run tries again.
		_ = l.file.Close()
	}
}

// RemoveStaleDrafts deletes the drafts that killed runs have left beside their files.
func (a *Applier) RemoveStaleDrafts() {
	names, _ := os.ReadDir(a.Dirs.Agent) // There is no folder before the first run.
	for _, name := range names {
		if token, ok := strings.CutPrefix(name.Name(), draftListPrefix); ok {
			a.removeDraftsOf(token)
		}
	}
}

func (a *Applier) removeDraftsOf(token string) {
	list, err := statefile.Open(filepath.Join(a.Dirs.Agent, draftListPrefix+token), os.O_RDONLY)
	if err != nil {
		return
	}
	defer list.Close()
	if filelock.Try(list) != nil {
		return
	}
	folders, _ := io.ReadAll(list) // What can be read is used.
	for path := range strings.SplitSeq(string(folders), "\x00") {
		if folder, err := a.FS.Lstat(path); err == nil && folder.Type == safefs.Folder {
			_ = folder.Each(func(e safefs.Entry, err error) error {
				if err == nil && strings.HasPrefix(e.Name(), draftPrefix+token+"-") {
					_ = removeTree(e) // One that cannot be removed now will not be later.
				}
				return nil
			})
		}
	}
	_ = os.Remove(list.Name())
}
