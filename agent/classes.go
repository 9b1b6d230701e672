package agent

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
)

// Classes is everything that is set at one moment.
type Classes struct {
	Time time.Time `json:"time"`
	// Fresh is whether a running daemon stands behind the feed.
	Fresh bool `json:"fresh"`
	// Names are the time, host and feed classes, sorted.
	Names     []string          `json:"classes"`
	Variables map[string]string `json:"variables"`
	// Warning says why the feed is not fresh.
	Warning string `json:"warning,omitempty"`
}

// ClassesAt lists what is set at now, by the best feed in the run folders.
func ClassesAt(runDirs []string, now time.Time) Classes {
	seen := engine.ReadFeed(runDirs, now)
	names := slices.Concat(engine.FixedClasses(now), seen.Classes)
	slices.Sort(names)
	return Classes{
		Time:      now,
		Fresh:     seen.Fresh,
		Names:     slices.Compact(names),
		Variables: seen.Feed.Variables(now),
		Warning:   seen.Warning,
	}
}

// WithPersistent adds the classes that SetState keeps in dirs. The error deserves a warning.
func (c Classes) WithPersistent(dirs statedir.Dirs) (Classes, error) {
	kept, err := persistentClasses(dirs, c.Time)
	c.Names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Names, kept))))
	return c, err
}

// persistentClasses finds none for a user who has no agent's folder, or may not look into it.
func persistentClasses(dirs statedir.Dirs, now time.Time) ([]string, error) {
	if dirs.Agent == "" {
		return nil, nil
	}
	names, err := state.Classes(dirs, now)
	if errors.Is(err, fs.ErrPermission) {
		err = nil
	}
	return names, err
}
