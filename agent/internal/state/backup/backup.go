// Package backup is the agent's private repository of what it has replaced, disabled or moved aside.
//
// Each run that keeps something has a folder, named by the start of the run. In it, item N is the folder N,
// which holds the object under its own name, and the note N.json, which says what the object was.
// The note is written first, so that no object is without one.
package backup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/state"
	"homeostat/internal/state/atomicfile"
	"homeostat/internal/state/statedir"
)

// Folder is the repository's name in the agent's folder.
const Folder = "backups"

const (
	runLayout = "20060102T150405.000Z"
	// A run may take smallBytes however full the disk is, so that settings can still be mended. Beyond that
	// it leaves a twentieth of the file system free, or maxReserveBytes if that is less.
	smallBytes      = 1 << 20
	maxReserveBytes = 1 << 30
	// maxDisplaced bounds the displaced items of one path, since those are never dropped.
	maxDisplaced = 100
)

// Reason is why an object was kept.
type Reason string

const (
	// Replaced is the old content of a file.
	Replaced Reason = "replaced"
	// Version is Replaced, by a rule that asks for every version to be kept.
	Version Reason = "version"
	// Disabled was taken away by a disable rule.
	Disabled Reason = "disabled"
	// Displaced stood in the way of an object of another type.
	Displaced Reason = "displaced"
)

// Permanent is true if the object has no successor, so that only a person may delete it.
func (r Reason) Permanent() bool { return r != Replaced && r != Version }

// Item is an object as it was before the agent kept it.
type Item struct {
	// Path is where the object was, and At is where it is kept.
	Path   string `json:"path"`
	At     string `json:"kept_at,omitempty"`
	Reason Reason `json:"reason"`
	Type   string `json:"type"`
	// Mode is in octal, as in "0644".
	Mode  string `json:"mode"`
	UID   int    `json:"uid"`
	GID   int    `json:"gid"`
	Bytes int64  `json:"bytes"`
	// Digest is that of a plain file's content, unless it is large.
	Digest string    `json:"digest,omitempty"`
	Atime  time.Time `json:"atime,omitzero"`
	Mtime  time.Time `json:"mtime,omitzero"`
	// Gone is set by a reader who finds nothing at At. It is never stored.
	Gone bool `json:"gone,omitempty"`
}

// ItemOf describes an object that is about to be kept.
func ItemOf(e safefs.Entry, reason Reason) Item {
	return Item{
		Path: e.Path, Reason: reason, Type: e.Type.String(), Mode: fmt.Sprintf("%04o", e.Mode), UID: e.UID, GID: e.GID,
		Bytes: e.Size, Digest: digestOf(e), Atime: encodable(e.Atime), Mtime: encodable(e.Mtime),
	}
}

// Intact reports whether the object that is kept is still what the item says, as far as that can be told.
func (i Item) Intact(kept safefs.Entry) bool {
	if i.Digest != "" {
		return digestOf(kept) == i.Digest
	}
	return kept.Type != safefs.Plain || kept.Size >= i.Bytes
}

// encodable is zero for a time that JSON cannot hold, which a file's owner is free to set.
func encodable(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}

// note is the stored form of an Item. It leaves out At, so that the state folder can be moved.
type note struct {
	Item
	// RawPath is Path again, since JSON spoils a name that is not UTF-8.
	RawPath []byte `json:"raw_path"`
	// Run is the start of the run, as its record has it.
	Run time.Time `json:"run"`
}

// Repository is the repository as one run sees it. Other runs may use it at the same time.
type Repository struct {
	Dirs statedir.Dirs
	// Run is when the run started.
	Run time.Time

	// number is that of the run's latest item, and bytes is what it has been admitted to copy.
	number int
	bytes  int64
	// displaced counts such items of earlier runs, by path. It is nil until it is needed.
	displaced map[string]int
}

func (r *Repository) root() string { return filepath.Join(r.Dirs.Agent, Folder) }

func (r *Repository) runName() string { return r.Run.UTC().Format(runLayout) }

func (r *Repository) noteFile(run, number string) state.File[note] {
	return state.File[note]{Dirs: r.Dirs, Name: filepath.Join(Folder, run, number+".json"), Version: 1, MaxBytes: 1 << 20}
}

// Add notes an item, and returns it with the path at which the caller is to put the object.
func (r *Repository) Add(item Item) (Item, error) {
	if item.Reason == Displaced && r.timesDisplaced(item.Path) >= maxDisplaced {
		if item.Type == safefs.Folder.String() {
			return item, fmt.Errorf("it was moved aside %d times already, and %s holds them all", maxDisplaced, r.root())
		}
		item.Reason = Replaced // Some program keeps putting it back.
	}
	folder, err := r.newItemFolder()
	if err != nil {
		return item, err
	}
	stored := note{Item: item, RawPath: []byte(item.Path), Run: r.Run.UTC().Truncate(time.Millisecond)}
	item.At = filepath.Join(folder, filepath.Base(item.Path))
	if err := r.noteFile(r.runName(), filepath.Base(folder)).Write(stored); err != nil {
		Drop(item)
		return item, err
	}
	return item, nil
}

// newItemFolder returns a path that leads through no link.
func (r *Repository) newItemFolder() (string, error) {
	run := filepath.Join(r.root(), r.runName())
	if err := r.Dirs.MakeForAgent(); err != nil {
		return "", err
	}
	for _, folder := range []string{r.root(), run} {
		if err := atomicfile.MkdirAsSelf(folder, 0o700); err != nil {
			return "", err
		}
	}
	if r.number == 0 {
		if err := errors.Join(state.Sync(r.Dirs.Agent), state.Sync(r.root())); err != nil {
			return "", err
		}
	}
	for {
		r.number++
		folder := filepath.Join(run, strconv.Itoa(r.number))
		if err := os.Mkdir(folder, 0o700); err == nil {
			return filepath.EvalSymlinks(folder)
		} else if !errors.Is(err, fs.ErrExist) { // Another run may have begun in the same millisecond.
			return "", err
		}
	}
}

func (r *Repository) timesDisplaced(path string) int {
	if r.displaced == nil {
		r.displaced = map[string]int{}
		for _, item := range r.all() {
			if item.Reason == Displaced && exists(item.At) {
				r.displaced[item.Path]++
			}
		}
	}
	return r.displaced[path]
}

// Admit refuses a copy of so many bytes to a new name in the repository if it would fill the disk.
func (r *Repository) Admit(to safefs.Entry, bytes int64) error {
	if r.bytes+bytes > smallBytes {
		space, err := to.Space()
		if err != nil {
			return err
		}
		if space.Available-bytes < min((space.Used+space.Available)/20, maxReserveBytes) {
			return fmt.Errorf("%d more bytes would leave too little room on the disk of %s", bytes, r.root())
		}
	}
	r.bytes += bytes
	return nil
}

// Drop deletes an item that Add returned. What cannot be deleted is left for Prune.
func Drop(item Item) {
	folder := filepath.Dir(item.At)
	if os.RemoveAll(folder) == nil {
		_ = os.Remove(folder + ".json")
		_ = os.Remove(filepath.Dir(folder)) // The run's folder goes with its last item.
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
