// Package verify tries a policy on throwaway views of the host, to see whether it converges, whether its
// rules are idempotent, and whether their order matters.
package verify

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"time"

	"homeostat/agent/internal/analysis/verify/view"
	"homeostat/agent/internal/apply"
	"homeostat/agent/internal/engine"
	"homeostat/agent/internal/engine/order"
	"homeostat/agent/internal/host/command"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/report"
	"homeostat/internal/class/hostclass"
	"homeostat/internal/state/statedir"
)

// Setting is what all the runs of one verification share.
type Setting struct {
	Policy           string
	Dirs             statedir.Dirs
	Defined, Negated []string
	// Started gives the time classes.
	Started time.Time
	// Seed decides strategies, random numbers and orders.
	Seed     uint64
	Commands bool
}

// job is one run in a view. The zero values mean the whole policy, in its own order.
type job struct {
	Setting
	// Only names the rules to run, in order, if Chosen.
	Only   []rule.Place
	Chosen bool
	// Replay is true if Only is an order that was taken before, so that no rule need wait for a class.
	Replay bool
	// Shuffle, unless 0, is the seed of a random order.
	Shuffle uint64
	Twice   bool
}

// outcome is what a job did.
type outcome struct {
	Attempts []*engine.Attempt
	// Rules have no steps.
	Rules    []report.Rule
	Warnings []string
}

// Observer describes the host to a policy.
type Observer func(s Setting, warn func(message string)) engine.World

// InsideCommand is the first argument of a program that is to call Serve.
const InsideCommand = view.Command

// Serve plays a role inside a view.
func Serve(ctx context.Context, role string, observe Observer) error {
	return view.Serve(role, func(input []byte, layout view.Layout, state func() (view.State, error)) ([]byte, error) {
		var j job
		if err := decode(input, &j); err != nil {
			return nil, err
		}
		var unseen error
		look := func() view.State {
			s, err := state()
			unseen = errors.Join(unseen, err)
			return s
		}
		out, err := j.run(ctx, observe, &engine.Sandbox{
			Commands: j.Commands, Twice: j.Twice, IsCopied: layout.IsCopied,
			Watch: func() func() []string {
				before := look()
				return func() []string { return before.Differences(look()) }
			},
		})
		if err = errors.Join(err, unseen); err != nil {
			return nil, err
		}
		return encode(out)
	})
}

func (j job) run(ctx context.Context, observe Observer, sandbox *engine.Sandbox) (outcome, error) {
	var out outcome
	_ = os.Unsetenv("HOMEOSTAT_SYSLOG_SOCKET") // The view has a log of its own.
	warn := func(message string) { out.Warnings = append(out.Warnings, message) }
	e := &engine.Engine{
		Options: engine.Options{IgnoreLocks: true, NoSplay: true, Host: hostclass.Local().Name, Seed: j.Seed},
		Applier: &apply.Applier{Runner: new(command.Runner), Dirs: j.Dirs, Now: time.Now, Started: time.Now()},
		Observe: func() engine.World { return observe(j.Setting, warn) },
		Printer: report.Printer{Out: io.Discard},
		Report:  new(report.Run),
		Warn:    warn,
		Sandbox: sandbox,
	}
	defer e.Close()
	if j.Replay {
		e.Order = order.Written
	}
	if j.Chosen {
		e.Only = append([]rule.Place{}, j.Only...)
	} else if j.Shuffle != 0 {
		e.Order, e.Seed = order.Random, j.Shuffle
	}
	src, problems, err := policy.Load(j.Policy, policy.LoadOptions{})
	if err != nil {
		return out, err
	}
	if len(problems) == 0 {
		problems = e.Run(ctx, src)
	}
	for _, p := range problems {
		if !p.Warning {
			return out, errors.New(p.Place.String() + ": " + p.Problem + "; " + p.Remedy)
		}
	}
	out.Attempts, out.Rules = sandbox.Attempts, e.Report.Rules
	for i := range out.Rules {
		out.Rules[i].Steps = nil
	}
	return out, nil
}

// encode uses gob, since JSON would mangle a path that is not UTF-8.
func encode(value any) ([]byte, error) {
	var buffer bytes.Buffer
	err := gob.NewEncoder(&buffer).Encode(value)
	return buffer.Bytes(), err
}

func decode(data []byte, into any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(into) }
