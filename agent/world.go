package agent

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/engine/breaker"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/lang/function"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/state"
	"homeostat/internal/hostclass"
	"homeostat/internal/spelling"
	"homeostat/internal/statedir"
)

const (
	mainPolicyName   = "cfagent.conf"
	updatePolicyName = "update.conf"
)

// defaultPolicy is the main policy when none is named.
func defaultPolicy() string {
	if inputs := os.Getenv("CFINPUTS"); inputs != "" {
		return filepath.Join(inputs, mainPolicyName)
	}
	return filepath.Join("/etc/homeostat/inputs", mainPolicyName)
}

// findPolicy resolves what -f gave. whole is true if that was a folder, or nothing.
func findPolicy(file string) (path string, whole bool) {
	if file == "" {
		return defaultPolicy(), true
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return filepath.Join(file, mainPolicyName), true
	}
	return file, false
}

// surroundings are what a policy is told of the host.
type surroundings struct {
	dirs statedir.Dirs
	// policy is the path of the main file, beside which the modules lie.
	policy           string
	defined, negated []string
	// started gives the time classes, so that a delay or a long run does not change them.
	started time.Time
	// seed decides strategies and RandomInt.
	seed uint64
	warn func(message string)
}

// observe reads the feed and the persistent classes as they are at now.
func (s surroundings) observe(now time.Time) (engine.World, view) {
	seen := look(s.dirs.Feeds(), now)
	kept, err := state.Classes(s.dirs, now)
	if err != nil {
		s.warn(err.Error())
	}
	for _, class := range slices.Concat(s.defined, s.negated) {
		// A rehearsal under a misspelt anomaly would show nothing to do. Any name without _ may be the user's own.
		if err := spelling.Check(class, nil); err != nil && strings.Contains(class, "_") {
			s.warn(err.Error())
		}
	}
	home, _ := filepath.Abs(filepath.Dir(s.policy)) // If this fails, so has reading the policy.
	random := order.Chance(s.seed, "policy")
	return engine.World{Feed: seen.isSet, Ended: breaker.EndedIn(seen.feed, now), Seen: now, Env: policy.Env{
		Now:         s.started,
		Classes:     slices.Concat(fixedClasses(s.started), seen.classes, kept),
		Defined:     s.defined,
		Negated:     s.negated,
		Variables:   seen.feed.Variables(now),
		Observables: seen.observables(),
		Compile:     engine.Compile,
		Rand:        random,
		Functions: &function.Host{
			Run: new(command.Runner).Run, Rand: random, Name: hostclass.Local().Name,
			Modules: filepath.Join(home, "modules"),
		},
	}}, seen
}
