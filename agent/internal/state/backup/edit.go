package backup

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"homeostat/agent/internal/host/safefs"
)

// maxDigested is the largest file that is known by its content. A larger one goes by its size and time.
const maxDigested = 1 << 20

// Edit is what one change made of an object.
type Edit struct {
	Path string `json:"path"`
	Was  State  `json:"was"`
	Left State  `json:"left"`
	// AccessOnly is true if only its mode or owners were changed.
	AccessOnly bool `json:"access_only,omitempty"`
}

// State is enough of an object to tell whether it has changed.
type State struct {
	Type string `json:"type"`
	// Mode is in Unix's own numbering.
	Mode uint32 `json:"mode_bits,omitempty"`
	UID  int    `json:"uid,omitempty"`
	GID  int    `json:"gid,omitempty"`
	// Content stands for a file's bytes or a link's target. It is empty where they do not matter.
	Content string `json:"content,omitempty"`
}

// EditOf describes a change that has just been made.
func EditOf(was, now safefs.Entry, accessOnly bool) Edit {
	return Edit{Path: was.Path, Was: StateOf(was, false), Left: StateOf(now, !accessOnly), AccessOnly: accessOnly}
}

// StateOf reads the object only for its content.
func StateOf(e safefs.Entry, content bool) State {
	s := State{Type: e.Type.String(), Mode: e.Mode, UID: e.UID, GID: e.GID}
	switch {
	case content && e.Type == safefs.Link:
		target, _ := e.ReadLink() // One that cannot be read differs from any that can.
		s.Content = fmt.Sprintf("%.16x", sha256.Sum256([]byte(target)))
	case content && e.Type == safefs.Plain:
		s.Content = cmp.Or(digestOf(e), fmt.Sprintf("%d bytes at %d", e.Size, e.Mtime.UnixNano()))
	}
	return s
}

// digestOf is empty for all but a plain file that can be read, and is not too large.
func digestOf(e safefs.Entry) string {
	if e.Type != safefs.Plain || e.Size > maxDigested {
		return ""
	}
	data, err := e.Read(maxDigested)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%.16x", sha256.Sum256(data))
}
