package recorder

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"homeostat/internal/exchange/evidence"
)

// Serious and slight records are counted apart, so that noise pushes out only noise.
const (
	maxSerious = 500
	maxSlight  = 300
)

// entry is a record that is on the shelf, or waits to be.
type entry struct {
	id, observable string
	serious, open  bool
}

// shelf keeps a folder within its bounds.
type shelf[T evidence.Record] struct {
	folder evidence.Folder[T]
	room   func() error
	sort   func(T) entry
	// entries are in the order in which they came, whatever the clock did.
	entries []entry
	// unsaved holds only what is in entries, and so is bounded too.
	unsaved map[string]T
}

func (s *shelf[T]) load(damaged func(error), visit func(T)) {
	s.unsaved = map[string]T{}
	s.folder.RemoveDrafts()
	ids, err := s.folder.IDs()
	if err != nil {
		damaged(err)
	}
	for _, id := range ids {
		if record, err := s.folder.Read(id); err != nil {
			s.entries = append(s.entries, entry{id: id}) // It stays for now, since it may be a newer version's.
			damaged(err)
		} else {
			s.entries = append(s.entries, s.sort(record))
			visit(record)
		}
	}
}

// put has a record saved by the next flush.
func (s *shelf[T]) put(record T) {
	now := s.sort(record)
	s.unsaved[now.id] = record
	if n := slices.IndexFunc(s.entries, func(e entry) bool { return e.id == now.id }); n >= 0 {
		s.entries[n] = now
	} else {
		s.entries = append(s.entries, now)
	}
}

func (s *shelf[T]) get(id string) (T, error) {
	if record, ok := s.unsaved[id]; ok {
		return record, nil
	}
	return s.folder.Read(id)
}

func (s *shelf[T]) flush() error {
	if len(s.unsaved) == 0 {
		return nil
	}
	pruning := errors.Join(s.prune(true, maxSerious), s.prune(false, maxSlight))
	if err := s.room(); err != nil {
		return err
	}
	var failure error
	for _, id := range slices.Sorted(maps.Keys(s.unsaved)) {
		if err := s.folder.Write(s.unsaved[id]); err != nil {
			failure = err
		} else {
			delete(s.unsaved, id)
		}
	}
	return errors.Join(failure, pruning)
}

// prune drops the oldest ended records of whichever observable has most, so that one that flaps
// pushes out only its own.
func (s *shelf[T]) prune(serious bool, limit int) (failure error) {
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
