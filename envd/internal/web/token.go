package web

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"homeostat/internal/state/statefile"
)

// linkFile holds the latest link, and with it the token.
const linkFile = "link.json"

var linkForm = regexp.MustCompile(`^http://[][0-9A-Za-z.:%_-]+/\?token=([A-Z2-7]{26,})$`)

// ErrBadLink is for a saved link that is of no use.
var ErrBadLink = errors.New(linkFile + " is damaged or from a newer envd, so the page gets a new token when envd starts")

type savedLink struct {
	Link string `json:"link"`
}

func linkIn(daemonDir string) statefile.File[savedLink] {
	return statefile.File[savedLink]{Path: filepath.Join(daemonDir, linkFile), Version: 1, MaxBytes: 1 << 10}
}

// ReadLink returns the link that was last saved in the daemon's folder.
func ReadLink(daemonDir string) (string, error) {
	saved, err := linkIn(daemonDir).Read()
	if errors.Is(err, statefile.ErrDamaged) || errors.Is(err, statefile.ErrNewer) || err == nil && !linkForm.MatchString(saved.Link) {
		return "", ErrBadLink
	}
	return saved.Link, err
}

// SaveLink keeps the link where only the daemon's user can read it.
func SaveLink(daemonDir, link string) error { return linkIn(daemonDir).Write(savedLink{link}) }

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
