// Package identity keeps a host's key, and the keys that it trusts. A peer is its key: names are
// local labels for keys, and addresses only say where to look.
package identity

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// ErrNoKey means that the host has never made a key.
var ErrNoKey = errors.New("this host has no key; make one with envagent key, or enrol with envagent join")

// Key is a host's Ed25519 key.
type Key struct {
	Fingerprint Fingerprint
	// Certificate only carries the key through TLS. Its names and dates mean nothing.
	Certificate tls.Certificate
}

type storedKey struct {
	Seed []byte `json:"ed25519_seed"`
}

func keyFile(dirs statedir.Dirs) state.File[storedKey] {
	return state.File[storedKey]{Dirs: dirs, Name: "key.json", Version: 1, MaxBytes: 4096}
}

// NewKey makes a key that is stored nowhere.
func NewKey() (Key, error) { return keyFrom(newSeed()) }

// LoadKey reads the host's key, and writes nothing.
func LoadKey(dirs statedir.Dirs) (Key, error) {
	file := keyFile(dirs)
	stored, err := file.Read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Key{}, ErrNoKey
	case errors.Is(err, statefile.ErrDamaged), err == nil && len(stored.Seed) != ed25519.SeedSize:
		return Key{}, fmt.Errorf("%s is %w; restore it, or remove it and enrol this host again", file.Path(), statefile.ErrDamaged)
	case err != nil:
		return Key{}, err
	}
	if info, err := os.Stat(file.Path()); err == nil && info.Mode().Perm()&0o077 != 0 {
		return Key{}, fmt.Errorf("the private key %s is open to other users; chmod 600 it, and replace it if anyone may have read it", file.Path())
	}
	return keyFrom(stored.Seed)
}

// EnsureKey reads the host's key, or makes it if there is none. It never replaces one.
func EnsureKey(dirs statedir.Dirs) (Key, error) {
	if key, err := LoadKey(dirs); !errors.Is(err, ErrNoKey) {
		return key, err
	}
	unlock, err := state.Lock(dirs)
	if err != nil {
		return Key{}, err
	}
	defer unlock()
	if key, err := LoadKey(dirs); !errors.Is(err, ErrNoKey) {
		return key, err
	}
	if err := keyFile(dirs).Write(storedKey{newSeed()}); err != nil {
		return Key{}, err
	}
	return LoadKey(dirs)
}

func newSeed() []byte {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // It never fails.
	return seed
}

func keyFrom(seed []byte) (Key, error) {
	private := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{CommonName: "homeostat"},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC), // RFC 5280: no expiry.
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	if err != nil {
		return Key{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return Key{}, err
	}
	return Key{FingerprintOf(leaf), tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}}, nil
}
