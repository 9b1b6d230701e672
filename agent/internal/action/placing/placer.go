package placing

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/host/selection"
	"homeostat/agent/internal/plan"
	"homeostat/agent/internal/rule"
)

// Placer submits a rule's changes or, if WarnOnly, reports that they are needed.
type Placer struct {
	*rule.Host
	WarnOnly bool
}

// Change submits the changes to one object, if there are any.
func (p Placer) Change(object string, changes ...plan.Change) plan.Result {
	if len(changes) == 0 {
		return plan.Result{}
	}
	if !p.WarnOnly {
		return p.Submit(plan.Step{Object: object, Changes: changes})
	}
	needed := make([]string, len(changes))
	for i, change := range changes {
		needed[i] = change.Describe()
	}
	p.Submit(plan.Step{Object: object, Wrong: "needs a repair: " + strings.Join(needed, ", ")})
	return plan.Result{}
}

// Fail reports trouble with one object, unless err is nil.
func (p Placer) Fail(object string, err error) {
	if err != nil {
		p.Submit(plan.Step{Object: object, Err: err})
	}
}

// MakeFolder makes a folder after the changes that clear its way, and returns the entry to fill. That is
// Missing if the changes were only shown. If they failed, which is reported already, the error is fs.SkipDir.
func (p Placer) MakeFolder(at safefs.Entry, access plan.Access, first []plan.Change) (safefs.Entry, error) {
	result := p.Change(at.Path, append(first, plan.Mkdir{File: at.Gone(), Access: access})...)
	if result.Err != nil {
		return at, fs.SkipDir
	}
	if !result.Applied {
		return at.Gone(), nil
	}
	made, err := p.FS.Lstat(at.Path)
	if err == nil && made.Type != safefs.Folder {
		err = fmt.Errorf("%s: %w", at.Path, safefs.ErrChanged)
	}
	return made, err
}

// Selects is true if a rule's own choice of entries takes in the one object that it names.
func Selects(host *rule.Host, s selection.Selection, e safefs.Entry) bool {
	return !selection.Spares(s.Ignore, e) && s.Chooses(host, e)
}

// Absolute is the path that a link's text spells.
func Absolute(link, text string) string {
	if filepath.IsAbs(text) {
		return filepath.Clean(text)
	}
	return filepath.Join(filepath.Dir(link), text)
}

// Relative is the text that leads from a link to an absolute target.
func Relative(link, target string) string {
	text, err := filepath.Rel(filepath.Dir(link), target)
	if err != nil {
		return target
	}
	return text
}

// StillWritten is true, and says so, for a file that must not be compressed yet: what its writer adds would be lost.
func StillWritten(host *rule.Host, e safefs.Entry) bool {
	if !e.BeingWritten() {
		return false
	}
	host.Submit(plan.Step{Object: e.Path, Skipped: e.Path + " is open for writing, so it is not compressed yet"})
	return true
}

// Sweeper deletes during a walk, and knows which folders that leaves empty, even in a dry run.
type Sweeper struct {
	Placer
	// Removed counts the objects that are really gone.
	Removed int
	// shown has a key for each open folder that lost a name, and counts the removals that were only shown.
	shown map[string]int
}

// NewSweeper starts on one walk.
func NewSweeper(p Placer) *Sweeper { return &Sweeper{Placer: p, shown: map[string]int{}} }

// Remove deletes one name.
func (s *Sweeper) Remove(e safefs.Entry) {
	result := s.Change(e.Path, plan.Remove{File: e})
	if result.Err != nil {
		return
	}
	folder := filepath.Dir(e.Path)
	shown := s.shown[folder]
	if result.Applied {
		s.Removed++
	} else {
		shown++
	}
	s.shown[folder] = shown
}

// Swept is true if a name was removed from the folder.
func (s *Sweeper) Swept(folder safefs.Entry) bool {
	_, swept := s.shown[folder.Path]
	return swept
}

// Leave forgets a folder, and removes it if it is unwanted, empty and no mount point.
func (s *Sweeper) Leave(folder safefs.Entry, unwanted bool) error {
	shown := s.shown[folder.Path]
	delete(s.shown, folder.Path)
	if !unwanted || folder.Device != folder.Parent.Device {
		return nil
	}
	err := folder.Each(func(safefs.Entry, error) error {
		if shown--; shown < 0 {
			return fs.SkipAll
		}
		return nil
	})
	if err == nil {
		s.Remove(folder)
	} else if !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}
