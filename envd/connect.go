package envd

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"homeostat/envd/internal/socket"
	"homeostat/envd/internal/store"
	"homeostat/internal/statedir"
	"homeostat/sensors"
)

const (
	// lockPatience is how long a command waits for another that has the folder, or for a daemon to listen.
	lockPatience = time.Minute
	// A command says after quietWait what it is waiting for.
	quietWait  = 2 * time.Second
	lockPoll   = 50 * time.Millisecond
	surveyTime = 2 * time.Second
)

// ArchiveOptions say which history to open.
type ArchiveOptions struct {
	Dirs statedir.Dirs
	// Settings apply if no daemon is running. One that is has its own.
	Settings Settings
	// Create makes the state folder if there is none.
	Create bool
	// Logf is told of waiting, and of damaged history.
	Logf func(format string, args ...any)
}

// OpenArchive reaches history through the running daemon, or else takes the folder's lock until
// Close. In that case a process of root's becomes the folder's owner, for good.
func OpenArchive(ctx context.Context, o ArchiveOptions) (*Archive, error) {
	if _, err := os.Stat(o.Dirs.Daemon); errors.Is(err, fs.ErrNotExist) && !o.Create {
		return nil, fmt.Errorf("there is no history in %s; start `envd run`, name its folder with --state-dir, or use sudo for the system's daemon", o.Dirs.Daemon)
	}
	start := time.Now()
	for told := false; ; {
		a, err := tryArchive(ctx, o)
		if errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("%w; history is private to the daemon's user, so use sudo", err)
		}
		if !errors.Is(err, store.ErrLocked) {
			return a, err
		}
		if time.Since(start) > lockPatience {
			return nil, fmt.Errorf("another envd has %s, and does not answer on its socket; see `envd status`", o.Dirs.Daemon)
		}
		if !told && time.Since(start) > quietWait {
			told = true
			o.Logf("waiting for another envd to finish with %s", o.Dirs.Daemon)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

func tryArchive(ctx context.Context, o ArchiveOptions) (*Archive, error) {
	conn, err := socket.Dial(o.Dirs.Daemon)
	if err == nil {
		return newArchive(ctx, newRemote(conn, lockPatience, o.Logf), o.Logf)
	} else if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%s: %w", o.Dirs.Daemon, fs.ErrPermission)
	}
	quiet := func(string, ...any) {}
	if err := prepareFolders(o.Dirs, quiet); err != nil {
		return nil, err
	}
	d, err := open(Options{Dirs: o.Dirs, Settings: o.Settings, Logf: quiet}, time.Now, newSurveyor)
	if err != nil {
		return nil, err
	}
	// One look at the host tells which observables it has, with their units, minimum changes and limits.
	budget, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	d.admit(d.host.Sample(budget).Readings)
	return newArchive(ctx, &local{session{d: d, inLoop: func(job func() error) error { return job() }}}, o.Logf)
}

// newSurveyor returns the daemon's sensors, but runs none of the user's commands.
func newSurveyor(settings sensors.Settings) (host, error) {
	settings.Measures = slices.Clone(settings.Measures)
	for i := range settings.Measures {
		if m := &settings.Measures[i]; m.Command != "" {
			m.Command, m.File = "", os.DevNull
		}
	}
	return sensors.New(settings)
}

// local is a session on a daemon that is not sampling. It leaves the checkpoint as it was.
type local struct{ session }

func (l *local) call(ctx context.Context, q request, samples func(store.Series) error) (reply, error) {
	if q.Op == opModel {
		for l.d.advanceRebuild(l.d.now()); l.d.rebuild != nil; l.d.advanceRebuild(l.d.now()) {
			select {
			case <-l.d.rebuildDone():
			case <-ctx.Done():
				return reply{}, ctx.Err()
			}
		}
	}
	return l.session.call(ctx, q, samples)
}

func (l *local) close() error { return errors.Join(l.session.close(), l.d.close()) }

// remote is a session at the other end of the socket.
type remote struct {
	conn net.Conn
	in   *gob.Decoder
	out  *gob.Encoder
}

// newRemote gives up on a daemon that neither takes nor sends a byte for patience.
func newRemote(conn net.Conn, patience time.Duration, logf func(string, ...any)) *remote {
	conn = watchedConn{conn, patience, sync.OnceFunc(func() { logf("waiting for the daemon, which is busy or stuck") })}
	return &remote{conn, gob.NewDecoder(conn), gob.NewEncoder(conn)}
}

// watchedConn bounds each read and write, and calls slow for one that takes long.
type watchedConn struct {
	net.Conn
	patience time.Duration
	slow     func()
}

func (c watchedConn) Read(p []byte) (int, error)  { return c.watch(c.Conn.Read, p) }
func (c watchedConn) Write(p []byte) (int, error) { return c.watch(c.Conn.Write, p) }

func (c watchedConn) watch(transfer func([]byte) (int, error), p []byte) (int, error) {
	defer time.AfterFunc(min(quietWait, c.patience/2), c.slow).Stop()
	if err := c.SetDeadline(time.Now().Add(c.patience)); err != nil {
		return 0, err
	}
	return transfer(p)
}

func (c *remote) call(ctx context.Context, q request, samples func(store.Series) error) (reply, error) {
	defer context.AfterFunc(ctx, func() { _ = c.close() })()
	err := c.out.Encode(q)
	for err == nil {
		var r reply
		switch err = c.in.Decode(&r); {
		case err != nil:
		case r.Error != "":
			return r, errors.New(r.Error)
		case r.Samples == nil:
			return r, nil
		default:
			if err := samples(*r.Samples); err != nil {
				return r, err
			}
		}
	}
	if ctx.Err() != nil {
		return reply{}, ctx.Err()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return reply{}, errors.New("the daemon does not answer; it may be stopped or stuck, so see `envd status`, and restart it")
	}
	return reply{}, fmt.Errorf("%w (%w)", errStopped, err)
}

func (c *remote) close() error { return c.conn.Close() }
