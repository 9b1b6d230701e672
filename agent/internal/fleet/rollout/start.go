package rollout

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/state/statefile"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/text/suggest"
)

// RequestError is an error in a rollout's file, or in what a command asks.
type RequestError struct{ error }

func (m RequestError) Unwrap() error { return m.error }

// Plan reads a rollout's file, checks each revision that it names, and tries its steps on the hosts
// as they last reported. No host's revision changes.
func (d *Director) Plan(ctx context.Context, path string, warn func(message string)) (*Rollout, error) {
	steps, err := readFile(path)
	if err != nil {
		return nil, RequestError{err}
	}
	m, err := d.look()
	if err != nil {
		return nil, err
	}
	var errs []error
	for i, step := range steps {
		problems, doubts := step.try(m.hosts)
		for _, problem := range problems {
			errs = append(errs, fmt.Errorf("%s: step %d: %s", path, i+1, plaintext.Safe(problem)))
		}
		for _, doubt := range doubts {
			warn(fmt.Sprintf("%s: step %d: %s", path, i+1, doubt))
		}
	}
	if len(errs) > 0 {
		return nil, RequestError{errors.Join(errs...)}
	}
	if err := d.prepare(ctx, steps, warn); errors.Is(err, revision.ErrUnfit) {
		return nil, RequestError{fmt.Errorf("%s: %w", path, err)}
	} else if err != nil {
		return nil, err
	}
	name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	return &Rollout{Name: plaintext.Safe(name), Steps: steps, State: Planned}, nil
}

// prepare fixes the steps' commits, so that a branch that moves later changes nothing.
func (d *Director) prepare(ctx context.Context, steps []Step, warn func(string)) error {
	commits := map[string]string{}
	resolve := func(name string) (string, error) {
		if commit, done := commits[name]; done {
			return commit, nil
		}
		prepared, err := d.Revisions.Prepare(ctx, name)
		for _, warning := range prepared.Warnings {
			warn(warning)
		}
		commits[name] = prepared.Commit
		return prepared.Commit, err
	}
	for i := range steps {
		step := &steps[i]
		var err error
		if step.Commit, err = resolve(step.Revision); err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
		if step.OnFailure == goBack || step.OnFailure == stay {
			continue
		}
		if step.Fallback, err = resolve(step.OnFailure); err != nil {
			return fmt.Errorf(`step %d: on_failure takes "back", "halt" or a revision: %w`, i+1, err)
		}
		if step.Fallback == step.Commit {
			return fmt.Errorf("step %d: %w %s on failure, as it is the step's own revision", i+1, revision.ErrUnfit, step.OnFailure)
		}
	}
	return nil
}

// try finds misspelt classes and observables before any host has changed.
func (s Step) try(all []Host) (problems, doubts []string) {
	if len(all) == 0 {
		return []string{"no host has reported to this hub yet; join one, and let it run"}, nil
	}
	for _, text := range []string{s.Hosts, s.WaitFor} {
		expr, _ := classexpr.Parse(text) // readFile has checked it.
		doubts = append(doubts, reports.Unreported(all, expr)...)
	}
	hosts := matching(all, s.Hosts)
	judges := matching(hosts, s.WaitFor)
	switch {
	case len(hosts) == 0:
		return append(doubts, fmt.Sprintf("hosts = %q matches no host", s.Hosts)), nil
	case len(judges) == 0:
		return append(doubts, fmt.Sprintf("wait_for = %q matches none of its hosts", s.WaitFor)), nil
	}
	observed := map[string]bool{}
	for _, h := range judges {
		for _, group := range h.State.Daemon.Groups {
			for _, name := range group.Names {
				observed[name] = true
			}
		}
	}
	for _, name := range s.Observables {
		if len(observed) > 0 && !observed[name] {
			problems = append(problems, "none of its hosts observes "+name+suggest.Perhaps(name, slices.Sorted(maps.Keys(observed))))
		}
	}
	if blind := slices.DeleteFunc(judges, func(h Host) bool { return blindness(s, h, h.State.Daemon.Sampled) == "" }); len(blind) > 0 {
		doubts = append(doubts, fmt.Sprintf("as things stand, it will halt at %s (%s)", some(names(blind)), blindness(s, blind[0], blind[0].State.Daemon.Sampled)))
	}
	return problems, doubts
}

// Start begins a planned rollout, in place of one that is over.
func (d *Director) Start(ctx context.Context, r *Rollout, by string, force bool) error {
	unlock, err := d.lock()
	if err != nil {
		return err
	}
	defer unlock()
	last, err := d.read()
	if err == nil {
		err = d.drive(ctx, last, func(*Rollout, moment) error { return nil })
		if last.Active() || last.Unapplied != nil {
			return errors.Join(fmt.Errorf("rollout %s is not over; wait for it, or run envagent fleet rollout abort", last.Name), err)
		}
	} else if !errors.Is(err, errNone) && !errors.Is(err, statefile.ErrDamaged) {
		return err
	}
	if r.Before, err = d.Revisions.Selection(); err != nil {
		return err
	}
	if r.Before.Live == "" {
		return fmt.Errorf("there would be nothing to go back to: %w", revision.ErrNoneLive)
	}
	return d.drive(ctx, r, func(r *Rollout, m moment) error {
		if closed := m.windows.Refusal(m.now); closed != nil && !force {
			return fmt.Errorf("refused %w. --force overrides this, and is logged", closed)
		}
		r.State, r.By, r.Force, r.Want, r.Since = Running, by, force, r.Before, m.now
		r.note(m.now, "started by "+by)
		return nil
	})
}
