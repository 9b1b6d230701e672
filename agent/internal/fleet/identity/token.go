package identity

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"
)

// ErrBadToken does not say which, since it is told to strangers.
var ErrBadToken = errors.New("the token is wrong, expired or used up; make another on the hub with envagent key token")

// Token lets keys enrol themselves. Its secret is not stored.
type Token struct {
	Digest  string    `json:"sha256"`
	Expires time.Time `json:"expires"`
	// Uses is how many more keys it admits.
	Uses int `json:"uses"`
	// Name, if not empty, is given to the key, whatever it asks to be called.
	Name string `json:"name,omitempty"`
}

func digest(secret string) string {
	sum := sha256.Sum256([]byte(strings.ToUpper(strings.TrimSpace(secret))))
	return hex.EncodeToString(sum[:])
}

func (t Token) isSpent(now time.Time) bool { return t.Uses <= 0 || !now.Before(t.Expires) }

// Invite stores a token, of which it sets the Digest, and returns its secret of 128 bits.
func (s *Store) Invite(t Token, now time.Time) (secret string, err error) {
	secret = rand.Text()
	t.Digest = digest(secret)
	return secret, s.change(func(v *view) error {
		v.Tokens = append(slices.DeleteFunc(v.Tokens, func(old Token) bool { return old.isSpent(now) }), t)
		return nil
	})
}

// Tokens returns those that can still be used.
func (s *Store) Tokens(now time.Time) ([]Token, error) {
	v, err := s.view()
	return slices.DeleteFunc(slices.Clone(v.Tokens), func(t Token) bool { return t.isSpent(now) }), err
}

// CancelTokens ends every token.
func (s *Store) CancelTokens() error {
	return s.change(func(v *view) error {
		v.Tokens = nil
		return nil
	})
}

// Enrol trusts a key for one use of a token, and returns it as stored. A key that is trusted
// already spends nothing and changes nothing, so a host whose answer was lost may ask again.
// The error may match ErrBadToken, ErrTaken or ErrRevoked.
func (s *Store) Enrol(secret string, p Peer, now time.Time) (Peer, error) {
	if known, err := s.Find(string(p.Fingerprint)); !errors.Is(err, ErrUnknown) {
		return known, err
	}
	wanted := digest(secret)
	fits := func(t Token) bool { return t.Digest == wanted && !t.isSpent(now) }
	// A stranger's guess must not cost the lock, or a reading of the file.
	if v, err := s.view(); err == nil && !slices.ContainsFunc(v.Tokens, fits) {
		return Peer{}, ErrBadToken
	}
	err := s.change(func(v *view) error {
		i := slices.IndexFunc(v.Tokens, fits)
		if i < 0 {
			return ErrBadToken
		}
		if v.Tokens[i].Name != "" {
			p.Name = v.Tokens[i].Name
		}
		v.Tokens[i].Uses--
		return v.trust(Peer{Name: p.Name, Fingerprint: p.Fingerprint, Address: p.Address, Enrolled: true, Added: now})
	})
	if err != nil {
		return Peer{}, err
	}
	return s.Find(string(p.Fingerprint))
}
