package undolog

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/plan"
)

// The limits of one change, backups included.
const (
	maxBytes  = 8 << 20
	maxImages = 500
)

var errTooMuch = fmt.Errorf("one change to a service can be put back only up to %d files and %d MiB; "+
	"take partof= off this rule, and restart with define=", maxImages, maxBytes>>20)

// savedFile is what a path held. Names are bytes, since JSON would spoil those that are not UTF-8.
type savedFile struct {
	Path  []byte    `json:"path"`
	Type  string    `json:"type"`
	Mode  uint32    `json:"mode"`
	UID   int       `json:"uid"`
	GID   int       `json:"gid"`
	Mtime time.Time `json:"mtime"`
	// Content is a plain file's or a link's text. It is not read for a change of access alone.
	Content []byte `json:"content,omitempty"`
	// Xattrs are a plain file's. They are nil if they are not known.
	Xattrs     map[string][]byte `json:"xattrs"`
	AccessOnly bool              `json:"access_only,omitempty"`
	InPlace    bool              `json:"in_place,omitempty"`
	// Backup marks the agent's own copy of a file, which is no reason to restart.
	Backup bool `json:"backup,omitempty"`
}

// Note records what the changes would destroy. They must not be applied if it fails.
func (j *Log) Note(changes []plan.Change) error {
	if j.dry {
		return nil
	}
	before := j.Files
	j.Files = slices.Clone(before)
	var err error
	for _, change := range changes {
		if movesFolder(change) {
			err = errors.New("a folder that is renamed could not be put back; take partof= off this rule")
		}
		if _, ok := change.(plan.Swap); ok {
			err = errors.New("a new policy could not be put back; take partof= off this rule")
		}
		for _, target := range targets(change) {
			if err == nil {
				err = j.note(target)
			}
		}
	}
	if err == nil && len(j.Files) > 0 {
		err = j.save()
	}
	if err != nil {
		j.Files = before
	}
	return err
}

func movesFolder(change plan.Change) bool {
	switch c := change.(type) {
	case plan.Rename:
		return c.File.Type == safefs.Folder
	case plan.SetAside:
		return c.File.Type == safefs.Folder
	}
	return false
}

// targets returns a savedFile, still to be filled in, for each path that a change alters. What goes to the agent's
// repository stays there.
func targets(change plan.Change) []savedFile {
	at := func(path string) savedFile { return savedFile{Path: []byte(path)} }
	backedUp := func(target savedFile, backup string) []savedFile {
		if backup == "" {
			return []savedFile{target}
		}
		return []savedFile{{Path: []byte(backup), Backup: true}, target}
	}
	switch c := change.(type) {
	case plan.Write:
		return backedUp(savedFile{Path: []byte(c.File.Path), InPlace: c.InPlace}, c.Backup.Path)
	case plan.Symlink:
		return backedUp(at(c.File.Path), c.Backup.Path)
	case plan.HardLink:
		return backedUp(at(c.File.Path), c.Backup.Path)
	case plan.Truncate:
		return backedUp(at(c.File.Path), c.CopyTo)
	case plan.SetAside:
		return backedUp(at(c.File.Path), c.To.Path)
	case plan.SetAccess:
		return []savedFile{{Path: []byte(c.File.Path), AccessOnly: true}}
	case plan.Mkdir:
		return []savedFile{at(c.File.Path)}
	case plan.Remove:
		return []savedFile{at(c.File.Path)}
	case plan.Rename:
		return append(backedUp(at(c.To), c.Backup.Path), at(c.File.Path))
	case plan.Compress:
		return []savedFile{at(c.File.Path + ".gz"), at(c.File.Path)}
	}
	return nil
}

func (j *Log) note(m savedFile) error {
	entry, err := j.fs.Lstat(string(m.Path))
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(j.Files, func(known savedFile) bool { return string(known.Path) == entry.Path }); i >= 0 {
		known := &j.Files[i]
		if known.InPlace = known.InPlace || m.InPlace; known.AccessOnly && !m.AccessOnly {
			err = j.fill(known, entry)
			known.AccessOnly = false
		}
		return err
	}
	if !entry.Exists() && entry.Parent.ID == (safefs.ID{}) { // Its folder will be made too.
		if err := j.note(savedFile{Path: []byte(filepath.Dir(entry.Path)), Backup: m.Backup}); err != nil {
			return err
		}
	}
	if len(j.Files) >= maxImages {
		return errTooMuch
	}
	m.Path, m.Type = []byte(entry.Path), entry.Type.String()
	m.Mode, m.UID, m.GID, m.Mtime = entry.Mode, entry.UID, entry.GID, entry.Mtime
	if !m.AccessOnly {
		err = j.fill(&m, entry)
	}
	j.Files = append(j.Files, m)
	return err
}

func (j *Log) fill(m *savedFile, entry safefs.Entry) (err error) {
	if m.Content, err = j.read(entry); err == nil && entry.Type == safefs.Plain {
		m.Xattrs, err = entry.Xattrs()
	}
	return err
}

func (j *Log) read(entry safefs.Entry) ([]byte, error) {
	switch entry.Type {
	case safefs.Missing, safefs.Folder:
		return nil, nil
	case safefs.Link:
		target, err := entry.ReadLink()
		return []byte(target), err
	case safefs.Plain:
		room := maxBytes
		for _, m := range j.Files {
			room -= len(m.Content)
		}
		data, err := entry.Read(int64(max(room, 0)))
		if errors.Is(err, safefs.ErrTooLarge) {
			err = errTooMuch
		}
		return data, err
	}
	return nil, fmt.Errorf("%s is a %s, which could not be put back; take partof= off this rule", entry.Path, entry.Type)
}
