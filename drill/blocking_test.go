//go:build drill

package drill

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"homeostat/internal/testutil/testenv"
)

func (h *host) blocked(address string) bool {
	return strings.Contains(h.try("nft", "list", "table", "inet", "homeostat"), address)
}

// flood holds so many connections from an address, unless it is blocked first.
func (h *host) flood(from string, count int) {
	for failures := 0; count > 0 && failures < 5; time.Sleep(2 * time.Millisecond) {
		if conn, err := h.internet.dial(from, 80); err != nil {
			failures++
		} else {
			count, failures = count-1, 0
			h.Cleanup(func() { _ = conn.Close() })
		}
	}
}

// serves reports whether an address gets the page on a new connection. One that is slow on a busy machine is tried again.
func (h *host) serves(address string) bool {
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return h.internet.dial(address, 80) },
	}}
	for range 5 {
		if status(client, "http://"+siteAddress+"/") == http.StatusOK {
			return true
		}
	}
	return false
}

func TestFloodersBlocked(t *testing.T) {
	testenv.NeedProgram(t, "nft")
	policy := example(t, "block-flooder.cf", "undoafter=10m", "undoafter=15s")
	const first, second, innocent = "203.0.113.66", "203.0.113.77", "198.51.100.99"
	var refusals atomic.Int32
	run(t, scenario{
		prepare: func(h *host) { h.schedule(policy) },
		cause: func(h *host) {
			go every(interval, func() {
				if !h.serves(innocent) {
					refusals.Add(1)
				}
			})
			go h.flood(first, 500)
		},
		first: "www_in|www_new_in|tcpsyn_in",
		then: func(h *host) {
			h.until("the first block", func() bool { return h.blocked(first) })
			assert.False(h, h.serves(first))
			go h.flood(second, 1200)
			h.until("the second block", func() bool { return h.blocked(second) })
			assert.False(h, h.serves(second))
			assert.Contains(h, h.try("envagent", "pause"), second)
			h.until("both to be let in", func() bool { return !h.blocked(first) && !h.blocked(second) })
			assert.True(h, h.serves(first) && h.serves(second))
			assert.Zero(h, refusals.Load())
			h.incidentSays(`against 203\.0\.113\.66 .*taken back`)
		},
	})
}

func TestEqualFloodersBlocked(t *testing.T) {
	testenv.NeedProgram(t, "nft")
	policy := example(t, "block-flooder.cf")
	const first, second = "203.0.113.66", "203.0.113.77"
	run(t, scenario{
		prepare: func(h *host) { h.schedule(policy) },
		cause: func(h *host) {
			go h.flood(first, 500)
			go h.flood(second, 500)
		},
		first: "www_in|www_new_in|tcpsyn_in",
		then: func(h *host) {
			h.until("both blocks", func() bool { return h.blocked(first) && h.blocked(second) })
			assert.True(h, h.serves("198.51.100.99"))
			h.incidentSays(`(?s)against 203\.0\.113\.(66.*\.77|77.*\.66) `)
		},
	})
}

// forge asks for connections in the name of an address that the internet does not have, and that so never answers.
func (in *internet) forge(t *testing.T, from [4]byte, count int) {
	in.jobs <- func() {
		for range count {
			socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_NONBLOCK|syscall.SOCK_CLOEXEC, 0)
			assert.NoError(t, errors.Join(err, syscall.SetsockoptInt(socket, syscall.SOL_IP, syscall.IP_TRANSPARENT, 1), syscall.Bind(socket, &syscall.SockaddrInet4{Addr: from})))
			assert.ErrorIs(t, syscall.Connect(socket, &syscall.SockaddrInet4{Addr: netip.MustParseAddr(siteAddress).As4(), Port: 80}), syscall.EINPROGRESS)
		}
	}
}

func TestForgedSource(t *testing.T) {
	testenv.NeedProgram(t, "nft")
	policy := example(t, "block-flooder.cf")
	run(t, scenario{
		prepare: func(h *host) { h.schedule(policy) },
		cause:   func(h *host) { h.internet.forge(h.T, [4]byte{198, 18, 0, 9}, 400) },
		first:   "www_in|www_new_in|tcpsyn_in|tcpsyn_out",
		then: func(h *host) {
			h.until("the agent's refusal", func() bool { return strings.Contains(h.agentSaid(), "198.18.0.9 has not completed the handshakes") })
			h.wait(20)
			assert.True(h, h.blocked("set v4"), "the table is there")
			assert.False(h, h.blocked("198.18.0.9"))
		},
	})
}
