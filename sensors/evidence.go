package sensors

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/sensors/internal/culprits"
	"homeostat/sensors/internal/sensing"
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
	root   string
	normal *culprits.Baseline
	looks  sensing.Call[findings]
	notes  sensing.Call[*culprits.Baseline]
}

// NewInspector looks at the /proc under root; empty means "/".
func NewInspector(root string) *Inspector {
	return &Inspector{root: cmp.Or(root, "/")}
}

// NoteNormal remembers which commands run now, for later looks to say what is new.
func (in *Inspector) NoteNormal(ctx context.Context, now time.Time) {
	normal, err := limited(ctx, &in.notes, func(ctx context.Context) (*culprits.Baseline, error) {
		return culprits.TakeBaseline(ctx, filepath.Join(in.root, "proc"), now)
	})
	if err == nil {
		in.normal = normal
	}
}

// Look watches processes for 0.4 s, or 1.1 s for a filesystem or a disk, and ranks them for each observable that they
// can explain. busy is how much of that time it worked.
func (in *Inspector) Look(ctx context.Context, now time.Time, observables []series.Observable) (found map[string]*evidence.Processes, busy time.Duration, err error) {
	wanted := make([]culprits.Focus, len(observables))
	for i, o := range observables {
		wanted[i] = focusOf(o)
	}
	start := time.Now()
	// Ranking asks a filesystem for its files, so it is within the limit too.
	normal := in.normal
	r, err := limited(ctx, &in.looks, func(ctx context.Context) (findings, error) {
		look, err := culprits.Take(ctx, in.root, wanted)
		if err != nil {
			return findings{}, err
		}
		found, ranked := map[string]*evidence.Processes{}, map[culprits.Focus]*evidence.Processes{}
		for i, focus := range wanted {
			if focus.By == "" {
				continue
			}
			if ranked[focus] == nil {
				ranked[focus] = look.Rank(focus, normal, now)
			}
			found[observables[i].Name] = ranked[focus]
		}
		return findings{found, look.Busy}, nil
	})
	if err != nil {
		return nil, time.Since(start), err
	}
	return r.found, r.busy, nil
}

// findings are those of one look, by observable.
type findings struct {
	found map[string]*evidence.Processes
	busy  time.Duration
}

// limited runs read within the time limit, unless an earlier run is still stuck.
func limited[T any](ctx context.Context, call *sensing.Call[T], read func(context.Context) (T, error)) (none T, _ error) {
	if call.Busy() {
		return none, errLookStuck
	}
	call.Discard()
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
	series.DiskSpace:      {By: evidence.Growth},
	series.Inodes:         {By: evidence.Created},
	series.Tasks:          {By: evidence.Threads},
	series.Descriptors:    {By: evidence.Descriptors},
	series.Processes:      {By: evidence.Count},
	series.RootProcesses:  {By: evidence.Count, Only: culprits.OfRoot},
	series.OtherProcesses: {By: evidence.Count, Only: culprits.OfOthers},
	series.Zombies:        {By: evidence.Count, Only: culprits.Zombies},
}

// focusOf keeps the blame for a filesystem or a disk to those that use it.
func focusOf(o series.Observable) culprits.Focus {
	focus := focuses[o.Resource]
	if o.Subject.Kind == series.Mount || o.Subject.Kind == series.Disk {
		focus.On = o.Subject
	} else if focus.By == evidence.Growth || focus.By == evidence.Created {
		return culprits.Focus{} // Its filesystem is not known.
	}
	return focus
}

// RankedBy returns what processes are ranked by to explain an observable, or nothing if they cannot.
func RankedBy(o series.Observable) evidence.Measure { return focuses[o.Resource].By }
