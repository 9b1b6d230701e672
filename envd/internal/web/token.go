package web

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"homeostat/internal/atomicfile"
	"homeostat/internal/checkedjson"
	"homeostat/internal/plaintext"
)

const (
	// linkFile holds the latest link, and with it the token.
	linkFile     = "link.json"
	linkVersion  = 1
	maxLinkBytes = 1 << 10
)

var linkForm = regexp.MustCompile(`^http://[][0-9A-Za-z.:%_-]+/\?token=([A-Z2-7]{26,})$`)

// ErrBadLink is for a saved link that is of no use.
var ErrBadLink = errors.New(linkFile + " is damaged or from a newer envd, so the page gets a new token when envd starts")

type savedLink struct {
	Version int    `json:"version"`
	Link    string `json:"link"`
}

// ReadLink returns the link that was last saved in the daemon's folder.
func ReadLink(daemonDir string) (string, error) {
	data, err := plaintext.ReadFile(filepath.Join(daemonDir, linkFile), maxLinkBytes)
	if err != nil {
		return "", err
	}
	var saved savedLink
	if checkedjson.Unmarshal(data, &saved) != nil || saved.Version != linkVersion || !linkForm.MatchString(saved.Link) {
		return "", ErrBadLink
	}
	return saved.Link, nil
}

// SaveLink keeps the link where only the daemon's user can read it.
func SaveLink(daemonDir, link string) error {
	data, err := checkedjson.Marshal(savedLink{Version: linkVersion, Link: link})
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(daemonDir, linkFile), append(data, '\n'), 0o600)
}

// DropLink forgets the saved link, and with it the token.
func DropLink(daemonDir string) error {
	if err := os.Remove(filepath.Join(daemonDir, linkFile)); !os.IsNotExist(err) {
		return err
	}
	return nil
}

// Token returns that of the saved link, so that bookmarks outlast a restart, or else 130 new random bits
// and why they were needed.
func Token(daemonDir string) (string, error) {
	link, err := ReadLink(daemonDir)
	if err != nil {
		return rand.Text(), err
	}
	return linkForm.FindStringSubmatch(link)[1], nil
}
