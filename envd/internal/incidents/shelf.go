package incidents

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"homeostat/internal/evidence"
)

// Serious and slight incidents are counted apart, so that noise pushes out only noise.
const (
	maxSerious = 500
	maxSlight  = 300
)

// entry is an incident that is on the shelf, or waits to be.
type entry struct {
	id, observable string
	serious, open  bool
}

// shelf keeps the folder within its bounds.
type shelf struct {
	folder evidence.Folder
	room   func() error
	// entries are in the order in which they came, whatever the clock did.
	entries []entry
	// unsaved holds only what is in entries, and so is bounded too.
	unsaved map[string]*evidence.Incident
}

func (s *shelf) load(damaged func(error), visit func(evidence.Incident)) {
	s.folder.RemoveDrafts()
	ids, err := s.folder.IDs()
	if err != nil {
		damaged(err)
	}
	for _, id := range ids {
		i, err := s.folder.Read(id)
		// An unreadable file stays for now, since it may be a newer version's.
		s.entries = append(s.entries, entry{id, i.Observable, i.Serious(), err == nil && i.End.IsZero()})
		if err != nil {
			damaged(err)
		} else {
			visit(i)
		}
	}
}

// put has an incident saved, as it then is, by the next flush.
func (s *shelf) put(i *evidence.Incident) {
	s.unsaved[i.ID] = i
	now := entry{i.ID, i.Observable, i.Serious(), i.End.IsZero()}
	if n := slices.IndexFunc(s.entries, func(e entry) bool { return e.id == i.ID }); n >= 0 {
		s.entries[n] = now
	} else {
		s.entries = append(s.entries, now)
	}
}

func (s *shelf) flush() error {
	if len(s.unsaved) == 0 {
		return nil
	}
	pruning := errors.Join(s.prune(true, maxSerious), s.prune(false, maxSlight))
	if err := s.room(); err != nil {
		return err
	}
	var failure error
	for _, id := range slices.Sorted(maps.Keys(s.unsaved)) {
		if err := s.folder.Write(*s.unsaved[id]); err != nil {
			failure = err
		} else {
			delete(s.unsaved, id)
		}
	}
	return errors.Join(failure, pruning)
}

// prune drops the oldest ended incidents of whichever observable has most, so that one that flaps
// pushes out only its own.
func (s *shelf) prune(serious bool, limit int) (failure error) {
	for {
		counts, total := map[string]int{}, 0
		for _, e := range s.entries {
			if e.serious == serious {
				counts[e.observable]++
				total++
			}
		}
		victim := -1
		for n, e := range s.entries {
			if e.serious == serious && !e.open && (victim < 0 || counts[e.observable] > counts[s.entries[victim].observable]) {
				victim = n
			}
		}
		if total <= limit || victim < 0 {
			return failure
		}
		id := s.entries[victim].id
		if err := os.Remove(s.folder.Path(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
		delete(s.unsaved, id)
		s.entries = slices.Delete(s.entries, victim, victim+1)
	}
}
