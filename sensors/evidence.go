package sensors

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/sensors/internal/culprits"
	"homeostat/sensors/internal/probe"
)

// lookLimit is how long a look at processes may take. One that is stuck in the kernel is left
// behind lookGrace later.
const (
	lookLimit = 3 * time.Second
	lookGrace = time.Second
)

var errLookStuck = errors.New("reading /proc did not finish within the time limit")

// Inspector takes the costly look at processes that explains an anomaly. It shares nothing with a
// Host, so it delays no sample. It is not safe for concurrent use.
type Inspector struct {
	proc   string
	normal *culprits.Baseline
	looks  probe.Call[*culprits.Look]
	notes  probe.Call[*culprits.Baseline]
}

// NewInspector looks at the /proc under root; empty means "/".
func NewInspector(root string) *Inspector {
	return &Inspector{proc: filepath.Join(cmp.Or(root, "/"), "proc")}
}

// NoteNormal remembers which commands run now, for later looks to say what is new.
func (in *Inspector) NoteNormal(ctx context.Context, now time.Time) {
	normal, err := limited(ctx, &in.notes, func(ctx context.Context) (*culprits.Baseline, error) {
		return culprits.TakeBaseline(ctx, in.proc, now)
	})
	if err == nil {
		in.normal = normal
	}
}

// Look watches processes for under half a second, and ranks them for each observable that they
// can explain. busy is how much of that time it worked.
func (in *Inspector) Look(ctx context.Context, now time.Time, observables []series.Observable) (found map[string]*evidence.Processes, busy time.Duration, err error) {
	withDisk := slices.ContainsFunc(observables, func(o series.Observable) bool { return RankedBy(o) == evidence.Disk })
	start := time.Now()
	look, err := limited(ctx, &in.looks, func(ctx context.Context) (*culprits.Look, error) { return culprits.Take(ctx, in.proc, withDisk) })
	if err != nil {
		return nil, time.Since(start), err
	}
	found, ranked := map[string]*evidence.Processes{}, map[culprits.Focus]*evidence.Processes{}
	for _, o := range observables {
		if focus, ok := focuses[o.Resource]; ok {
			if ranked[focus] == nil {
				ranked[focus] = look.Rank(focus, in.normal, now)
			}
			found[o.Name] = ranked[focus]
		}
	}
	return found, look.Busy, nil
}

// limited runs read within the time limit, unless an earlier run is still stuck.
func limited[T any](ctx context.Context, call *probe.Call[T], read func(context.Context) (T, error)) (none T, _ error) {
	if call.Busy() {
		return none, errLookStuck
	}
	call.Disown()
	call.Begin(lookLimit+lookGrace, lookLimit+lookGrace, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, lookLimit)
		defer cancel()
		return read(ctx)
	})
	if outcome, ok := call.Await(ctx); ok {
		return outcome.Value, outcome.Err
	}
	return none, errLookStuck
}

// focuses say which processes can be behind the use of a resource, and what to rank them by.
var focuses = map[series.Resource]culprits.Focus{
	series.CPU:            {By: evidence.CPU},
	series.Memory:         {By: evidence.Memory},
	series.DiskIO:         {By: evidence.Disk},
	series.DiskSpace:      {By: evidence.Disk},
	series.Tasks:          {By: evidence.Count},
	series.Processes:      {By: evidence.Count},
	series.RootProcesses:  {By: evidence.Count, Only: culprits.OfRoot},
	series.OtherProcesses: {By: evidence.Count, Only: culprits.OfOthers},
	series.Zombies:        {By: evidence.Count, Only: culprits.Zombies},
}

// RankedBy returns what processes are ranked by to explain an observable, or nothing if they cannot.
func RankedBy(o series.Observable) evidence.Measure { return focuses[o.Resource].By }
