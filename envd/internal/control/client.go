package control

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/archive"
	"homeostat/envd/internal/diagnostics"
	"homeostat/envd/internal/store"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/internal/state/statedir"
	"homeostat/sensors"
)

const (
	// patience is how long a command waits for another that has the folder, or for a daemon to take or send a byte.
	patience = time.Minute
	// A command says after quietWait what it is waiting for.
	quietWait  = 2 * time.Second
	lockPoll   = 50 * time.Millisecond
	surveyTime = 2 * time.Second
)

// Options say which archive to reach.
type Options struct {
	Dirs statedir.Dirs
	// Config applies if no daemon is running. One that is has its own.
	Config *config.Config
	// Create makes the state folder if there is none.
	Create bool
	// Logf is told of waiting, and of damaged history.
	Logf func(format string, args ...any)
}

// Client is a session. It is not safe for concurrent use.
type Client struct {
	conn net.Conn
	in   *gob.Decoder
	out  *gob.Encoder
	// release is nil if a daemon is at the other end.
	release func() error
}

func newClient(conn net.Conn) *Client {
	return &Client{conn: conn, in: gob.NewDecoder(conn), out: gob.NewEncoder(conn)}
}

// Connect reaches the archive through the running daemon, or else takes the folder's lock until
// Close. In that case a process of root's becomes the folder's owner, for good.
func Connect(ctx context.Context, o Options) (*Client, error) {
	if _, err := os.Stat(o.Dirs.Daemon); errors.Is(err, fs.ErrNotExist) && !o.Create {
		return nil, fmt.Errorf("there is no history in %s; start `envd run`, name its folder with --state-dir, or use sudo for the system's daemon", o.Dirs.Daemon)
	}
	start := time.Now()
	for told := false; ; {
		c, err := tryConnect(ctx, o)
		if errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("%w; history is private to the daemon's user, so use sudo", err)
		}
		if !errors.Is(err, store.ErrLocked) {
			return c, err
		}
		if time.Since(start) > patience {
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

func tryConnect(ctx context.Context, o Options) (*Client, error) {
	conn, err := dial(o.Dirs.Daemon)
	if err == nil {
		return newClient(watch(conn, o.Logf)), nil
	} else if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%s: %w", o.Dirs.Daemon, fs.ErrPermission)
	}
	quiet := func(string, ...any) {}
	if err := archive.Prepare(o.Dirs, quiet); err != nil {
		return nil, err
	}
	a, err := archive.Open(o.Dirs.Daemon, o.Config, diagnostics.New(quiet, false))
	if err != nil {
		return nil, err
	}
	if err := survey(ctx, a, o.Config.Sensors); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	near, far := net.Pipe()
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var serving sync.WaitGroup
	serving.Go(func() { Service{Archive: a, Now: time.Now}.serve(ctx, far) })
	c := newClient(near)
	c.release = func() error {
		stop()
		serving.Wait()
		return a.Close()
	}
	return c, nil
}

// survey tells the archive which observables the host has, with their units, minimum changes and limits.
// It runs none of the user's commands, and contacts no server.
func survey(ctx context.Context, a *archive.Archive, settings sensors.Settings) error {
	settings.Offline, settings.Names = true, a.Names()
	host, err := sensors.New(settings)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTime)
	defer cancel()
	a.Define(&archive.Sample{Sample: host.Sample(ctx), Names: host.Names()})
	return host.Close()
}

// watchedConn gives up on a daemon that neither takes nor sends a byte, and calls slow for one that takes long.
type watchedConn struct {
	net.Conn
	slow func()
}

func watch(conn net.Conn, logf func(string, ...any)) net.Conn {
	return watchedConn{conn, sync.OnceFunc(func() { logf("waiting for the daemon, which is busy or stuck") })}
}

func (c watchedConn) Read(p []byte) (int, error)  { return c.bound(c.Conn.Read, p) }
func (c watchedConn) Write(p []byte) (int, error) { return c.bound(c.Conn.Write, p) }

func (c watchedConn) bound(transfer func([]byte) (int, error), p []byte) (int, error) {
	defer time.AfterFunc(quietWait, c.slow).Stop()
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return transfer(p)
}

// call gives each page of the answer to visit. If that fails, the client is of no more use.
func (c *Client) call(ctx context.Context, q request, visit func(archive.Page) error) (reply, error) {
	defer context.AfterFunc(ctx, func() { _ = c.conn.Close() })()
	q.Version = protocolVersion
	err := c.out.Encode(q)
	for err == nil {
		var r reply
		switch err = c.in.Decode(&r); {
		case err != nil:
		case r.Error != "":
			return r, errors.New(r.Error)
		case r.Page == nil:
			return r, nil
		default:
			if err := visit(*r.Page); err != nil {
				_ = c.conn.Close()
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
	return reply{}, fmt.Errorf("%w (%w)", archive.ErrClosed, err)
}

// Live reports whether a running daemon stands behind the archive.
func (c *Client) Live() bool { return c.release == nil }

// Close releases the socket or the folder.
func (c *Client) Close() error {
	_ = c.conn.Close() // A call that was cut short has closed it already.
	if c.Live() {
		return nil
	}
	return c.release()
}

// Overview describes the archive as it is now.
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	r, err := c.call(ctx, request{Op: opOverview}, nil)
	return r.Overview, err
}

// Read is archive.Read.
func (c *Client) Read(ctx context.Context, names []string, after, through time.Time, visit func(archive.Page) error) error {
	_, err := c.call(ctx, request{Op: opRead, Names: names, After: after, Through: through}, visit)
	return err
}

// Model is archive.Model. With the daemon down, the models first learn all of history.
func (c *Client) Model(ctx context.Context, name string) ([]byte, error) {
	r, err := c.call(ctx, request{Op: opModel, Name: name}, nil)
	return r.Model, err
}

// PeakTraffic returns who was behind an observable's recent peak, if a running daemon knows.
func (c *Client) PeakTraffic(ctx context.Context, name string) (*evidence.Traffic, error) {
	r, err := c.call(ctx, request{Op: opTraffic, Name: name}, nil)
	return r.Traffic, err
}

// SetForgotten is archive.SetForgotten.
func (c *Client) SetForgotten(ctx context.Context, p series.Period, forgotten bool) (changed bool, err error) {
	r, err := c.call(ctx, request{Op: map[bool]operation{true: opForget, false: opUnforget}[forgotten], Period: p}, nil)
	return r.Changed, err
}

// BeginImport says what history has room for. Stage the pieces of its plan, and then call EndImport.
func (c *Client) BeginImport(ctx context.Context) (store.Room, error) {
	r, err := c.call(ctx, request{Op: opBeginImport}, nil)
	return r.Room, err
}

// Stage counts the new samples of each series in a piece.
func (c *Client) Stage(ctx context.Context, piece []series.History) (added []int, err error) {
	r, err := c.call(ctx, request{Op: opStage, Piece: piece}, nil)
	return r.Added, err
}

// EndImport commits or drops what was staged.
func (c *Client) EndImport(ctx context.Context, commit bool) error {
	_, err := c.call(ctx, request{Op: map[bool]operation{true: opCommitImport, false: opDropImport}[commit]}, nil)
	return err
}
