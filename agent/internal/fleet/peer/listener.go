package peer

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"homeostat/agent/internal/fleet/identity"
)

// listener bounds its connections. When it is full, callers wait in the kernel's queue, and an untrusted or idle
// connection is closed once its grace period is over.
type listener struct {
	net.Listener
	limits Limits

	mutex  sync.Mutex
	open   map[*connection]struct{}
	perKey map[identity.Fingerprint]int
	closed bool
	// slowAddress is that of the last untrusted client to exceed its grace period. For a while its other connections get a
	// shorter one, so that it cannot keep the queue long.
	slowAddress string
	slowUntil   time.Time
	// trustedAddress is where a trusted key last came from, and trustedAt when. While such keys keep coming, other clients
	// of that address are not closed to make room, since many hosts may share it.
	trustedAddress string
	trustedAt      time.Time
	// freed is signalled when a connection closes.
	freed chan struct{}
}

// connection is one that the listener accepted. The listener's mutex guards its fields.
type connection struct {
	net.Conn
	listener *listener
	from     string
	// key is empty until a request has come with a trusted one.
	key identity.Fingerprint
	// since is when it arrived or, once it has a key, when its request began or ended.
	since  time.Time
	busy   bool
	cancel context.CancelFunc
	// answered is true once it has spoken enough TLS to get a reply. The mutex does not guard it.
	answered atomic.Bool
}

func newListener(inner net.Listener, limits Limits) *listener {
	return &listener{
		Listener: inner, limits: limits,
		open: map[*connection]struct{}{}, perKey: map[identity.Fingerprint]int{}, freed: make(chan struct{}, 1),
	}
}

func (d *listener) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	from, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	g := &connection{Conn: conn, listener: d, from: from, cancel: func() {}}
	for {
		if admitted, closed := d.admit(g); admitted {
			return g, nil
		} else if closed {
			_ = conn.Close()
			return nil, net.ErrClosed
		}
		select {
		case <-d.freed:
		case <-time.After(d.limits.Grace / 20):
		}
	}
}

func (d *listener) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.closed = true
	return d.Listener.Close()
}

func (d *listener) admit(g *connection) (admitted, closed bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	now := time.Now()
	if len(d.open) >= d.limits.Connections {
		for other := range d.open {
			if d.mustClose(other, now) {
				d.remove(other)
				break
			}
		}
	}
	if len(d.open) >= d.limits.Connections {
		return false, d.closed
	}
	g.since, d.open[g] = now, struct{}{}
	return true, false
}

func (d *listener) mustClose(g *connection, now time.Time) bool {
	grace := d.limits.Grace
	if g.answered.Load() { // On a busy machine, the rest of a handshake or the next request may take seconds.
		grace *= 4
	}
	switch stay := now.Sub(g.since); {
	case g.key != "":
		return !g.busy && stay >= grace
	case g.from == d.trustedAddress && now.Sub(d.trustedAt) < d.limits.Grace:
		return false
	case stay >= grace:
		d.slowAddress, d.slowUntil = g.from, now.Add(time.Minute)
		return true
	default:
		return g.from == d.slowAddress && now.Before(d.slowUntil) && stay >= grace/10
	}
}

// closeIf closes the connections that are unwanted, which it asks with the mutex held.
func (d *listener) closeIf(unwanted func(*connection) bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for g := range d.open {
		if unwanted(g) {
			d.remove(g)
		}
	}
}

func (d *listener) remove(g *connection) {
	if _, present := d.open[g]; !present {
		return
	}
	delete(d.open, g)
	if d.perKey[g.key]--; d.perKey[g.key] <= 0 {
		delete(d.perKey, g.key)
	}
	g.cancel()
	_ = g.Conn.Close()
	select {
	case d.freed <- struct{}{}:
	default:
	}
}

// connectionOf takes a connection that came through a listener and TLS.
func connectionOf(c net.Conn) *connection {
	secured, _ := c.(*tls.Conn)
	g, _ := secured.NetConn().(*connection)
	return g
}

// attach returns a context that leads to the connection, and ends with it.
func (g *connection) attach(ctx context.Context) context.Context {
	g.listener.mutex.Lock()
	defer g.listener.mutex.Unlock()
	ctx, g.cancel = context.WithCancel(context.WithValue(ctx, connKey{}, g))
	return ctx
}

func (g *connection) enter(state http.ConnState) {
	g.listener.mutex.Lock()
	defer g.listener.mutex.Unlock()
	if g.busy = state == http.StateActive; g.key != "" {
		g.since = time.Now()
	}
}

// identify counts the connection against a trusted key, and reports whether there is room for it.
func (g *connection) identify(key identity.Fingerprint) bool {
	d := g.listener
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if _, present := d.open[g]; present && g.key == "" && d.perKey[key] < d.limits.PerKey {
		g.key = key
		d.perKey[key]++
		if d.trustedAddress, d.trustedAt = g.from, time.Now(); d.slowAddress == g.from {
			d.slowAddress = ""
		}
	}
	return g.key == key
}

// Write is given one TLS record at a time, so a long answer may take long if it keeps moving.
func (g *connection) Write(p []byte) (int, error) {
	g.answered.Store(true)
	_ = g.SetWriteDeadline(time.Now().Add(g.listener.limits.Stall))
	n, err := g.Conn.Write(p)
	if err != nil {
		_ = g.Close() // Otherwise TLS would wait as long again to send its close alert.
	}
	return n, err
}

func (g *connection) Close() error {
	g.listener.mutex.Lock()
	defer g.listener.mutex.Unlock()
	g.listener.remove(g)
	return nil
}
