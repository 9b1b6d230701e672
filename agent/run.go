// Package agent decides and acts on classes. It learns about the host's state only from envd's feed.
package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"homeostat/agent/internal/apply"
	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/engine/response"
	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/report"
	"homeostat/agent/internal/state"
	"homeostat/internal/class/hostclass"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/units"
)

// RunOptions say what to run, and how.
type RunOptions struct {
	// Policy is a file, or a folder that holds cfagent.conf. Empty means the default folder.
	Policy string
	// Update runs the update.conf beside a Policy that is a file. In a folder it always runs.
	Update bool
	// Snapshot is the path of a saved copy to run in place of the Policy.
	Snapshot string
	Dirs     statedir.Dirs
	// Defined classes are set from the start, and Negated ones can never be set.
	Defined, Negated                           []string
	Dry, Verbose, Inform, IgnoreLocks, NoSplay bool
	// Record adds a Dry run to the history. Any other is always added, even if a pause or its policy makes it dry.
	Record bool
	// Order is written, random or critical, and Delay the longest wait before a rule. Unless empty or
	// nil, they override the policy's.
	Order string
	Delay *time.Duration
	// Seed, unless nil, repeats the random choices of the run that reported it.
	Seed *uint64
	// Out gets the run as text, while it happens.
	Out io.Writer
	// Warn is told of trouble that does not stop the run, and Progress of long waits.
	Warn, Progress func(message string)
}

// RunReport is what a run did.
type RunReport struct {
	report.Run
	// Errors are the mistakes for which a policy was refused, and Doubts those that are only likely.
	Errors         []Mistake `json:"errors"`
	PolicyWarnings []Mistake `json:"policy_warnings,omitempty"`
	// Refused is true if the main policy was not run, because of Errors.
	Refused bool `json:"refused"`
}

// OK reports whether no rule failed and no policy was refused.
func (r *RunReport) OK() bool { return r.Counts.Failed == 0 && len(r.Errors) == 0 }

// Run brings the host to the state that a policy describes. The error is for a main policy that
// cannot be read or trusted; the report then tells what update.conf did.
func Run(ctx context.Context, o RunOptions) (_ *RunReport, err error) {
	path, whole := policy.Find(o.Policy)
	r := &runner{RunOptions: o, report: &RunReport{Errors: []Mistake{}}}
	r.report.Run = report.Run{Policy: path, Started: time.Now(), Rules: []report.Rule{}}
	defer func() { r.report.Seconds = time.Since(r.report.Started).Round(time.Millisecond).Seconds() }()
	r.recorder = r.newRecorder()
	defer r.tellHubs(ctx)
	defer func() { r.record(ctx, err) }()
	if err := r.chooseSeed(); err != nil {
		return r.report, err
	}
	if err := r.obeyPause(); err != nil {
		return r.report, err
	}
	r.start(path)
	r.engine.ShowPrivate = o.Dry // A run that a pause or the policy makes dry may well be mailed.
	defer r.engine.Close()
	r.engine.Dry = o.Dry // A pause must not make a countermeasure last.
	r.engine.TakeBack(ctx, func(c *response.Response) bool { return c.Due(time.Now()) }, true)
	r.engine.Dry = r.Dry
	if (whole || o.Update) && o.Snapshot == "" {
		r.update(ctx, filepath.Join(filepath.Dir(path), policy.UpdateName))
	}
	var load policy.LoadOptions
	if o.Snapshot != "" {
		snapshot, err := state.ReadSnapshot(o.Snapshot)
		if err != nil {
			return r.report, err
		}
		path, load.Snapshot = snapshot.Policy, snapshot.Files
		r.recallUpdate(ctx, path)
	}
	ran, err := r.run(ctx, path, load)
	r.report.Refused = !ran
	if r.engine.Dry && errors.Is(err, fs.ErrNotExist) && r.report.Counts.Repaired > 0 {
		err = fmt.Errorf("%w; update.conf may fetch it, but a dry run installs nothing", err)
	}
	return r.report, err
}

type runner struct {
	RunOptions
	engine   *engine.Engine
	report   *RunReport
	recorder *runlog.Recorder
	// feed is as it was last read.
	feed engine.FeedView
}

func (r *runner) obeyPause() error {
	p, paused, err := state.CurrentPause(r.Dirs, r.report.Started)
	if paused {
		r.Dry, r.report.Paused, r.report.PauseReason = true, true, p.Reason
		r.warn(p.String())
	}
	r.report.Dry = r.Dry
	return err
}

// obeyLatePause is for a pause that began while the run waited for its splay, or ran update.conf.
func (r *runner) obeyLatePause() {
	if p, paused, _ := state.CurrentPause(r.Dirs, time.Now()); paused { // The start of the run has told of any error.
		r.engine.Dry, r.report.Dry = true, true
		r.report.Paused, r.report.PauseReason = true, p.Reason
		r.warn(p.String())
	}
}

func (r *runner) start(path string) {
	around := engine.Surroundings{Dirs: r.Dirs, Policy: path, Defined: r.Defined, Negated: r.Negated, Started: r.report.Started, Warn: r.warn}
	around.Seed = r.report.Seed
	r.engine = &engine.Engine{
		Options: engine.Options{Dry: r.Dry, Inform: r.Inform, IgnoreLocks: r.IgnoreLocks, NoSplay: r.NoSplay, Host: hostclass.Local().Name},
		Applier: &apply.Applier{Runner: new(command.Runner), Dirs: r.Dirs, Now: time.Now, Started: r.report.Started},
		Observe: func() engine.World {
			r.obeyLatePause()
			world := around.Observe(time.Now())
			r.feed = world.Feed
			return world
		},
		Printer:  report.Printer{Out: r.Out, Verbose: r.Verbose},
		Report:   &r.report.Run,
		Warn:     r.warn,
		Applying: r.recorder.Begin,
		Waiting: func(delay time.Duration) {
			r.Progress(fmt.Sprintf("waiting %s for SplayTime; -q skips this", units.FormatDuration(delay.Round(time.Second))))
		},
	}
	r.engine.Order, r.engine.Seed, r.engine.Delay = order.Kind(r.Order), r.report.Seed, r.Delay
}

// update runs update.conf, if there is one. Whatever goes wrong in it, the main policy still runs.
func (r *runner) update(ctx context.Context, path string) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return
	}
	defer r.guardInputs()()
	if _, err := r.run(ctx, path, policy.LoadOptions{}); err != nil {
		r.report.Errors = append(r.report.Errors, Mistake{File: path, Problem: err.Error()})
	}
}

// recallUpdate is for a saved copy of a policy. The run that refused the original has carried out update.conf,
// and told of its mistakes.
func (r *runner) recallUpdate(ctx context.Context, main string) {
	if filepath.Base(main) != policy.MainName {
		return
	}
	src, problems, err := policy.Load(filepath.Join(filepath.Dir(main), policy.UpdateName), policy.LoadOptions{})
	if err == nil && len(problems) == 0 {
		r.engine.TakeMethodPeers(ctx, src)
	}
}

// run reports whether the policy was carried out.
func (r *runner) run(ctx context.Context, path string, load policy.LoadOptions) (bool, error) {
	src, problems, err := policy.Load(path, load)
	if r.recorder.Use(src); err != nil {
		return false, err
	}
	if len(problems) == 0 {
		problems = r.engine.Run(ctx, src)
		if !r.feed.Fresh && len(src.FeedClasses()) > 0 {
			r.warn(r.feed.Warning)
		}
	}
	isWarning := func(p rule.Problem) bool { return p.Warning }
	isError := func(p rule.Problem) bool { return !p.Warning }
	r.report.Errors = append(r.report.Errors, src.Mistakes(slices.DeleteFunc(slices.Clone(problems), isWarning))...)
	r.report.PolicyWarnings = append(r.report.PolicyWarnings, src.Mistakes(slices.DeleteFunc(slices.Clone(problems), isError))...)
	return !policy.HasErrors(problems), nil
}

func (r *runner) warn(message string) {
	if !slices.Contains(r.report.Warnings, message) {
		r.report.Warnings = append(r.report.Warnings, message)
		r.Warn(message)
	}
}

// chooseSeed checks the options about order, and settles the run's seed.
func (r *runner) chooseSeed() error {
	if r.Order != "" && !slices.Contains(order.Kinds(), r.Order) {
		return fmt.Errorf("the order cannot be %q; use one of %s", r.Order, strings.Join(order.Kinds(), ", "))
	}
	if r.Delay != nil && *r.Delay > engine.MaxDelay {
		return fmt.Errorf("the delay before a rule can be %s at most; for longer, give the rule every= and jitter=",
			units.FormatDuration(engine.MaxDelay))
	}
	if r.report.Seed = order.NewSeed(); r.Seed != nil {
		r.report.Seed = *r.Seed
	}
	return nil
}

// guardInputs has what update.conf fetches into the policy's folder checked first, until done is called.
func (r *runner) guardInputs() (done func()) {
	main, err := filepath.Abs(r.report.Policy)
	if err != nil { // Then update.conf cannot be read either.
		return func() {}
	}
	folder := filepath.Dir(main)
	update := filepath.Join(folder, policy.UpdateName)
	r.engine.Inputs = &rule.Inputs{Folder: folder, Keep: unpurged(folder), Check: func(at string) error {
		staged := policy.Staged{Folder: folder, At: at}
		if err := r.checkFetched(main, staged); err != nil {
			return err
		}
		return r.checkFetched(update, staged)
	}}
	workingFolder, _ := os.Getwd()
	return func() {
		r.engine.Inputs = nil
		if _, err := os.Getwd(); err != nil && workingFolder != "" { // The run began in the folder that was replaced.
			_ = os.Chdir(workingFolder)
		}
	}
}

// unpurged names the files without which a host would be cut off: the one that fetches the rest, and its own
// server's. A server's file that came with a revision goes with it, or a rollback would leave what it admitted.
func unpurged(folder string) []string {
	if installed, _ := revision.ReadStamp(folder); installed.Covers(policy.ServerName) {
		return []string{policy.UpdateName}
	}
	return []string{policy.UpdateName, policy.ServerName}
}

// checkFetched tells the first mistake for which a run on this host would refuse a file.
func (r *runner) checkFetched(path string, staged policy.Staged) error {
	src, problems, err := policy.Load(path, policy.LoadOptions{Staged: staged})
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) { // A later rule may bring the first one.
			return nil
		}
		return fmt.Errorf("the new one has no %s", filepath.Base(path))
	} else if err != nil {
		return err
	}
	if len(problems) == 0 {
		now := time.Now()
		world := engine.Surroundings{Dirs: r.Dirs, Policy: path, Defined: r.Defined, Negated: r.Negated, Started: now, Warn: r.warn}.Observe(now)
		problems = engine.Check(src, world.Env)
	}
	problems = slices.DeleteFunc(slices.Clone(problems), func(p rule.Problem) bool { return p.Warning })
	if len(problems) == 0 {
		return nil
	}
	first, more := problems[0], ""
	if len(problems) > 1 {
		more = fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	return fmt.Errorf("the new one has a mistake at %s: %s; %s%s", first.Place, first.Problem, first.Remedy, more)
}

// A hub that is away delays the end of a run by hubTimeout, and a long queue by reportingTime.
const (
	hubTimeout    = 10 * time.Second
	reportingTime = time.Minute
)

// tellHubs sends each hub that the host has joined the records that it lacks. Trouble never fails the run.
func (r *runner) tellHubs(ctx context.Context) {
	if r.recorder.Off || ctx.Err() != nil {
		return
	}
	hubs, err := identity.Open(r.Dirs).Hubs()
	if err != nil {
		r.warn("this run is not reported: " + err.Error())
	}
	if len(hubs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, reportingTime)
	defer cancel()
	state, errs := r.state(time.Now()), make([]error, len(hubs))
	var senders sync.WaitGroup
	for i, hub := range hubs {
		senders.Go(func() {
			client, err := peer.Dial(r.Dirs, string(hub.Fingerprint))
			if errs[i] = err; err == nil {
				client.IdleTimeout = hubTimeout
				errs[i] = reports.Send(ctx, client, r.recorder.Log, state)
				_ = client.Close() // It can only fail to note that the hub was seen.
			}
		})
	}
	senders.Wait()
	for i, err := range errs {
		if errors.Is(err, reports.ErrTrimmed) {
			r.warn(err.Error())
		} else if err != nil {
			r.warn(fmt.Sprintf("the report for %s waits for the next run: %v", hubs[i].Name, err))
		}
	}
}

func (r *runner) state(now time.Time) reports.State {
	classes := hostclass.Local().Classes()
	if r.engine != nil && r.engine.Classes != nil {
		classes = r.engine.Classes
	}
	ofTime := timeclass.At(r.report.Started)
	return reports.State{Time: now.UTC(), Daemon: daemonAccount(r.Dirs, now), Classes: slices.DeleteFunc(slices.Clone(classes), func(class string) bool {
		return slices.ContainsFunc(ofTime, func(name string) bool { return strings.EqualFold(name, class) }) || r.feed.IsSet(class)
	})}
}

// daemonAccount is zero for a host that has never run a daemon. A reboot clears the feed away, but the daemon's
// own copy still tells that there was one.
func daemonAccount(dirs statedir.Dirs, now time.Time) feed.Account {
	if f, err := feed.ReadBest(dirs.Feeds(), now); err == nil {
		return f.Account(now)
	}
	kept, _ := feed.Read(dirs.Daemon)
	return feed.Account{Sampled: kept.Time}
}
