// Package agent decides and acts on classes. It learns about the host's state only from envd's feed.
package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/feed"
	"homeostat/internal/hostclass"
	"homeostat/internal/statedir"
	"homeostat/internal/timeclass"
	"homeostat/internal/units"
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
	seen := look(runDirs, now)
	names := slices.Concat(fixedClasses(now), seen.classes)
	slices.Sort(names)
	return Classes{
		Time:      now,
		Fresh:     seen.fresh,
		Names:     slices.Compact(names),
		Variables: seen.feed.Variables(now),
		Warning:   seen.warning,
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

// fixedClasses returns the classes that do not come from the feed.
func fixedClasses(now time.Time) []string {
	return slices.Concat(timeclass.At(now), hostclass.Local().Classes())
}

// view is the feed at one moment. A feed that is missing or unusable counts as an empty, stale one.
type view struct {
	feed feed.Feed
	// classes are sorted, and in lower case.
	classes []string
	fresh   bool
	missing bool
	warning string
}

func look(runDirs []string, now time.Time) view {
	const blind = "no anomaly class is set"
	const heldOnly = "only held classes are set"
	f, err := feed.ReadBest(runDirs, now)
	seen := view{feed: f, classes: f.Classes(now), fresh: f.Fresh(now), missing: errors.Is(err, fs.ErrNotExist)}
	age := units.FormatDuration(f.Age(now).Round(time.Second))
	switch {
	case seen.fresh:
	case seen.missing:
		seen.warning = fmt.Sprintf("no feed in %s, so %s; is 'envd run' running?", strings.Join(runDirs, " or "), blind)
	case err != nil:
		seen.warning = fmt.Sprintf("%v; %s", err, blind)
	case f.Stopped:
		seen.warning = fmt.Sprintf("the feed is stale: envd stopped %s ago, so %s", age, heldOnly)
	case f.Time.After(now):
		seen.warning = fmt.Sprintf("the feed is stale: it is dated ahead of the clock, so %s", heldOnly)
	default:
		seen.warning = fmt.Sprintf("the feed is stale: it is %s old, so %s; is 'envd run' running?", age, heldOnly)
	}
	return seen
}

func (v view) isSet(class string) bool {
	_, found := slices.BinarySearch(v.classes, strings.ToLower(class))
	return found
}

func (v view) observables() []string {
	names := make([]string, len(v.feed.Observables))
	for i, observable := range v.feed.Observables {
		names[i] = observable.Name
	}
	return names
}
