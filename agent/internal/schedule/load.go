package schedule

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state"
)

// settleTime is how long a file must have been left alone to count as completely written.
const settleTime = 200 * time.Millisecond

// loaded is the policy in force: the one on disk or, while that is broken, the last good one.
type loaded struct {
	settings
	// classes were set when it was evaluated, and named are the feed's classes that it mentions.
	classes, named []string
	culprits       []rule.CulpritVariable
	warnings       string
	// broken says what is wrong with the policy on disk, and none that no copy stands in for it.
	broken error
	none   bool
	// files are those of the policy on disk, as they were when it was read.
	files stamps
}

// refresh reads the policy again, and keeps a copy if it is good. Like a dry run, it executes the
// commands that compute classes and variables.
func (s *Scheduler) refresh(ctx context.Context) *loaded {
	s.loading.Lock()
	defer s.loading.Unlock()
	previous := s.current.Load()
	next, files := s.loadSettled(ctx)
	if ctx.Err() != nil && previous != nil { // Its commands were cut short, which says nothing of the policy.
		return previous
	}
	if next.broken == nil {
		s.logOnce("copy", state.SaveSnapshot(s.Dirs, state.Snapshot{Policy: s.Policy, Saved: s.Now(), Files: files}))
	} else {
		next = s.loadLastGood(ctx, next)
	}
	if previous != nil && previous.broken != nil && next.broken == nil {
		s.Log("the policy is good again")
	}
	if !next.none || previous != nil {
		s.logOnce("policy", next.trouble())
	}
	s.current.Store(next)
	return next
}

func (l *loaded) trouble() error {
	switch {
	case l.none:
		return fmt.Errorf("%w\nthe policy is broken, and there is no good copy to run", l.broken)
	case l.broken != nil:
		return fmt.Errorf("%w\nthe policy is broken, so the last good one stays in force", l.broken)
	case l.warnings != "":
		return errors.New(strings.TrimSpace(l.warnings))
	}
	return nil
}

// loadSettled does not take a file that is half written for a good policy.
func (s *Scheduler) loadSettled(ctx context.Context) (l *loaded, files map[string]string) {
	for range 10 {
		began := time.Now()
		l, files = s.load(ctx, nil)
		l.files = stampAll(append(slices.Collect(maps.Keys(files)), s.Policy))
		newest := l.files.newest()
		if newest.Before(began.Add(-settleTime)) || newest.After(time.Now().Add(time.Second)) {
			break
		}
		if !sleep(ctx, settleTime) || newest.Before(began) && !l.files.changed() {
			break
		}
	}
	return l, files
}

// loadLastGood loads the last good policy in place of a broken one.
func (s *Scheduler) loadLastGood(ctx context.Context, broken *loaded) *loaded {
	snapshot, err := state.ReadSnapshot(state.SnapshotPath(s.Dirs, s.Policy))
	if err == nil {
		good, _ := s.load(ctx, snapshot.Files)
		if err = good.broken; err == nil {
			good.broken, good.files = broken.broken, broken.files
			return good
		}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		broken.broken = fmt.Errorf("%w\nthe last good policy cannot be used: %w", broken.broken, err)
	}
	broken.none = true
	broken.settings, _ = readSettings(func(string) []rule.Value { return nil }, s.Host)
	if previous := s.current.Load(); previous != nil { // Its settings still give the schedule and the mail addresses.
		broken.settings, broken.named = previous.settings, previous.named
	}
	return broken
}

// load evaluates the policy on disk, or else a snapshot, and returns the text of the files it read.
func (s *Scheduler) load(ctx context.Context, snapshot map[string]string) (*loaded, map[string]string) {
	source, problems, err := policy.Load(s.Policy, policy.LoadOptions{Snapshot: snapshot})
	if err != nil {
		return &loaded{broken: err}, nil
	}
	env := s.Env()
	if !policy.HasErrors(problems) {
		problems = engine.Check(source, env)
	}
	var scope *policy.Scope
	if !policy.HasErrors(problems) {
		scope, problems = policy.Evaluate(ctx, source, env)
	}
	problems = slices.DeleteFunc(problems, func(p rule.Problem) bool { return p.Warning })
	// A policy that declines to run is not broken, and an older one must not run in its place.
	declines := scope != nil && len(problems) == 1 &&
		slices.ContainsFunc(scope.List("AbortClasses"), func(class rule.Value) bool { return scope.IsSet(class.Text) })
	if len(problems) > 0 && !declines {
		return &loaded{broken: errors.New(strings.TrimSpace(describe(problems)))}, source.Files()
	}
	l := &loaded{classes: scope.Classes(), named: source.FeedClasses(), culprits: source.Culprits()}
	l.settings, problems = readSettings(scope.List, s.Host)
	l.warnings = describe(problems)
	return l, source.Files()
}

func describe(problems []rule.Problem) string {
	var text strings.Builder
	for _, p := range problems {
		fmt.Fprintf(&text, "%s: %s\n", p.Place, strings.TrimSuffix(p.Problem+"; "+p.Remedy, "; "))
	}
	return text.String()
}

// canFetch reports whether a run might bring a policy that is missing or broken.
func (s *Scheduler) canFetch() bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(s.Policy), "update.conf"))
	return s.Update && err == nil
}

// stamps tell cheaply whether files have changed. A file that is missing has nil.
type stamps map[string]fs.FileInfo

func stampAll(paths []string) stamps {
	all := stamps{}
	for _, path := range paths {
		all[path], _ = os.Stat(path)
	}
	return all
}

func (all stamps) changed() bool {
	for path, old := range all {
		now, _ := os.Stat(path)
		if old == nil && now == nil {
			continue
		}
		if !os.SameFile(old, now) || !old.ModTime().Equal(now.ModTime()) || old.Size() != now.Size() || old.Mode() != now.Mode() {
			return true
		}
	}
	return false
}

func (all stamps) newest() (newest time.Time) {
	for _, info := range all {
		if info != nil && info.ModTime().After(newest) {
			newest = info.ModTime()
		}
	}
	return newest
}
