package store

import (
	"errors"
	"os"

	"homeostat/internal/state/statefile"
)

// savedNames are the names that sensors gave to instances, such as mounts whose paths clash.
type savedNames struct {
	Names map[string]string `json:"names"`
}

func (f *Folder) namesFile() statefile.File[savedNames] {
	return statefile.File[savedNames]{Path: f.path("names.json"), Version: 1, MaxBytes: 4 << 20}
}

// LoadNames returns what SaveNames wrote, or nothing. A damaged file is set aside.
func (f *Folder) LoadNames() (map[string]string, error) {
	saved, err := f.namesFile().Read()
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil, nil
	case errors.Is(err, statefile.ErrDamaged):
		return nil, f.setAsideDamaged(f.namesFile().Path)
	}
	return saved.Names, err
}

// SaveNames keeps the names of instances, so that each stays with its history.
func (f *Folder) SaveNames(names map[string]string) error {
	return f.namesFile().Write(savedNames{names})
}
