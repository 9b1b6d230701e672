package identity

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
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

func (s *Store) seenFile() state.File[map[Fingerprint]time.Time] {
	return state.File[map[Fingerprint]time.Time]{Dirs: s.file.Dirs, Name: "seen.json", Version: 1, MaxBytes: s.file.MaxBytes}
}

// LastSeen says when each peer last proved its key, as a client or as a server. What a running
// server has seen may be ten seconds late. A damaged record counts as empty.
func (s *Store) LastSeen() (map[Fingerprint]time.Time, error) {
	seen, err := s.seenFile().Read()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, statefile.ErrDamaged) {
		return map[Fingerprint]time.Time{}, nil
	}
	return seen, err
}

// Saw adds to the record, and drops from it the keys that have been forgotten.
func (s *Store) Saw(sightings map[Fingerprint]time.Time) error {
	unlock, err := state.Lock(s.file.Dirs)
	if err != nil {
		return err
	}
	defer unlock()
	v, err := s.view()
	if err != nil {
		return err
	}
	seen, err := s.LastSeen()
	if err != nil {
		return err
	}
	maps.Copy(seen, sightings)
	maps.DeleteFunc(seen, func(key Fingerprint, _ time.Time) bool {
		_, known := v.byWord[string(key)]
		return !known
	})
	return s.seenFile().Replace(seen)
}
