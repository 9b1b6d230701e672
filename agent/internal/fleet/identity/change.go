package identity

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"homeostat/agent/internal/state"
)

// ErrTaken marks a name that belongs to another key.
var ErrTaken = errors.New("belongs to another key")

// Trust adds peers, all or none. For a key that it knows, it changes the name, and the address if
// one is given. The error may match ErrTaken or ErrRevoked.
func (s *Store) Trust(peers ...Peer) error {
	return s.change(func(v *view) error {
		for _, p := range peers {
			if err := v.trust(p); err != nil {
				return err
			}
		}
		return nil
	})
}

// Revoke refuses a key from now on, even if it brings a token. Its name is free for another key.
func (s *Store) Revoke(word string, now time.Time) (revoked Peer, err error) {
	err = s.change(func(v *view) error {
		i, err := v.find(word)
		if fingerprint, notOne := ParseFingerprint(word); err != nil && notOne == nil {
			i, err = len(v.Peers), nil
			v.Peers = append(v.Peers, Peer{Name: "unknown", Fingerprint: fingerprint})
		}
		if err != nil {
			return err
		}
		if v.Peers[i].Revoked.IsZero() {
			v.Peers[i].Revoked = now
		}
		revoked = v.Peers[i]
		return nil
	})
	return revoked, err
}

// Forget removes a key, trusted or revoked, as if it had never been known.
func (s *Store) Forget(word string) (forgotten Peer, err error) {
	err = s.change(func(v *view) error {
		i, err := v.find(word)
		if err == nil {
			forgotten = v.Peers[i]
			v.Peers = slices.Delete(v.Peers, i, i+1)
		}
		return err
	})
	return forgotten, err
}

// CanTrust returns the error that Trust would, and writes nothing.
func (s *Store) CanTrust(p Peer) error {
	v, err := s.read()
	if err != nil {
		return err
	}
	return v.trust(p)
}

func (s *Store) change(edit func(*view) error) error {
	unlock, err := state.Lock(s.file.Dirs)
	if err != nil {
		return err
	}
	defer unlock()
	v, err := s.read()
	if err != nil {
		return err
	}
	if err := edit(&v); err != nil {
		return err
	}
	slices.SortStableFunc(v.Peers, func(a, b Peer) int { return cmp.Compare(a.Name, b.Name) })
	return s.file.Write(v.trustList)
}

func (v *view) trust(p Peer) error {
	p, err := p.Normal()
	if err != nil {
		return err
	}
	i, known := v.byWord[string(p.Fingerprint)]
	if known && !v.Peers[i].Revoked.IsZero() {
		return fmt.Errorf("the key %s is %w; make a new one, or undo that with envagent key forget", p.Fingerprint, ErrRevoked)
	}
	if j, ok := v.byWord[p.Name]; ok && v.Peers[j].Revoked.IsZero() && v.Peers[j].Fingerprint != p.Fingerprint {
		return fmt.Errorf("the name %s %w; choose another, or first run envagent key revoke %[1]s", p.Name, ErrTaken)
	}
	if known {
		old := &v.Peers[i]
		delete(v.byWord, old.Name)
		old.Name, old.Address, old.Hub = p.Name, cmp.Or(p.Address, old.Address), old.Hub || p.Hub
	} else {
		i, v.Peers = len(v.Peers), append(v.Peers, p)
	}
	v.index(i)
	return nil
}

// Normal checks a peer, and spells it as it is stored.
func (p Peer) Normal() (_ Peer, err error) {
	if p.Name, err = ParseName(p.Name); err != nil {
		return p, err
	}
	if p.Fingerprint, err = ParseFingerprint(string(p.Fingerprint)); err == nil && p.Address != "" {
		p.Address, err = ParseAddress(p.Address)
	}
	return p, err
}
