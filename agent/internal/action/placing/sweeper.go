package placing

import (
	"errors"
	"io/fs"
	"path/filepath"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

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
