package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/state"
	"homeostat/internal/class/hostclass"
	"homeostat/internal/class/spelling"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/units"
)

// World is what a policy knows of the host when it starts.
type World struct {
	Env  policy.Env
	Feed FeedView
	// Seen is when the feed was read.
	Seen time.Time
}

// Surroundings are what a policy is told of the host.
type Surroundings struct {
	Dirs statedir.Dirs
	// Policy is the path of the main file, beside which the modules lie.
	Policy           string
	Defined, Negated []string
	// Started gives the time classes, so that a delay or a long run does not change them.
	Started time.Time
	// Seed decides strategies and RandomInt.
	Seed uint64
	Warn func(message string)
}

// Observe reads the feed and the persistent classes as they are at now.
func (s Surroundings) Observe(now time.Time) World {
	seen := ReadFeed(s.Dirs.Feeds(), now)
	kept, err := state.Classes(s.Dirs, now)
	if err != nil {
		s.Warn(err.Error())
	}
	for _, class := range slices.Concat(s.Defined, s.Negated) {
		// A dry run under a misspelt anomaly would show nothing to do. Any name without _ may be the user's own.
		if err := spelling.Check(class, nil); err != nil && strings.Contains(class, "_") {
			s.Warn(err.Error())
		}
	}
	home, _ := filepath.Abs(filepath.Dir(s.Policy)) // If this fails, so has reading the policy.
	random := order.Rand(s.Seed, "policy")
	return World{Feed: seen, Seen: now, Env: policy.Env{
		Now:         s.Started,
		Classes:     slices.Concat(FixedClasses(s.Started), seen.Classes, kept),
		Defined:     s.Defined,
		Negated:     s.Negated,
		Variables:   seen.Feed.Variables(now),
		Observables: seen.Observables(),
		Compile:     Compile,
		Rand:        random,
		Functions: &function.Host{
			Run: new(command.Runner).Run, Rand: random, Name: hostclass.Local().Name,
			Modules: filepath.Join(home, "modules"),
		},
	}}
}

// FixedClasses returns the classes that do not come from the feed.
func FixedClasses(now time.Time) []string {
	return slices.Concat(timeclass.At(now), hostclass.Local().Classes())
}

// FeedView is the feed at one moment. A feed that is missing or unusable counts as an empty, stale one.
type FeedView struct {
	Feed feed.Feed
	// Classes are sorted, and in lower case.
	Classes []string
	// Current are those of them that are not merely held.
	Current        []string
	Fresh, Missing bool
	// Warning says why the feed is not fresh.
	Warning string
}

// ReadFeed takes the best feed in the run folders.
func ReadFeed(runDirs []string, now time.Time) FeedView {
	const blind = "no anomaly class is set"
	const heldOnly = "only held classes are set"
	f, err := feed.ReadBest(runDirs, now)
	seen := FeedView{Feed: f, Classes: f.Classes(now), Current: f.Current(now), Fresh: f.Fresh(now), Missing: errors.Is(err, fs.ErrNotExist)}
	age := units.FormatDuration(f.Age(now).Round(time.Second))
	switch {
	case seen.Fresh:
	case seen.Missing:
		seen.Warning = fmt.Sprintf("no feed in %s, so %s; is 'envd run' running?", strings.Join(runDirs, " or "), blind)
	case err != nil:
		seen.Warning = fmt.Sprintf("%v; %s", err, blind)
	case f.Stopped:
		seen.Warning = fmt.Sprintf("the feed is stale: envd stopped %s ago, so %s", age, heldOnly)
	case f.Time.After(now):
		seen.Warning = fmt.Sprintf("the feed is stale: it is dated ahead of the clock, so %s", heldOnly)
	default:
		seen.Warning = fmt.Sprintf("the feed is stale: it is %s old, so %s; is 'envd run' running?", age, heldOnly)
	}
	return seen
}

// IsSet takes a class in any letter case.
func (v FeedView) IsSet(class string) bool {
	_, found := slices.BinarySearch(v.Classes, strings.ToLower(class))
	return found
}

// IsCurrent reports whether the latest sample set a class, which is given in lower case.
func (v FeedView) IsCurrent(class string) bool { return slices.Contains(v.Current, class) }

// Observables names all that the daemon measures.
func (v FeedView) Observables() []string {
	names := make([]string, len(v.Feed.Observables))
	for i, observable := range v.Feed.Observables {
		names[i] = observable.Name
	}
	return names
}
