package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"homeostat/agent/internal/state"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

var (
	// ErrUnknown marks a name or key that is not in the store.
	ErrUnknown = errors.New("not trusted")
	// ErrRevoked marks a key that is trusted no longer.
	ErrRevoked = errors.New("revoked")
)

// Peer is another host's key.
type Peer struct {
	// Name is unique among the peers that are not revoked. A host that gets a new key may keep its name.
	Name        string      `json:"name"`
	Fingerprint Fingerprint `json:"fingerprint"`
	// Address is the HOST:PORT at which it serves, or empty.
	Address string `json:"address,omitempty"`
	// Hub is true if this host joined it, and Enrolled if it joined this host with a token.
	Hub      bool      `json:"hub,omitempty"`
	Enrolled bool      `json:"enrolled,omitempty"`
	Added    time.Time `json:"added,omitzero"`
	Revoked  time.Time `json:"revoked,omitzero"`
}

// Is reports whether a word of a policy is this peer's name or fingerprint.
func (p Peer) Is(word string) bool {
	return word != "" && (strings.EqualFold(word, p.Name) || strings.EqualFold(word, string(p.Fingerprint)))
}

// trustList has peers and tokens in one file, so that spending a token and trusting a key are one step.
type trustList struct {
	Peers  []Peer  `json:"peers"`
	Tokens []Token `json:"tokens,omitempty"`
}

// Store is the keys that a host trusts. Every call sees what other processes have written, at the
// cost of one stat. It is safe for concurrent use.
type Store struct {
	file state.File[trustList]

	mutex sync.Mutex
	// held stays open so that no later version of the file can have the same inode.
	held   *os.File
	info   fs.FileInfo
	cached view
}

// view is an indexed trustList. One that is cached is never changed.
type view struct {
	trustList
	// byWord has fingerprints and names. A name leads to a revoked key only if no other has it.
	byWord map[string]int
}

// Open touches no file.
func Open(dirs statedir.Dirs) *Store {
	return &Store{file: state.File[trustList]{Dirs: dirs, Name: "peers.json", Version: 1, MaxBytes: 32 << 20}}
}

// Find returns the trusted peer with a name or fingerprint. The error may match ErrUnknown or ErrRevoked.
func (s *Store) Find(word string) (Peer, error) {
	v, err := s.view()
	if err != nil {
		return Peer{}, err
	}
	i, err := v.find(word)
	if err != nil {
		return Peer{}, err
	}
	if !v.Peers[i].Revoked.IsZero() {
		return Peer{}, fmt.Errorf("the key of %s is %w", v.Peers[i].Name, ErrRevoked)
	}
	return v.Peers[i], nil
}

// All returns every peer, the revoked ones too, in the order of their names.
func (s *Store) All() ([]Peer, error) {
	v, err := s.view()
	return slices.Clone(v.Peers), err
}

// Trusted is All without the revoked.
func (s *Store) Trusted() ([]Peer, error) {
	peers, err := s.All()
	return slices.DeleteFunc(peers, func(p Peer) bool { return !p.Revoked.IsZero() }), err
}

// Hubs returns the trusted peers that this host has joined: none for a host on its own.
func (s *Store) Hubs() ([]Peer, error) {
	peers, err := s.Trusted()
	return slices.DeleteFunc(peers, func(p Peer) bool { return !p.Hub }), err
}

func (s *Store) view() (view, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	now, err := os.Lstat(s.file.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return view{}, nil
	}
	if err == nil && s.held != nil && os.SameFile(now, s.info) && now.ModTime().Equal(s.info.ModTime()) && now.Size() == s.info.Size() {
		return s.cached, nil
	}
	if s.held != nil {
		_ = s.held.Close()
		s.held = nil
	}
	// Opened before it is read: if it is replaced in between, the next call reads it again.
	held, err := statefile.Open(s.file.Path(), os.O_RDONLY)
	if err != nil {
		return view{}, err
	}
	if s.info, err = held.Stat(); err == nil {
		s.cached, err = s.read()
	}
	if err != nil {
		return view{}, errors.Join(err, held.Close())
	}
	s.held = held
	return s.cached, nil
}

func (s *Store) read() (view, error) {
	l, err := s.file.Read()
	if err == nil && slices.ContainsFunc(l.Peers, func(p Peer) bool { sound, err := p.Normal(); return err != nil || sound != p }) {
		err = fmt.Errorf("%s is %w", s.file.Path(), statefile.ErrDamaged)
	}
	switch {
	case errors.Is(err, statefile.ErrDamaged):
		return view{}, fmt.Errorf("%w, so no key is trusted; restore it, or remove it and enrol again", err)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return view{}, err
	}
	v := view{l, make(map[string]int, 2*len(l.Peers))}
	for i := range l.Peers {
		v.index(i)
	}
	return v, nil
}

func (v *view) index(i int) {
	p := v.Peers[i]
	v.byWord[string(p.Fingerprint)] = i
	if _, taken := v.byWord[p.Name]; !taken || p.Revoked.IsZero() {
		v.byWord[p.Name] = i
	}
}

func (v *view) find(word string) (int, error) {
	i, ok := v.byWord[strings.ToLower(word)]
	if !ok {
		return 0, fmt.Errorf("%.80q is %w; see envagent key list", word, ErrUnknown)
	}
	return i, nil
}
