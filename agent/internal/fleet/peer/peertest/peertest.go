// Package peertest makes hosts that know each other, on loopback.
package peertest

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/internal/state/statedir"
)

// Host has a key, a state folder and a port of its own.
type Host struct {
	identity.Peer
	// Root is the value for --state-dir.
	Root  string
	Dirs  statedir.Dirs
	Key   identity.Key
	Store *identity.Store
	// Server takes routes, and answers once Serve is called.
	Server *peer.Server

	t        testing.TB
	listener net.Listener
}

// New makes a host that trusts nobody.
func New(t testing.TB, name string) *Host {
	t.Helper()
	root := t.TempDir()
	dirs := statedir.Under(root)
	key, err := identity.EnsureKey(dirs)
	check(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	store := identity.Open(dirs)
	return &Host{
		Peer: identity.Peer{Name: name, Fingerprint: key.Fingerprint, Address: listener.Addr().String(), Added: time.Now()},
		Root: root, Dirs: dirs, Key: key, Store: store, Server: peer.NewServer(key, store), t: t, listener: listener,
	}
}

// Trust makes h trust the others, but not they h.
func (h *Host) Trust(others ...*Host) {
	h.t.Helper()
	for _, other := range others {
		check(h.t, h.Store.Trust(other.Peer))
	}
}

// Join makes h and hub trust each other, with hub among h's Store.Hubs.
func (h *Host) Join(hub *Host) {
	h.t.Helper()
	hub.Trust(h)
	joined := hub.Peer
	joined.Hub = true
	check(h.t, h.Store.Trust(joined))
}

// Serve answers until stop is called or the test ends. After stop, the port refuses connections.
func (h *Host) Serve() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- h.Server.Serve(ctx, h.listener) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			h.t.Error(err)
		}
	})
	h.t.Cleanup(stop)
	return stop
}

// Dial returns a client for a peer that h trusts. It is closed when the test ends.
func (h *Host) Dial(name string) *peer.Client {
	h.t.Helper()
	client, err := peer.Dial(h.Dirs, name)
	check(h.t, err)
	h.t.Cleanup(func() { _ = client.Close() })
	return client
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
