package identity

import (
	"errors"
	"io/fs"
	"maps"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statefile"
)

func (s *Store) seenFile() state.File[map[Fingerprint]time.Time] {
	return state.File[map[Fingerprint]time.Time]{Dirs: s.file.Dirs, Name: "seen.json", Version: 1, MaxBytes: s.file.MaxBytes}
}

// LastSeen says when each peer last proved its key, as a client or as a server. What a running
// server has seen may be ten seconds late. A damaged record counts as empty.
func (s *Store) LastSeen() (map[Fingerprint]time.Time, error) {
	seen, err := s.seenFile().Read()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, statefile.ErrDamaged) {
		return map[Fingerprint]time.Time{}, nil
	}
	return seen, err
}

// Saw adds to the record, and drops from it the keys that have been forgotten.
func (s *Store) Saw(sightings map[Fingerprint]time.Time) error {
	unlock, err := state.Lock(s.file.Dirs)
	if err != nil {
		return err
	}
	defer unlock()
	v, err := s.view()
	if err != nil {
		return err
	}
	seen, err := s.LastSeen()
	if err != nil {
		return err
	}
	maps.Copy(seen, sightings)
	maps.DeleteFunc(seen, func(key Fingerprint, _ time.Time) bool {
		_, known := v.byWord[string(key)]
		return !known
	})
	return s.seenFile().Replace(seen)
}
