package sensors

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/internal/evidence"
	"homeostat/sensors/internal/culprits"
	"homeostat/sensors/internal/disk"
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

// Explains reports whether processes can be behind a change in the observable.
func (*Inspector) Explains(observable string) bool {
	_, ok := focusOf(observable)
	return ok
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
func (in *Inspector) Look(ctx context.Context, now time.Time, observables []string) (found map[string]*evidence.Processes, busy time.Duration, err error) {
	withDisk := slices.ContainsFunc(observables, func(name string) bool {
		focus, _ := focusOf(name)
		return focus.By == evidence.Disk
	})
	start := time.Now()
	look, err := limited(ctx, &in.looks, func(ctx context.Context) (*culprits.Look, error) { return culprits.Take(ctx, in.proc, withDisk) })
	if err != nil {
		return nil, time.Since(start), err
	}
	found, ranked := map[string]*evidence.Processes{}, map[culprits.Focus]*evidence.Processes{}
	for _, name := range observables {
		if focus, ok := focusOf(name); ok {
			if ranked[focus] == nil {
				ranked[focus] = look.Rank(focus, in.normal, now)
			}
			found[name] = ranked[focus]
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

func focusOf(observable string) (culprits.Focus, bool) {
	switch observable {
	case "users":
		return culprits.Focus{By: evidence.Count}, true
	case "rootprocs":
		return culprits.Focus{By: evidence.Count, Only: culprits.OfRoot}, true
	case "otherprocs":
		return culprits.Focus{By: evidence.Count, Only: culprits.OfOthers}, true
	case "zombies":
		return culprits.Focus{By: evidence.Count, Only: culprits.Zombies}, true
	case "cpu", "loadavg", "pressure_cpu", "temp0", "temp1", "temp2", "temp3":
		return culprits.Focus{By: evidence.CPU}, true
	case "mem_used", "mem_free", "mem_freeswap", "swap_used", "pressure_memory":
		return culprits.Focus{By: evidence.Memory}, true
	case "iowait", "pressure_io", "io_reads", "io_writes", "io_readdata", "io_writtendata", "mem_cached":
		return culprits.Focus{By: evidence.Disk}, true
	}
	kind, _, _ := strings.Cut(observable, "_")
	if kind == disk.SpaceName || kind == disk.InodesName {
		return culprits.Focus{By: evidence.Disk}, true
	}
	return culprits.Focus{}, false
}
