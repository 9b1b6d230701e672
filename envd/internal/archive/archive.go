// Package archive keeps a pipeline in step with a state folder. It stores each round, saves the models, and
// rebuilds them from history whenever they no longer follow from it.
//
// Step and Advance belong to the sampling loop. All else may be called from any goroutine: it takes the archive's
// lock for moments, and does slow work outside it.
package archive

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/alert/silence"
	"homeostat/envd/internal/diagnostics"
	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/envd/internal/store"
	"homeostat/envd/internal/timeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/exchange/repairs"
	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
	"homeostat/sensors"
)

// ErrClosed is returned to a client that outlives the daemon.
var ErrClosed = errors.New("the daemon has stopped; run the command again")

// Archive is an open state folder.
type Archive struct {
	// Patience is how long a sample may wait for a rebuild that has just begun.
	Patience time.Duration
	// CheckpointEvery is the least time between checkpoints, and that between syncs of history. It is in sampling time,
	// which no step of the clock can change.
	CheckpointEvery time.Duration

	board *diagnostics.Board
	// changed is signalled when Advance has something to do.
	changed    chan struct{}
	rebuilding sync.WaitGroup

	mutex    sync.Mutex
	closed   bool
	config   *config.Config
	folder   *store.Folder
	history  *store.History
	journal  *store.Journal
	timeline *timeline.Writer
	// names are the sensors' names for instances, and savedNames those on disk.
	names, savedNames map[string]string

	pipeline *pipeline.Pipeline
	// round is the latest, or nil. through is the time of the newest that the models have seen.
	round   *pipeline.Round
	through time.Time
	// pending is learning from history that is yet to start, and rebuild such learning under way.
	pending *replayRange
	rebuild *rebuild

	sinceCheckpoint, sinceSync time.Duration
}

// Prepare makes the folders. If root is about to use another user's state, the process becomes that
// user, who could otherwise not write the files afterwards.
func Prepare(dirs statedir.Dirs, logf func(string, ...any)) error {
	_, err := os.Lstat(dirs.Run)
	runIsNew := errors.Is(err, fs.ErrNotExist)
	if err := dirs.MakeForDaemon(); err != nil {
		return fmt.Errorf("%w; choose another folder with --state-dir", err)
	}
	info, err := os.Stat(dirs.Daemon)
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || os.Geteuid() != 0 || stat.Uid == 0 {
		return nil
	}
	uid, gid := int(stat.Uid), int(stat.Gid)
	if runIsNew {
		if err := os.Lchown(dirs.Run, uid, gid); err != nil {
			return err
		}
	}
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(gid), syscall.Setuid(uid)); err != nil {
		return fmt.Errorf("cannot become user %d, who owns %s: %w", uid, dirs.Daemon, err)
	}
	logf("running as user %d, who owns %s", uid, dirs.Daemon)
	return nil
}

// Open locks the daemon's folder, and reads what it holds. Until the first Step, the board is given only lines for the log.
func Open(dir string, settings *config.Config, board *diagnostics.Board) (*Archive, error) {
	folder, err := store.Lock(dir)
	if err != nil {
		return nil, err
	}
	a := &Archive{
		CheckpointEvery: syncEvery, board: board, changed: make(chan struct{}, 1), config: settings, folder: folder,
		pipeline: pipeline.New(settings.Pipeline()), timeline: timeline.NewWriter(dir, folder.CheckRoom, board.Logf),
	}
	a.sinceCheckpoint = a.checkpointPeriod() - syncEvery // The first comes soon, since it also says what each series is.
	if err := a.load(); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return a, nil
}

func (a *Archive) load() (err error) {
	if a.journal, err = a.folder.OpenJournal(); err != nil {
		return err
	}
	if a.savedNames, err = a.folder.LoadNames(); err != nil {
		return err
	}
	a.names = a.savedNames
	a.restoreCheckpoint()
	a.history, err = a.folder.OpenHistory(a.config.Retention, a.pipeline.Names())
	return err
}

// locked runs a job under the lock, unless the archive is closed.
func (a *Archive) locked(job func() error) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.closed {
		return ErrClosed
	}
	return job()
}

// Resume takes over the trouble that an earlier daemon was following. The tracker then belongs to the loop.
func (a *Archive) Resume(last feed.Feed, episodes []evidence.Episode, tracker *incident.Tracker) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.pipeline.Resume(last, episodes, tracker)
}

// Configure puts changed settings in force.
func (a *Archive) Configure(settings *config.Config) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	refold := a.rebuild != nil || slices.ContainsFunc(a.pipeline.Names(), func(name string) bool {
		s := a.pipeline.Series(name)
		return calendarOf(s.Rules.Learning) != calendarOf(settings.RulesFor(s.Observable).Learning)
	})
	a.config, a.history.Retention = settings, settings.Retention
	if a.pipeline.Configure(settings.Pipeline()); refold {
		a.relearn("the settings have changed")
	}
}

// Sample is what the daemon has gathered for one round.
type Sample struct {
	Time time.Time
	sensors.Sample
	// Names are the sensors' names for instances. BootTime is asked only after a break in sampling.
	Names    map[string]string
	BootTime func() (time.Time, bool)
	// Silences are those in force, of which some may pause learning.
	Silences []silence.Scope
	incident.Wishes
	// Repairs and Actions are the agent's latest.
	Repairs []repairs.Repair
	Actions []repairs.Action
}

// Define takes the identities from a sample, and judges nothing.
func (a *Archive) Define(s *Sample) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.define(s)
}

func (a *Archive) define(s *Sample) {
	s.Readings = slices.DeleteFunc(s.Readings, func(r series.Reading) bool { return feed.ValidName(r.Name) != nil })
	a.names = s.Names
	for i := range s.Readings {
		if o := &s.Readings[i].Observable; a.round == nil || a.pending != nil {
			a.pipeline.Define(o, 0)
		}
	}
}

// Step judges, learns and stores a sample. Of the round's series, only the loop may use the models, and only through the feed.
func (a *Archive) Step(s *Sample) (*pipeline.Round, feed.Feed) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.followClock(s)
	a.define(s)
	a.advance(s.Time)
	a.pauseLearning(s.Time, s.Silences)

	notes := timeline.Notes{Processes: s.Processes, Repairs: s.Repairs}
	if a.round == nil {
		if boot, ok := s.BootTime(); ok {
			notes.Boot = boot
		}
	}
	oldest, newest := a.history.Bounds()
	// Only what goes into history is learned, so that history can always reproduce the models.
	learning := a.rebuild == nil && s.Time.After(newest)
	a.round = a.pipeline.Step(&pipeline.Input{
		Time: s.Time, Interval: a.config.Interval, Readings: s.Readings, Health: s.Health,
		Periods: a.journal.Periods(), JudgeOnly: !learning, Actions: s.Actions, Wishes: s.Wishes,
	})
	if learning {
		a.through = s.Time
	}
	a.board.RemarkIf(a.round.Settling, "reboot", "the ten minutes after it are not learned, and nothing in them is anomalous")
	a.board.RemarkIf(a.round.Refused, "observables", fmt.Sprintf("the limit of %d is reached, so new ones are left out; switch some off in envd.toml", config.MaxSeries))
	a.board.Remark("overrides", a.config.Unmatched(a.pipeline.Names))
	if s.Time.After(newest) { // It goes first, so that a reader who finds the sample in history finds its verdicts.
		a.timeline.Add(a.round, notes)
		a.flushTimeline(oldest)
	}
	a.store(a.round)
	return a.round, a.round.Feed()
}

// flushTimeline leaves it to history to report a full disk.
func (a *Archive) flushTimeline(oldest time.Time) {
	err := errors.Join(a.timeline.Prune(oldest), a.timeline.Flush())
	if err != nil && a.folder.CheckRoom() != nil {
		err = nil
	}
	a.board.Fault("timeline", "verdicts and processes are not being stored for looking back; storing resumes by itself", err)
}

func (a *Archive) store(round *pipeline.Round) {
	if !maps.Equal(a.names, a.savedNames) {
		err := a.folder.SaveNames(a.names)
		if a.board.Fault("names", "not saved", err); err == nil {
			a.savedNames = a.names
		}
	}
	a.board.Fault("journal", "not saved", a.journal.Save())
	points := make([]store.Point, 0, len(round.Series))
	for _, s := range round.Series {
		if s.Known && s.Lifetime == 0 && s.Model.Samples() == 1 {
			a.sinceCheckpoint = max(a.sinceCheckpoint, a.checkpointPeriod()-max(newSeriesWithin, a.CheckpointEvery))
		}
		if s.Known {
			points = append(points, store.Point{Name: s.Name, Value: s.Value})
		}
	}
	err := a.history.Append(round.Time, points)
	if errors.Is(err, store.ErrNotLater) {
		_, newest := a.history.Bounds()
		a.board.Remark("clock", "it is behind the newest stored sample; samples are judged, but not stored or learned until "+newest.Format(time.DateTime))
	} else {
		a.board.Remark("clock", "")
		a.board.Fault("history", "not being stored; judging goes on, and storing resumes by itself", err)
	}
	dir, count := a.folder.Damaged()
	a.board.RemarkIf(count > 0, "state", "damaged files were set aside in "+dir+", and what was readable was kept; delete them to clear this")
}

// Held reports whether the folder is still the one that was locked.
func (a *Archive) Held() bool { return a.folder.Held() }

// Displaced reports whether the open files are no longer those in the folder.
func (a *Archive) Displaced() bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return !a.folder.Held() || !a.history.Intact()
}

// CheckRoom fails on a disk that is nearly full.
func (a *Archive) CheckRoom() error { return a.locked(a.folder.CheckRoom) }

// WithReserve calls write, and gives up reserved space for as long as it fails for lack of any.
func (a *Archive) WithReserve(write func() error) error {
	return a.locked(func() error { return a.folder.WithReserve(write) })
}

// Close stores what waits, and releases the folder. It saves no checkpoint.
func (a *Archive) Close() error {
	err := a.locked(func() error {
		a.cancelRebuild()
		a.closed = true
		return nil
	})
	if err != nil {
		return err
	}
	a.rebuilding.Wait()
	a.flushTimeline(time.Time{})
	a.board.Fault("history", "the newest samples were not stored", a.history.Close())
	return a.folder.Close()
}
