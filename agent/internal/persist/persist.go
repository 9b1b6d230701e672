// Package persist keeps the classes that SetState sets, from one run to the next.
package persist

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	version = 1
	// MaxClasses is how many may be set at once.
	MaxClasses = 1000
	// MaxNameLength is in bytes.
	MaxNameLength = 255
	maxBytes      = 1 << 20
)

// ErrDamaged marks a file that cannot be understood. It counts as empty, and the next change replaces it.
var ErrDamaged = errors.New("damaged")

// Class is set from Since until Until.
type Class struct {
	Name  string    `json:"name"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// holds is false too once the clock is set back by more than the class's own length, so that a class
// set under a wrong date does not last for years.
func (c Class) holds(now time.Time) bool {
	return now.Before(c.Until) && c.Since.Sub(now) <= c.Until.Sub(c.Since)
}

type document struct {
	Version int     `json:"version"`
	Classes []Class `json:"classes"`
}

func path(agentDir string) string { return filepath.Join(agentDir, "classes.json") }

// Names returns the classes that are set at now, sorted. It writes nothing. An error deserves a
// warning, and the run can go on without them.
func Names(agentDir string, now time.Time) ([]string, error) {
	classes, err := Read(agentDir, now)
	names := make([]string, len(classes))
	for i, class := range classes {
		names[i] = class.Name
	}
	return names, err
}

// Read is Names with each class's times.
func Read(agentDir string, now time.Time) ([]Class, error) {
	if agentDir == "" {
		return nil, nil
	}
	file, err := os.Open(path(agentDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading persistent classes: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxBytes))
	if err != nil {
		return nil, fmt.Errorf("reading persistent classes: %w", err)
	}
	var stored document
	err = json.Unmarshal(data, &stored)
	switch {
	case stored.Version > version:
		return nil, fmt.Errorf("%s has version %d, and this envagent knows only %d; upgrade it, or remove the file",
			file.Name(), stored.Version, version)
	case err != nil || stored.Version < 1 || slices.ContainsFunc(stored.Classes, func(c Class) bool { return ValidName(c.Name) != nil }):
		return nil, fmt.Errorf("%s is %w, so no persistent class is set; the next SetState replaces it", file.Name(), ErrDamaged)
	}
	return slices.DeleteFunc(stored.Classes, func(c Class) bool { return !c.holds(now) }), nil
}
