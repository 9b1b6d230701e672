package rollout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statefile"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/text/suggest"
)

// errNone means that no rollout has been started on this hub.
var errNone = errors.New("there is no rollout; start one with envagent fleet rollout start FILE")

// Director keeps a hub's latest rollout. The server's moves it on, and each command has its own.
type Director struct {
	Revisions *revision.Store
	Fleet     Fleet
	Now       func() time.Time
	// Awake is since when the server has been listening, and zero in a command.
	Awake time.Time
}

func (d *Director) file() state.File[Rollout] {
	return state.File[Rollout]{Dirs: d.Revisions.Dirs, Name: "rollout.json", Version: 1, MaxBytes: 64 << 20}
}

func (d *Director) read() (*Rollout, error) {
	r, err := d.file().Read()
	if err == nil && (r.At < 0 || r.At >= len(r.Steps) || len(r.Events) == 0 || r.State.words() == "") {
		err = fmt.Errorf("%s is %w", d.file().Path(), statefile.ErrDamaged)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errNone
	case errors.Is(err, statefile.ErrDamaged):
		return nil, fmt.Errorf("%w, and hosts keep the revisions that they have; start the rollout again, or run envagent fleet rollback", err)
	case err != nil:
		return nil, err
	}
	return &r, nil
}

// lock is not that of the agent's folder, which the revisions take while this is held.
func (d *Director) lock() (unlock func(), err error) {
	file, err := state.LockFile(d.Revisions.Dirs, "rollout.lock", filelock.Wait)
	if err != nil {
		return nil, err
	}
	return func() { _ = file.Close() }, nil
}

// Advance moves the rollout on as far as the reports allow, and returns it.
func (d *Director) Advance(ctx context.Context) (*Rollout, error) {
	return d.change(ctx, func(*Rollout, moment) error { return nil })
}

// change applies a command to the rollout, and then advances it.
func (d *Director) change(ctx context.Context, command func(*Rollout, moment) error) (*Rollout, error) {
	if _, err := os.Lstat(d.file().Path()); errors.Is(err, fs.ErrNotExist) {
		return nil, errNone
	}
	unlock, err := d.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	r, err := d.read()
	if err != nil {
		return nil, err
	}
	return r, d.drive(ctx, r, command)
}

// drive needs the lock. Each decision is stored before it is carried out.
func (d *Director) drive(ctx context.Context, r *Rollout, command func(*Rollout, moment) error) error {
	stored, _ := json.Marshal(r)
	save := func() error {
		now, _ := json.Marshal(r)
		if bytes.Equal(now, stored) {
			return nil
		}
		stored = now
		return d.file().Write(*r)
	}
	m, err := d.look()
	if err != nil {
		return err
	}
	// A selection that cannot be applied must not keep a command from sending the rollout back.
	_ = d.reconcile(ctx, r, m)
	refused := command(r, m)
	if refused == nil && r.Unapplied == nil {
		r.advance(m)
	}
	if err := save(); err != nil {
		return err
	}
	return errors.Join(refused, d.reconcile(ctx, r, m), save())
}

func (d *Director) look() (moment, error) {
	settings, err := d.Revisions.Settings()
	if err != nil {
		return moment{}, err
	}
	m := moment{now: settings.OnHub(d.Now()), awake: d.Awake, windows: settings.Windows, fleet: d.Fleet}
	if m.awake.IsZero() {
		m.awake = m.now
	}
	m.hosts, m.silentAfter, err = d.Fleet.Hosts()
	return m, err
}

// reconcile has the hub serve what the rollout wants, unless someone has chosen otherwise by hand.
func (d *Director) reconcile(ctx context.Context, r *Rollout, m moment) error {
	if !r.Active() && r.Unapplied == nil {
		return nil
	}
	served, err := d.Revisions.Selection()
	switch {
	case err != nil:
		return err
	case served.Same(r.Want):
	case r.Unapplied == nil || served.Sequence != r.Want.Sequence:
		r.become(Aborted, "the revisions were changed by hand; see envagent fleet log", m.now)
	default:
		why := *r.Unapplied
		why.Force = why.Back || r.Force
		if !why.Force && !m.windows.Open(m.now) {
			r.Delay = "a maintenance window"
			return nil
		}
		if served, err = d.Revisions.Set(ctx, r.Want, why, m.now); err != nil {
			return err
		}
		r.Since, r.Delay = m.now, ""
	}
	r.Want, r.Unapplied = served, nil
	return nil
}

// Abort sends an active rollout back to where it started.
func (d *Director) Abort(ctx context.Context, by string) (*Rollout, error) {
	return d.change(ctx, func(r *Rollout, m moment) error {
		if !r.Active() {
			return r.over()
		}
		r.abort(by, m.now)
		return nil
	})
}

// Resume lets a halted rollout go on. From now on it does not wait for the hosts in without.
func (d *Director) Resume(ctx context.Context, by string, without []string) (*Rollout, error) {
	return d.change(ctx, func(r *Rollout, m moment) error {
		if !r.Active() {
			return r.over()
		}
		known := slices.Concat(names(m.hosts), r.touched())
		for _, name := range without {
			if !slices.Contains(known, name) {
				return RequestError{fmt.Errorf("no host is named %q%s", name, suggest.Perhaps(name, known))}
			}
		}
		if r.Given && len(except(r.Watched, without)) == 0 {
			return RequestError{fmt.Errorf("%s would have no host left to vouch for it; abort the rollout, or overrule it with envagent fleet switch", r.stepName())}
		}
		r.resume(by, without, m.hosts, m.now)
		return nil
	})
}

func (r *Rollout) over() error {
	return fmt.Errorf("rollout %s is over (%s); start another, or choose a revision with envagent fleet switch or rollback", r.Name, r.State.words())
}

const stateMetric = "homeostat_fleet_rollout"

// Run advances the hub's rollouts until ctx ends, and logs their events. While there is none under
// way, a look costs one stat.
func (d *Director) Run(ctx context.Context, every time.Duration, log func(message string)) {
	var (
		idle    fs.FileInfo
		told    = d.Awake
		trouble string
	)
	for {
		began := time.Now()
		if info, err := os.Lstat(d.file().Path()); err == nil && !sameVersion(info, idle) {
			r, err := d.Advance(ctx)
			if idle = nil; err == nil && !r.Active() && r.Unapplied == nil {
				idle = info
			}
			if err == nil {
				trouble = ""
			} else if err.Error() != trouble && ctx.Err() == nil && !errors.Is(err, errNone) {
				trouble = err.Error()
				log("rollout: " + trouble)
			}
			if r != nil && err == nil {
				told = r.tell(told, log)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(every, min(10*time.Since(began), 20*every))): // A step with thousands of hosts takes a tenth of a core.
		}
	}
}

// Metrics says for Prometheus how the latest rollout stands. It is empty if there is none that can be read.
func (d *Director) Metrics() string {
	r, err := d.read()
	if err != nil {
		return ""
	}
	var t writer
	t.Linef("# HELP %s 1 for the state of the latest rollout.", stateMetric)
	t.Linef("# TYPE %s gauge", stateMetric)
	for _, state := range []State{Running, Halted, Done, RolledBack, Aborted} {
		value := 0
		if state == r.State {
			value = 1
		}
		t.Linef("%s{state=%q} %d", stateMetric, state, value)
	}
	return t.String()
}

// tell logs the events after told, and returns the time of the last.
func (r *Rollout) tell(told time.Time, log func(string)) time.Time {
	last := told
	for _, e := range r.Events {
		if e.Time.After(told) {
			log(plaintext.Safe("rollout " + r.Name + ": " + e.Text))
			last = e.Time
		}
	}
	return last
}

func sameVersion(a, b fs.FileInfo) bool {
	return b != nil && os.SameFile(a, b) && a.ModTime().Equal(b.ModTime())
}
