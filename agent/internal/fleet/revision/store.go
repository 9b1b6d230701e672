// Package revision decides which git commit of the policy a hub serves to each host, and logs it.
//
// A commit is written out once, as a folder that never changes. Serving therefore needs neither git
// nor the repository, and nothing that is pushed there reaches a host by itself. The server and the
// commands that direct it meet only in the agent's folder.
package revision

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// Shared is the path under which hosts see their revision.
const Shared = "/policy"

var (
	// ErrNoHub means that no server with a repository has run in this state folder.
	ErrNoHub = errors.New("this host is not a hub; set PolicyRepository in cfservd.conf, and start envagent serve with it")
	// ErrNoneLive means that no revision has been chosen yet.
	ErrNoneLive = errors.New("no revision is live yet; on the hub, run: envagent fleet switch REVISION")
	// ErrUnfit marks a revision that does not exist, or cannot be served.
	ErrUnfit = errors.New("cannot serve")
	// ErrOutsideWindow marks a change that was refused for its time.
	ErrOutsideWindow = errors.New("outside the maintenance windows")
	// ErrChangedMeanwhile means that the selection was changed by someone else since it was read.
	ErrChangedMeanwhile = errors.New("someone else has just changed the revisions; see envagent fleet log")
)

// Checker judges the policy in a folder, and executes nothing.
type Checker func(folder string) (warnings []string, err error)

// Store is a hub's revisions. Goroutines may share one, and processes may each have their own.
type Store struct {
	Dirs statedir.Dirs
	// Check is needed by Prepare alone.
	Check Checker

	mu sync.Mutex
	// current is what the log said when its file was as in seen.
	current Selection
	seen    fs.FileInfo
}

// Selection says which commit each host gets now. It costs one stat unless that has changed. It is
// the zero value until a revision has been chosen.
func (s *Store) Selection() (Selection, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	info, err := os.Stat(s.logFile().Path())
	if err == nil && s.seen != nil && os.SameFile(info, s.seen) && info.ModTime().Equal(s.seen.ModTime()) && info.Size() == s.seen.Size() {
		return s.current, nil
	}
	l, err := s.read()
	if err != nil {
		return Selection{}, err
	}
	s.current, s.seen = l.Current, info
	return s.current, nil
}

// Folder returns the real folder that a host sees as Shared. Its content never changes, so the path
// is a key for caches. Its times say nothing of which revision is newer. It holds StampName, and no
// link in it leads out. It is never empty: with nothing to serve, there is an error.
func (s *Store) Folder(host string) (string, error) {
	selection, err := s.Selection()
	if err != nil {
		return "", err
	}
	commit := selection.For(host)
	if commit == "" {
		return "", ErrNoneLive
	}
	if _, err := os.Lstat(filepath.Join(s.folder(commit), StampName)); err != nil {
		return "", fmt.Errorf("the hub has lost its copy of revision %s; reload its server to write it out again", Short(commit))
	}
	return s.folder(commit), nil
}

func (s *Store) trees() string { return filepath.Join(s.Dirs.Agent, "revisions") }

func (s *Store) folder(commit string) string { return filepath.Join(s.trees(), commit) }

func (s *Store) logFile() state.File[changeLog] {
	return state.File[changeLog]{Dirs: s.Dirs, Name: "revisions.json", Version: 1, MaxBytes: maxFileBytes}
}

func (s *Store) read() (changeLog, error) {
	file := s.logFile()
	l, err := file.Read()
	if err == nil && !l.valid() {
		err = fmt.Errorf("%s is %w", file.Path(), statefile.ErrDamaged)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return changeLog{}, nil
	case errors.Is(err, statefile.ErrDamaged):
		return changeLog{}, fmt.Errorf("%w; envagent fleet switch REVISION sets it aside and starts anew", err)
	}
	return l, err
}

// ErrNoEarlier means that Rollback has nowhere to go.
var ErrNoEarlier = errors.New("there is no earlier revision to go back to; name one with envagent fleet switch")

// Set makes want the selection, durably, and returns it with its new Sequence. Hosts see it at their
// next request. want is the current Selection, changed by With or Everywhere, with commits from
// Prepare. If it changes nothing, nothing is logged. The errors to expect are ErrOvertaken, and
// ErrOutsideWindow, which is logged: to wait for a window, ask Settings.Windows.
func (s *Store) Set(ctx context.Context, want Selection, why Why, now time.Time) (Selection, error) {
	settings, err := s.Settings()
	if err != nil {
		return Selection{}, err
	}
	if want.Live == "" {
		return Selection{}, ErrNoneLive
	}
	entry := Entry{Time: now.UTC(), Selection: want.With(want.Live), Why: why, Subjects: map[string]string{}}
	for _, commit := range entry.Commits() {
		stamp, err := s.ensure(ctx, settings.Repository, commit)
		if err != nil {
			return Selection{}, err
		}
		entry.Subjects[commit] = stamp.Subject
	}
	closed := settings.Windows.Refusal(settings.OnHub(now))
	entry.Forced, entry.Refused = closed != nil && why.Force, closed != nil && !why.Force
	l, logged, err := s.enter(entry)
	switch {
	case err != nil:
		return Selection{}, err
	case logged && entry.Refused:
		return Selection{}, closed
	}
	s.prune()
	return l.Current, nil
}

func (s *Store) enter(entry Entry) (l changeLog, logged bool, err error) {
	file := s.logFile()
	unlock, err := state.Lock(s.Dirs)
	if err != nil {
		return l, false, err
	}
	defer unlock()
	l, err = s.read()
	if errors.Is(err, statefile.ErrDamaged) && entry.Sequence == 0 {
		err = os.Rename(file.Path(), file.Path()+".damaged")
	}
	switch {
	case err != nil:
		return l, false, err
	case entry.Sequence != l.Current.Sequence:
		return l, false, ErrChangedMeanwhile
	case entry.Same(l.Current):
		return l, false, nil
	case !entry.Refused:
		entry.Sequence++
	}
	l.add(entry)
	if err := file.Write(l); err != nil {
		return l, false, fmt.Errorf("the revisions are as they were: %w", err)
	}
	return l, true, nil
}

// Earlier returns the selection to Set for a rollback, with Why.Back. If any hosts are pinned, that
// is the live revision for all. Otherwise it is the one that was live before, so that rolling back
// twice goes two revisions back.
func (s *Store) Earlier() (Selection, error) {
	l, err := s.read()
	switch {
	case err != nil:
		return Selection{}, err
	case len(l.Current.Pinned) > 0:
		return l.Current.Everywhere(l.Current.Live), nil
	case len(l.Trail) == 0:
		return Selection{}, ErrNoEarlier
	}
	return l.Current.Everywhere(l.Trail[len(l.Trail)-1]), nil
}
