// Package schedule starts runs of a policy: at the times that it asks for, and as soon as an anomaly
// that it names begins. It keeps their output, and mails what is new.
//
// Each run is a process of its own. A run that hangs or crashes thus holds up no other, and the
// adaptive locks let the next one pass it, and in the end stop it.
package schedule

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statedir"
)

// maxRuns is how many runs may be under way at once.
const maxRuns = 8

// ErrNoPolicy means that the policy is broken, and that there is no good copy of it.
var ErrNoPolicy = errors.New("there is no good policy to run")

// Config is the world around a Scheduler.
type Config struct {
	// Policy is an absolute path.
	Policy string
	Dirs   statedir.Dirs
	// Command starts one run of Policy, without splay. Further flags are appended to it.
	Command []string
	// Update has each run begin with the update.conf beside Policy.
	Update bool
	// Host is this host's name, for mail and for its share of SplayTime.
	Host    string
	NoSplay bool
	Now     func() time.Time
	// Env is what a run would find around the policy now.
	Env func() policy.Env
	// Log is given messages for the administrator, and Done each finished run. Both may be called
	// from several goroutines at once.
	Log  func(message string)
	Done func(Run)
}

// Scheduler runs one policy.
type Scheduler struct {
	Config
	current atomic.Pointer[loaded]
	loading sync.Mutex
	mailer  mailer

	// slots holds a token for each run under way. jobs counts these and the mail that follows them.
	slots chan struct{}
	jobs  sync.WaitGroup
	// logged holds the last one logged on each subject.
	logged sync.Map
}

// New loads the policy, or the last good one. Its error may match ErrNoPolicy.
func New(ctx context.Context, c Config) (*Scheduler, error) {
	s := &Scheduler{Config: c, slots: make(chan struct{}, maxRuns)}
	s.mailer = mailer{dirs: c.Dirs, name: s.fileName(".json"), now: c.Now}
	if l := s.refresh(ctx); l.none && !s.canFetch() {
		return nil, fmt.Errorf("%w\n%w", l.broken, ErrNoPolicy)
	}
	return s, c.Dirs.MakeForAgent()
}

// fileName names one of the files that the scheduler keeps for this policy.
func (s *Scheduler) fileName(extension string) string {
	return "schedule-" + state.PolicyID(s.Policy) + extension
}

// Once makes one scheduled run, after this host's share of SplayTime, whatever the time.
func (s *Scheduler) Once(ctx context.Context) error {
	if !sleep(ctx, s.delay(s.current.Load())) {
		return errors.New("interrupted")
	}
	s.conclude(ctx, s.execute(ctx, nil))
	return nil
}

// Serve works until ctx ends, and then stops the runs under way. A value on reload makes it read
// the policy again, as a change to the policy's files does.
func (s *Scheduler) Serve(ctx context.Context, reload <-chan os.Signal) error {
	lock, err := state.LockFile(s.Dirs, s.fileName(".lock"), filelock.Try)
	if errors.Is(err, filelock.ErrHeld) {
		return fmt.Errorf("another scheduler is already running %s; stop it first", s.Policy)
	} else if err != nil {
		return err
	}
	defer lock.Close()
	s.Log("scheduling " + s.Policy)
	// Apart, so that a slow command in the policy's classes never delays the answer to an anomaly.
	s.jobs.Go(func() { s.watchFeed(ctx) })
	s.jobs.Go(func() { s.watchClock(ctx, reload) })
	s.jobs.Wait()
	return nil
}

// start begins a run for these anomalies, or else a scheduled one, unless too many are under way.
func (s *Scheduler) start(ctx context.Context, anomalies []string) bool {
	select {
	case s.slots <- struct{}{}:
		s.logOnce("slots", nil)
	default:
		s.logOnce("slots", fmt.Errorf("%d runs are under way, so the next waits for one of them to end", maxRuns))
		return false
	}
	s.jobs.Go(func() {
		run := s.execute(ctx, anomalies)
		<-s.slots
		s.conclude(ctx, run)
	})
	return true
}

// logOnce logs an error, unless it is the same as the last on this subject.
func (s *Scheduler) logOnce(subject string, err error) {
	if err == nil {
		s.logged.Delete(subject)
	} else if last, _ := s.logged.Swap(subject, err.Error()); last != err.Error() {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			s.Log(line)
		}
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
