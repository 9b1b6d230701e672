// Package connlimit bounds the connections of an HTTP server by closing old ones, never by refusing
// new ones. So no number of idle or slow clients can keep out a scrape.
package connlimit

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// Hook returns a ConnState hook for a server that is to hold at most limit connections.
func Hook(limit int) func(net.Conn, http.ConnState) {
	return (&connections{limit: limit}).track
}

type connections struct {
	limit int
	mu    sync.Mutex
	// open are in the order of their latest change of state.
	open []connection
}

type connection struct {
	net.Conn
	state http.ConnState
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.open, func(other connection) bool { return other.Conn == conn })
	switch {
	case i >= 0:
		c.open = slices.Delete(c.open, i, i+1)
	case state != http.StateNew:
		return // It has been closed to make room.
	case len(c.open) == c.limit:
		// The newer half is spared, since a connection that has just come is not active yet either.
		victim := max(0, slices.IndexFunc(c.open[:c.limit/2], func(other connection) bool { return other.state != http.StateActive }))
		_ = c.open[victim].Close()
		c.open = slices.Delete(c.open, victim, victim+1)
	}
	if state != http.StateClosed {
		c.open = append(c.open, connection{conn, state})
	}
}
