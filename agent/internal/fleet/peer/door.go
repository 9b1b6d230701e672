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

// door is a listener that bounds its connections. When it is full, callers wait in the kernel's
// queue, and a stranger's or an idle connection makes way once its grace is over.
type door struct {
	net.Listener
	limits Limits

	mutex  sync.Mutex
	guests map[*guest]struct{}
	perKey map[identity.Fingerprint]int
	closed bool
	// loiterer is the address of the last stranger to outstay its grace. Until it is pardoned, its
	// other connections get little, so that it cannot keep the queue long.
	loiterer string
	pardon   time.Time
	// welcome is the address from which a trusted key last came, and welcomed when. While such keys
	// keep coming, the strangers of that address are a crowd that waits its turn.
	welcome  string
	welcomed time.Time
	// vacancy is signalled when a guest leaves.
	vacancy chan struct{}
}

// guest is a connection. The door's mutex guards its fields.
type guest struct {
	net.Conn
	door *door
	from string
	// key is empty until a request has come with a trusted one.
	key identity.Fingerprint
	// since is when it arrived or, once it has a key, when its request began or ended.
	since  time.Time
	busy   bool
	cancel context.CancelFunc
	// answered is true once it has spoken enough TLS to get a reply. The mutex does not guard it.
	answered atomic.Bool
}

func newDoor(listener net.Listener, limits Limits) *door {
	return &door{
		Listener: listener, limits: limits,
		guests: map[*guest]struct{}{}, perKey: map[identity.Fingerprint]int{}, vacancy: make(chan struct{}, 1),
	}
}

func (d *door) Accept() (net.Conn, error) {
	conn, err := d.Listener.Accept()
	if err != nil {
		return nil, err
	}
	from, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	g := &guest{Conn: conn, door: d, from: from, cancel: func() {}}
	for {
		if admitted, closed := d.admit(g); admitted {
			return g, nil
		} else if closed {
			_ = conn.Close()
			return nil, net.ErrClosed
		}
		select {
		case <-d.vacancy:
		case <-time.After(d.limits.Grace / 20):
		}
	}
}

func (d *door) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.closed = true
	return d.Listener.Close()
}

func (d *door) admit(g *guest) (admitted, closed bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	now := time.Now()
	if len(d.guests) >= d.limits.Connections {
		for other := range d.guests {
			if d.mustMakeWay(other, now) {
				d.remove(other)
				break
			}
		}
	}
	if len(d.guests) >= d.limits.Connections {
		return false, d.closed
	}
	g.since, d.guests[g] = now, struct{}{}
	return true, false
}

func (d *door) mustMakeWay(g *guest, now time.Time) bool {
	grace := d.limits.Grace
	if g.answered.Load() { // On a busy machine, the rest of a handshake or the next request may take seconds.
		grace *= 4
	}
	switch stay := now.Sub(g.since); {
	case g.key != "":
		return !g.busy && stay >= grace
	case g.from == d.welcome && now.Sub(d.welcomed) < d.limits.Grace:
		return false
	case stay >= grace:
		d.loiterer, d.pardon = g.from, now.Add(time.Minute)
		return true
	default:
		return g.from == d.loiterer && now.Before(d.pardon) && stay >= grace/10
	}
}

// expel closes the connections that are unwanted, which it asks with the mutex held.
func (d *door) expel(unwanted func(*guest) bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for g := range d.guests {
		if unwanted(g) {
			d.remove(g)
		}
	}
}

func (d *door) remove(g *guest) {
	if _, present := d.guests[g]; !present {
		return
	}
	delete(d.guests, g)
	if d.perKey[g.key]--; d.perKey[g.key] <= 0 {
		delete(d.perKey, g.key)
	}
	g.cancel()
	_ = g.Conn.Close()
	select {
	case d.vacancy <- struct{}{}:
	default:
	}
}

// guestOf takes a connection that came through a door and TLS.
func guestOf(c net.Conn) *guest {
	secured, _ := c.(*tls.Conn)
	g, _ := secured.NetConn().(*guest)
	return g
}

// attach returns a context that leads to the guest, and ends with it.
func (g *guest) attach(ctx context.Context) context.Context {
	g.door.mutex.Lock()
	defer g.door.mutex.Unlock()
	ctx, g.cancel = context.WithCancel(context.WithValue(ctx, connKey{}, g))
	return ctx
}

func (g *guest) enter(state http.ConnState) {
	g.door.mutex.Lock()
	defer g.door.mutex.Unlock()
	if g.busy = state == http.StateActive; g.key != "" {
		g.since = time.Now()
	}
}

// identify counts the connection against a trusted key, and reports whether there is room for it.
func (g *guest) identify(key identity.Fingerprint) bool {
	d := g.door
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if _, present := d.guests[g]; present && g.key == "" && d.perKey[key] < d.limits.PerKey {
		g.key = key
		d.perKey[key]++
		if d.welcome, d.welcomed = g.from, time.Now(); d.loiterer == g.from {
			d.loiterer = ""
		}
	}
	return g.key == key
}

// Write is given one TLS record at a time, so a long answer may take long if it keeps moving.
func (g *guest) Write(p []byte) (int, error) {
	g.answered.Store(true)
	_ = g.SetWriteDeadline(time.Now().Add(g.door.limits.Stall))
	n, err := g.Conn.Write(p)
	if err != nil {
		_ = g.Close() // Or TLS would wait as long again, to say goodbye.
	}
	return n, err
}

func (g *guest) Close() error {
	g.door.mutex.Lock()
	defer g.door.mutex.Unlock()
	g.door.remove(g)
	return nil
}
