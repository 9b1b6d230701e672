package peer_test

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/peer"
	"homeostat/agent/internal/fleet/peer/peertest"
)

// pair returns a hub that is not serving yet, and a host that has joined it.
func pair(t *testing.T) (hub, web *peertest.Host) {
	t.Helper()
	t.Parallel()
	hub, web = peertest.New(t, "hub"), peertest.New(t, "web1")
	web.Join(hub)
	hub.Server.Handle("GET /who", 0, func(w http.ResponseWriter, _ *http.Request, from identity.Peer) { peer.WriteJSON(w, from.Name) })
	return hub, web
}

func who(t *testing.T, c *peer.Client) (name string, err error) {
	t.Helper()
	err = c.Call(t.Context(), http.MethodGet, "/who", nil, &name, 100)
	return name, err
}

func requireServed(t *testing.T, c *peer.Client, want string) {
	t.Helper()
	name, err := who(t, c)
	require.NoError(t, err)
	require.Equal(t, want, name)
}

func requireRefused(t *testing.T, err error, status int, reason string) {
	t.Helper()
	var refusal *peer.Refusal
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, status, refusal.Status)
	assert.Contains(t, refusal.Reason, reason)
}

func tlsAs(h *peertest.Host) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{h.Key.Certificate}}
}

// send opens a connection, and writes text on it.
func send(t *testing.T, to *peertest.Host, config *tls.Config, text string) (net.Conn, error) {
	t.Helper()
	conn, err := tls.Dial("tcp", to.Address, config)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, text)
	return conn, err
}

// endless adds a route that writes until it cannot, and tells when it begins and ends.
func endless(hub *peertest.Host) (began, ended chan struct{}) {
	began, ended = make(chan struct{}, 10), make(chan struct{}, 10)
	hub.Server.Handle("GET /endless", 0, func(w http.ResponseWriter, _ *http.Request, _ identity.Peer) {
		began <- struct{}{}
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 32<<10))
		}
		ended <- struct{}{}
	})
	return began, ended
}

func TestOnlyTrustedKeysAreServed(t *testing.T) {
	hub, web := pair(t)
	stop := hub.Serve()
	client := web.Dial("HUB")
	requireServed(t, client, "web1")

	stranger := peertest.New(t, "web1")
	stranger.Trust(hub)
	_, err := who(t, stranger.Dial("hub"))
	requireRefused(t, err, http.StatusForbidden, "not trusted")

	_, err = hub.Store.Revoke("web1", time.Now())
	require.NoError(t, err)
	_, err = who(t, client)
	requireRefused(t, err, http.StatusForbidden, "revoked")

	stop()
	require.NoError(t, client.Close())
	for h, other := range map[*peertest.Host]*peertest.Host{hub: web, web: hub} {
		seen, err := h.Store.LastSeen()
		require.NoError(t, err)
		assert.Len(t, seen, 1)
		assert.Contains(t, seen, other.Fingerprint)
	}
}

func TestTheHandshakeNeedsTLS13AndThePrivateKey(t *testing.T) {
	hub, web := pair(t)
	hub.Serve()
	answer := func(change func(*tls.Config)) string {
		config := tlsAs(web)
		change(config)
		conn, err := send(t, hub, config, "GET /who HTTP/1.0\r\n\r\n")
		if err != nil {
			return ""
		}
		text, _ := io.ReadAll(conn)
		return string(text)
	}
	assert.Contains(t, answer(func(*tls.Config) {}), "web1")
	assert.Empty(t, answer(func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }))
	assert.Empty(t, answer(func(c *tls.Config) { c.Certificates = nil }))
	assert.Empty(t, answer(func(c *tls.Config) { c.Certificates[0].PrivateKey = hub.Key.Certificate.PrivateKey }))
}

func TestATokenGoesOnlyToTheRightKey(t *testing.T) {
	hub, web := pair(t)
	hub.Serve()
	secret, err := hub.Store.Invite(identity.Token{Uses: 1, Name: "db1", Expires: time.Now().Add(time.Hour)}, time.Now())
	require.NoError(t, err)
	db, application := peertest.New(t, "db"), peer.Application{Token: secret, Name: "boss", Port: 7}

	mistaken := hub.Peer
	mistaken.Fingerprint = web.Fingerprint
	_, err = peer.NewClient(db.Key, mistaken).Join(t.Context(), application)
	require.ErrorIs(t, err, peer.ErrWrongKey)
	require.NotContains(t, err.Error(), "cannot reach")
	tokens, err := hub.Store.Tokens(time.Now())
	require.NoError(t, err)
	require.Len(t, tokens, 1)

	db.Trust(hub)
	for range 2 {
		name, err := db.Dial("hub").Join(t.Context(), application)
		require.NoError(t, err)
		assert.Equal(t, "db1", name)
	}
	requireServed(t, db.Dial("hub"), "db1")
	known, err := hub.Store.Find("db1")
	require.NoError(t, err)
	assert.Equal(t, "127.0.0.1:7", known.Address)
}

func TestRevokingCutsATransfer(t *testing.T) {
	hub, web := pair(t)
	hub.Server.Limits.Stall = time.Hour
	_, ended := endless(hub)
	hub.Serve()
	response, err := web.Dial("hub").Do(t.Context(), http.MethodGet, "/endless", nil, nil)
	require.NoError(t, err)
	defer response.Body.Close()
	_, err = identity.Open(hub.Dirs).Revoke("web1", time.Now())
	require.NoError(t, err)
	<-ended
	_, err = io.Copy(io.Discard, response.Body)
	require.Error(t, err)
}

func TestSizesAreBounded(t *testing.T) {
	hub, web := pair(t)
	hub.Server.Handle("POST /echo", 100, func(w http.ResponseWriter, r *http.Request, _ identity.Peer) {
		var text string
		if peer.ReadJSON(w, r, &text) {
			peer.WriteJSON(w, text)
		}
	})
	hub.Serve()
	client, long := web.Dial("hub"), strings.Repeat("x", 100)
	var echo string
	require.NoError(t, client.Call(t.Context(), http.MethodPost, "/echo", long[:98], &echo, 101))
	require.ErrorContains(t, client.Call(t.Context(), http.MethodPost, "/echo", long[:98], &echo, 100), "over the limit of 100")
	requireRefused(t, client.Call(t.Context(), http.MethodPost, "/echo", long[:99], nil, 0), http.StatusRequestEntityTooLarge, "100 bytes")
	requireRefused(t, client.Call(t.Context(), http.MethodPost, "/echo", 7, nil, 0), http.StatusBadRequest, "cannot read")
	_, err := client.Do(t.Context(), http.MethodPost, "/echo", nil, io.MultiReader(strings.NewReader(long+long))) //nolint:bodyclose // A refusal has none.
	requireRefused(t, err, http.StatusRequestEntityTooLarge, "100 bytes")
	_, err = client.Do(t.Context(), http.MethodGet, "/who", http.Header{"X": {strings.Repeat(long, 300)}}, nil) //nolint:bodyclose // As above.
	requireRefused(t, err, http.StatusRequestHeaderFieldsTooLarge, "")
}

func TestSilentStrangersStarveNobody(t *testing.T) {
	hub, web := pair(t)
	hub.Server.Limits.Connections, hub.Server.Limits.Handshake, hub.Server.Limits.Grace = 4, time.Hour, 500*time.Millisecond
	hub.Serve()
	var first net.Conn
	for range 40 {
		conn, err := net.Dial("tcp", hub.Address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		if first == nil {
			first = conn
		}
	}
	requireServed(t, web.Dial("hub"), "web1")
	_, err := first.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
}

func TestOneKeyCannotTakeEveryConnection(t *testing.T) {
	hub, web := pair(t)
	other := peertest.New(t, "web2")
	other.Join(hub)
	hub.Server.Limits.Connections, hub.Server.Limits.PerKey, hub.Server.Limits.Stall = 3, 2, time.Hour
	began, ended := endless(hub)
	hub.Serve()
	var held []net.Conn
	for range 2 {
		conn, err := send(t, hub, tlsAs(web), "GET /endless HTTP/1.0\r\n\r\n")
		require.NoError(t, err)
		held = append(held, conn)
		<-began
	}
	_, err := who(t, web.Dial("hub"))
	requireRefused(t, err, http.StatusTooManyRequests, "2 connections")
	client := other.Dial("hub")
	requireServed(t, client, "web2")
	require.NoError(t, client.Close())

	require.NoError(t, held[0].Close())
	<-ended
	requireServed(t, web.Dial("hub"), "web1")
}

func TestStalledClientsAreDropped(t *testing.T) {
	hub, web := pair(t)
	const brief = 500 * time.Millisecond
	hub.Server.Limits.Handshake, hub.Server.Limits.Upload, hub.Server.Limits.Stall = brief, brief, brief
	_, ended := endless(hub)
	hub.Server.Handle("POST /in", 100, func(w http.ResponseWriter, r *http.Request, _ identity.Peer) { peer.ReadJSON(w, r, new(any)) })
	hub.Server.Handle("GET /slow", 0, func(w http.ResponseWriter, r *http.Request, _ identity.Peer) {
		time.Sleep(2 * brief)
		peer.WriteJSON(w, r.Context().Err() == nil)
	})
	hub.Serve()
	var readers sync.WaitGroup
	for _, text := range []string{"", "GET /who HT", "GET /who HTTP/1.1\r\nHost: h\r\n\r\n", "POST /in HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\n1"} {
		conn, err := send(t, hub, tlsAs(web), text)
		require.NoError(t, err)
		readers.Go(func() { _, _ = io.Copy(io.Discard, conn) })
	}
	_, err := send(t, hub, tlsAs(web), "GET /endless HTTP/1.0\r\n\r\n")
	require.NoError(t, err)
	var alive bool
	require.NoError(t, web.Dial("hub").Call(t.Context(), http.MethodGet, "/slow", nil, &alive, 100))
	assert.True(t, alive, "a slow handler is not a slow client")
	<-ended
	readers.Wait()
}

func TestAClientDistrustsItsServer(t *testing.T) {
	hub, web := pair(t)
	hub.Server.Handle("GET /mute", 0, func(_ http.ResponseWriter, r *http.Request, _ identity.Peer) { <-r.Context().Done() })
	hub.Server.Handle("GET /away", 0, func(w http.ResponseWriter, r *http.Request, _ identity.Peer) {
		http.Redirect(w, r, "/who", http.StatusFound)
	})
	hub.Server.Handle("GET /rude", 0, func(w http.ResponseWriter, _ *http.Request, _ identity.Peer) {
		http.Error(w, "\x1b[2J", http.StatusTeapot)
	})
	hub.Serve()
	require.ErrorContains(t, web.Dial("hub").Call(t.Context(), http.MethodGet, "/away", nil, nil, 0), "redirects")
	requireRefused(t, web.Dial("hub").Call(t.Context(), http.MethodGet, "/rude", nil, nil, 0), http.StatusTeapot, `\x1b[2J`)
	impatient := web.Dial("hub")
	impatient.IdleTimeout = 100 * time.Millisecond
	require.ErrorContains(t, impatient.Call(t.Context(), http.MethodGet, "/mute", nil, nil, 0), "timeout")
}

func TestACrowdLargerThanTheLimitIsServedInTurn(t *testing.T) {
	hub, _ := pair(t)
	hub.Server.Limits.Connections, hub.Server.Limits.Grace = 4, time.Minute
	keys, peers := make([]identity.Key, 50), make([]identity.Peer, 50)
	for i := range keys {
		keys[i], _ = identity.NewKey()
		peers[i] = identity.Peer{Name: "h" + strings.Repeat("x", i), Fingerprint: keys[i].Fingerprint}
	}
	require.NoError(t, hub.Store.Trust(peers...))
	hub.Serve()
	var crowd sync.WaitGroup
	for i, key := range keys {
		crowd.Go(func() {
			client := peer.NewClient(key, hub.Peer)
			defer client.Close()
			name, err := who(t, client)
			assert.NoError(t, err)
			assert.Equal(t, peers[i].Name, name)
		})
	}
	crowd.Wait()
}
