package store

import (
	"errors"
	"fmt"
	"os"

	"homeostat/internal/atomicfile"
	"homeostat/internal/checkedjson"
)

const (
	namesFile    = "names.json"
	namesVersion = 1
)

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
	switch err := checkedjson.Unmarshal(data, &saved); {
	case saved.Version > namesVersion:
		return nil, fmt.Errorf("%s was written by a newer envd; upgrade, or move it away", f.path(namesFile))
	case err != nil:
		return nil, f.setAsideDamaged(f.path(namesFile))
	}
	return saved.Names, nil
}

// SaveNames keeps the names of instances, so that each stays with its history.
func (f *Folder) SaveNames(names map[string]string) error {
	data, err := checkedjson.Marshal(savedNames{Version: namesVersion, Names: names})
	if err != nil {
		return err
	}
	return atomicfile.Write(f.path(namesFile), data, 0o600)
}
