package store

import (
	"encoding/json"
	"errors"
	"os"

	"homeostat/internal/atomicfile"
)

const namesFile = "names.json"

// savedNames are the names that sensors gave to instances, such as mounts whose paths clash.
type savedNames struct {
	Version int               `json:"version"`
	Names   map[string]string `json:"names"`
}

// LoadNames returns what SaveNames wrote, or nothing. A damaged file is set aside.
func (f *Folder) LoadNames() (map[string]string, error) {
	data, err := os.ReadFile(f.path(namesFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var saved savedNames
	if json.Unmarshal(data, &saved) != nil {
		return nil, f.setAsideDamaged(f.path(namesFile))
	}
	return saved.Names, nil
}

// SaveNames keeps the names of instances, so that each stays with its history.
func (f *Folder) SaveNames(names map[string]string) error {
	data, err := json.Marshal(savedNames{Version: 1, Names: names})
	if err != nil {
		return err
	}
	return atomicfile.Write(f.path(namesFile), data, 0o600)
}
