package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/fleet/reports"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/filelock"
	"homeostat/internal/state/statedir"
)

// ServeOptions say what a server offers, and where.
type ServeOptions struct {
	// Policy is the server's file. Empty means cfservd.conf in the default folder, which need not exist.
	Policy string
	// Listen is ADDRESS:PORT. If not empty, it overrides BindToInterface and Port.
	Listen string
	Dirs   statedir.Dirs
	// Defined classes are set from the start, and Negated ones can never be set.
	Defined, Negated []string
	// Program is the command that runs envagent with the same state folder.
	Program []string
	// Reload asks for the policy to be read again. If it has mistakes, the last good one stays.
	Reload <-chan os.Signal
	// Log must be safe for concurrent use.
	Log func(message string)
}

// serving is a server under one reading of its policy. A reload stops it, and assembles another.
type serving struct {
	dirs    statedir.Dirs
	key     identity.Key
	store   *identity.Store
	server  *peer.Server
	program []string
	log     func(message string)

	// checking has the parts read their settings, and touch nothing.
	checking bool

	source *policy.Source
	scope  *policy.Scope
	// asked are the settings that mean something, and problems the mistakes found in the policy.
	asked    []string
	problems []rule.Problem

	// revisions is nil unless the server is a hub.
	revisions *revision.Store

	// life ends when the server stops for good, and outlasts a reload.
	life context.Context

	reports *reports.Store

	listener net.Listener
	tasks    []func(context.Context)
	closers  []func()
}

// assemble has each part read its settings and add its routes. A part tells of a mistake in the
// policy with fail, and returns any other error.
func (s *serving) assemble() error {
	for _, part := range []func() error{
		s.limitConnections,
		s.serveBoard,
		s.servePokes,
		s.serveRevisions,
		s.serveReports,
		s.serveRollouts,
		s.serveFiles,
	} {
		if err := part(); err != nil || policy.HasErrors(s.problems) && !s.checking {
			return err
		}
	}
	return nil
}

// background runs a task while the server answers. It must return when its context ends.
func (s *serving) background(task func(context.Context)) { s.tasks = append(s.tasks, task) }

// onStop calls release when no handler or task is left, or if the server fails to start.
func (s *serving) onStop(release func()) { s.closers = append(s.closers, release) }

// Serve answers trusted peers until ctx ends. It makes the host's key if there is none. The error
// matches ErrBadRequest if the options or the policy are at fault.
func Serve(ctx context.Context, o ServeOptions) error {
	src, err := loadServerPolicy(o.Policy, nil)
	if err != nil {
		return err
	}
	lock, err := lockServer(o.Dirs)
	if err != nil {
		return err
	}
	defer lock.Close()
	s, err := startServing(ctx, o, src, "")
	for err == nil {
		var next *policy.Source
		if next, err = s.run(ctx, o); next == nil || err != nil {
			break
		}
		last, address := s.source, s.listener.Addr().String()
		if s, err = startServing(ctx, o, next, address); err == nil {
			o.Log(reloadNews(next))
			continue
		}
		o.Log(keepingLastPolicy + err.Error())
		if last, err = loadServerPolicy(last.Path(), last.Files()); err == nil {
			s, err = startServing(ctx, o, last, address)
		}
	}
	return err
}

const keepingLastPolicy = "cannot reload, so the last good policy stays: "

// startServing returns a server that listens. Asked for any free port, it takes that of the previous address.
func startServing(ctx context.Context, o ServeOptions, src *policy.Source, previous string) (_ *serving, err error) {
	s := &serving{dirs: o.Dirs, store: identity.Open(o.Dirs), program: o.Program, log: o.Log, source: src, life: ctx}
	defer func() {
		if err != nil {
			s.release()
		}
	}()
	if err := s.evaluate(ctx, o); err != nil {
		return nil, err
	}
	address, err := s.address(o.Listen, previous)
	if err != nil {
		return nil, err
	}
	if s.key, err = identity.EnsureKey(o.Dirs); err != nil {
		return nil, err
	}
	if _, err := s.store.All(); err != nil {
		return nil, err
	}
	s.server = peer.NewServer(s.key, s.store)
	s.server.Log = o.Log
	if err := s.assemble(); err != nil {
		return nil, err
	}
	if err := s.finishChecks(); err != nil {
		return nil, err
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address); err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen, or BindToInterface and Port", err)
	}
	s.onStop(func() {
		_ = os.Remove(addressFile(o.Dirs))
		_ = s.listener.Close()
	})
	o.Log(fmt.Sprintf("serving on %s with the key %s", s.listener.Addr(), s.key.Fingerprint))
	if err := atomicfile.Replace(addressFile(o.Dirs), []byte(s.listener.Addr().String()+"\n"), 0o600); err != nil {
		o.Log(err.Error()) // A full disk is no reason to withhold policy.
	}
	return s, nil
}

// run answers until ctx ends, or a reload finds a policy that parses, which it returns.
func (s *serving) run(ctx context.Context, o ServeOptions) (next *policy.Source, err error) {
	defer s.release()
	ctx, stop := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	for _, task := range s.tasks {
		tasks.Go(func() { task(ctx) })
	}
	tasks.Go(func() {
		for next == nil {
			select {
			case <-ctx.Done():
				return
			case <-o.Reload:
			}
			var err error
			if next, err = loadServerPolicy(o.Policy, nil); err != nil {
				o.Log(keepingLastPolicy + err.Error())
			}
		}
		stop()
	})
	err = s.server.Serve(ctx, s.listener)
	stop()
	tasks.Wait()
	return next, err
}

func (s *serving) release() {
	for _, release := range slices.Backward(s.closers) {
		release()
	}
}

func addressFile(dirs statedir.Dirs) string { return filepath.Join(dirs.Agent, "serve.address") }

const serverLockName = "serve.lock"

func lockServer(dirs statedir.Dirs) (*os.File, error) {
	lock, err := state.LockFile(dirs, serverLockName, func(file filelock.File) error {
		if err := filelock.Try(file); !errors.Is(err, filelock.ErrHeld) {
			return err
		} else if filelock.Held(file) {
			return fmt.Errorf("another envagent serve is using %s; stop it, or send it SIGHUP to reload", dirs.Agent)
		}
		return filelock.Wait(file) // It was only a command, asking whether a server runs.
	})
	if err == nil {
		_ = os.Remove(addressFile(dirs)) // That of a server that was killed.
	}
	return lock, err
}

func serverRuns(dirs statedir.Dirs) bool {
	return state.IsLocked(filepath.Join(dirs.Agent, serverLockName))
}

// hubPolicyName is the file that the shipped unit prefers.
const hubPolicyName = "hub.conf"

// isServerPolicy goes by a file's name or, if that is no usual one, by its sections.
func isServerPolicy(src *policy.Source) bool {
	switch filepath.Base(src.Path()) {
	case policy.ServerName, hubPolicyName:
		return true
	case policy.MainName, policy.UpdateName:
		return false
	}
	return src.OnlyShares()
}

// CheckServer is for agent.CheckOptions. It finds what Serve would refuse or warn of, in rules under every guard.
// It executes, writes and opens nothing.
func CheckServer(src *policy.Source, env policy.Env, dirs statedir.Dirs) (_ []rule.Problem, isServers bool) {
	if !isServerPolicy(src) {
		return nil, false
	}
	env.Serving = true
	s := &serving{checking: true, dirs: dirs, store: identity.Open(dirs), source: src, log: func(string) {}}
	if s.problems = policy.Check(src, env); policy.HasErrors(s.problems) {
		return s.problems, true
	}
	s.scope, s.server = policy.Preview(src, env), peer.NewServer(identity.Key{}, s.store)
	// All that can go wrong in these is among the problems.
	_, _ = s.address("", "")
	_ = s.assemble()
	_ = s.finishChecks()
	return s.problems, true
}
