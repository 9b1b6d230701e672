package fleet

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/internal/state/statedir"
)

// ErrBadRequest marks an error of Keys, Join or Serve that is in what the caller gave.
var ErrBadRequest = errors.New("bad request")

type requestError struct{ error }

func (e requestError) Unwrap() []error { return []error{e.error, ErrBadRequest} }

func badRequest(err error) error {
	if err == nil {
		return nil
	}
	return requestError{err}
}

// markBadRequest marks the errors of the trust store that other arguments would avoid.
func markBadRequest(err error) error {
	if errors.Is(err, identity.ErrUnknown) || errors.Is(err, identity.ErrTaken) || errors.Is(err, identity.ErrRevoked) {
		return badRequest(err)
	}
	return err
}

// Keys are a host's own key, and those that it trusts. A running server sees each change at once.
type Keys struct{ Dirs statedir.Dirs }

// Peer is another host's key.
type Peer struct {
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
	// Address is the HOST:PORT at which it serves, or empty.
	Address string `json:"address,omitempty"`
	// Hub is true if this host joined it.
	Hub      bool      `json:"is_hub"`
	Added    time.Time `json:"added,omitzero"`
	Revoked  time.Time `json:"revoked,omitzero"`
	LastSeen time.Time `json:"last_seen,omitzero"`
}

func peerOf(p identity.Peer) Peer {
	return Peer{Name: p.Name, Fingerprint: string(p.Fingerprint), Address: p.Address, Hub: p.Hub, Added: p.Added, Revoked: p.Revoked}
}

// Own returns the fingerprint of the host's key, which it makes if there is none.
func (k Keys) Own() (string, error) {
	key, err := identity.EnsureKey(k.Dirs)
	return string(key.Fingerprint), err
}

// List returns the peers, revoked ones too, by name.
func (k Keys) List() ([]Peer, error) {
	store := identity.Open(k.Dirs)
	all, err := store.All()
	if err != nil {
		return nil, err
	}
	seen, err := store.LastSeen()
	peers := make([]Peer, len(all))
	for i, p := range all {
		peers[i] = peerOf(p)
		peers[i].LastSeen = seen[p.Fingerprint]
	}
	return peers, err
}

// Trust binds a name to a key. For a key that is trusted already it changes the name and, unless
// that is empty, the address.
func (k Keys) Trust(name, fingerprint, address string, now time.Time) (Peer, error) {
	p, err := identity.Peer{Name: name, Fingerprint: identity.Fingerprint(fingerprint), Address: address, Added: now}.Normal()
	if err != nil {
		return Peer{}, badRequest(err)
	}
	store := identity.Open(k.Dirs)
	if err = store.Trust(p); err == nil {
		p, err = store.Find(string(p.Fingerprint))
	}
	return peerOf(p), markBadRequest(err)
}

// Revoke refuses the key with a name or fingerprint from now on, even if it brings a token.
func (k Keys) Revoke(word string, now time.Time) (Peer, error) {
	p, err := identity.Open(k.Dirs).Revoke(word, now)
	return peerOf(p), markBadRequest(err)
}

// Forget removes the key with a name or fingerprint, whether trusted or revoked.
func (k Keys) Forget(word string) (Peer, error) {
	p, err := identity.Open(k.Dirs).Forget(word)
	return peerOf(p), markBadRequest(err)
}

// Invitation is what a host needs to join this one.
type Invitation struct {
	// Address is a guess at where others reach this host's server.
	Address     string    `json:"address"`
	Token       string    `json:"token"`
	Fingerprint string    `json:"fingerprint"`
	Expires     time.Time `json:"expires"`
	Uses        int       `json:"uses"`
	// Name, if not empty, is what the host that joins will be called.
	Name string `json:"name,omitempty"`
}

// Invite makes a token for a number of hosts. One with a name is for that host alone.
func (k Keys) Invite(name string, uses int, now, expires time.Time) (_ Invitation, err error) {
	if uses < 1 || name != "" && uses > 1 {
		return Invitation{}, badRequest(errors.New("a token is for at least one host, and for exactly one if it has a name"))
	}
	if name != "" {
		if name, err = identity.ParseName(name); err != nil {
			return Invitation{}, badRequest(err)
		}
	}
	own, err := k.Own()
	if err != nil {
		return Invitation{}, err
	}
	secret, err := identity.Open(k.Dirs).Invite(identity.Token{Name: name, Uses: uses, Expires: expires}, now)
	return Invitation{k.ownAddress(), secret, own, expires, uses, name}, err
}

// ownAddress is the host's name, but follows a running server that is bound to one address or another port.
func (k Keys) ownAddress() string {
	host, _ := os.Hostname()
	host = cmp.Or(host, "HUB")
	text, _ := os.ReadFile(addressFile(k.Dirs))
	bound, err := netip.ParseAddrPort(strings.TrimSpace(string(text)))
	if err != nil {
		return host
	}
	if !bound.Addr().IsUnspecified() {
		host = bound.Addr().String()
	}
	if bound.Port() == identity.DefaultPort {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(bound.Port())))
}

// CancelTokens ends every token, and returns how many could still have been used.
func (k Keys) CancelTokens(now time.Time) (int, error) {
	store := identity.Open(k.Dirs)
	tokens, err := store.Tokens(now)
	if err != nil {
		return 0, err
	}
	return len(tokens), store.CancelTokens()
}
