package revision

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statefile"
)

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
