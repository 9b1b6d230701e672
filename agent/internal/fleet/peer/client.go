// Package peer carries requests between hosts, over HTTPS with mutual TLS 1.3. Each side knows the
// other by its key alone: no authority, DNS name or clock has a say.
package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

const (
	connectTime = 10 * time.Second
	// maxRequestTime bounds a request with its answer, however steadily the bytes come.
	maxRequestTime = time.Hour
	maxHeaderBytes = 16 << 10
	maxReasonBytes = 1000
)

// ErrWrongKey means that whoever answers at a peer's address is not that peer.
var ErrWrongKey = errors.New("the server has another key")

// Refusal is a server's answer with a status of 400 or more.
type Refusal struct { //nolint:errname // The noun says it.
	Peer   string
	Status int
	// Reason is the server's text, safe for a terminal.
	Reason string
}

func (r *Refusal) Error() string { return r.Peer + " answers: " + r.Reason }

// Client asks one peer. It is safe for concurrent use, and keeps its connections until Close.
type Client struct {
	Peer identity.Peer
	// IdleTimeout is how long the peer may be silent: 30 s, unless changed before the first request.
	IdleTimeout time.Duration

	transport *http.Transport
	store     *identity.Store
	met       atomic.Pointer[time.Time]
}

// Dial makes a client for a trusted peer's name or fingerprint. It connects at the first request.
// The error may match identity.ErrUnknown, ErrRevoked or ErrNoKey.
func Dial(dirs statedir.Dirs, word string) (*Client, error) {
	store := identity.Open(dirs)
	to, err := store.Find(word)
	if err != nil {
		return nil, err
	}
	if to.Address == "" {
		return nil, fmt.Errorf("%s has no address; give it one with envagent key trust %[1]s %s --address HOST", to.Name, to.Fingerprint)
	}
	key, err := identity.LoadKey(dirs)
	if err != nil {
		return nil, err
	}
	c := NewClient(key, to)
	c.store = store
	return c, nil
}

// NewClient is Dial without a state folder.
func NewClient(key identity.Key, to identity.Peer) *Client {
	c := &Client{Peer: to, IdleTimeout: 30 * time.Second}
	c.transport = &http.Transport{
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: connectTime}).DialContext(ctx, network, to.Address)
			if err != nil {
				return nil, err
			}
			return idleTimeoutConn{conn, c.IdleTimeout}, nil
		},
		TLSClientConfig: &tls.Config{
			MinVersion:         tls.VersionTLS13,
			Certificates:       []tls.Certificate{key.Certificate},
			InsecureSkipVerify: true, //nolint:gosec // VerifyConnection pins the key instead.
			VerifyConnection: func(state tls.ConnectionState) error {
				if shown := identity.FingerprintOf(state.PeerCertificates[0]); shown != to.Fingerprint {
					return fmt.Errorf("%w than %s; check the address, and compare with envagent key on that host", ErrWrongKey, to.Fingerprint)
				}
				return nil
			},
		},
		TLSHandshakeTimeout:    3 * connectTime, // A full server keeps its callers waiting.
		MaxResponseHeaderBytes: maxHeaderBytes,
		MaxConnsPerHost:        4,
		IdleConnTimeout:        5 * time.Second, // Less than the server's, lest a request meet a closing connection.
		DisableCompression:     true,
	}
	return c
}

// Do sends a request for a path with its query, already escaped. header and body may be nil.
// A status of 400 or more is a *Refusal. The caller bounds what it reads of the body, and closes it.
func (c *Client) Do(ctx context.Context, method, path string, header http.Header, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://peer.invalid/"+strings.TrimPrefix(path, "/"), body)
	if err != nil {
		return nil, err
	}
	if header != nil {
		request.Header = header
	}
	client := http.Client{Transport: c.transport, Timeout: maxRequestTime, CheckRedirect: func(*http.Request, []*http.Request) error {
		return errors.New("the server redirects the request")
	}}
	response, err := client.Do(request)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if errors.Is(err, ErrWrongKey) {
		return nil, fmt.Errorf("%s at %s: %w", c.Peer.Name, c.Peer.Address, err)
	} else if err != nil {
		return nil, fmt.Errorf("cannot reach %s at %s: %w", c.Peer.Name, c.Peer.Address, err)
	}
	c.met.Store(new(time.Now()))
	if response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, maxReasonBytes))
	if text = bytes.TrimSpace(text); len(text) == 0 {
		text = []byte(response.Status)
	}
	return nil, &Refusal{c.Peer.Name, response.StatusCode, plaintext.Safe(string(text))}
}

// Call sends in as JSON, and decodes an answer of at most maxBytes into out. Either may be nil.
func (c *Client) Call(ctx context.Context, method, path string, in, out any, maxBytes int64) error {
	var body io.Reader
	if in != nil {
		data, err := json.Marshal(in)
		if err != nil {
			return err
		}
		body = bytes.NewReader(data)
	}
	response, err := c.Do(ctx, method, path, nil, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxBytes+1))
	switch {
	case err != nil || out == nil:
	case int64(len(data)) > maxBytes:
		err = fmt.Errorf("it is over the limit of %d bytes", maxBytes)
	default:
		err = json.Unmarshal(data, out)
	}
	if err != nil {
		return fmt.Errorf("cannot read the answer of %s: %w", c.Peer.Name, err)
	}
	return nil
}

// Close ends idle connections. If the client came from Dial and was answered, it records the peer
// as seen, for which it takes state.Lock.
func (c *Client) Close() error {
	c.transport.CloseIdleConnections()
	if met := c.met.Swap(nil); met != nil && c.store != nil {
		return c.store.Saw(map[identity.Fingerprint]time.Time{c.Peer.Fingerprint: *met})
	}
	return nil
}

// idleTimeoutConn fails once no bytes have moved, either way, for a while.
type idleTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c idleTimeoutConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(p)
}

func (c idleTimeoutConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}
