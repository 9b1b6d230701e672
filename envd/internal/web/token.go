package web

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"homeostat/internal/atomicfile"
	"homeostat/internal/plaintext"
)

const (
	// linkFile holds the latest link, and with it the token.
	linkFile     = "link"
	maxLinkBytes = 1 << 10
)

var linkForm = regexp.MustCompile(`^http://[][0-9A-Za-z.:%_-]+/\?token=([A-Z2-7]{26,})$`)

// ReadLink returns the link that was last saved in the daemon's folder. A damaged one does not exist.
func ReadLink(daemonDir string) (string, error) {
	text, err := plaintext.ReadFile(filepath.Join(daemonDir, linkFile), maxLinkBytes)
	link := strings.TrimSpace(string(text))
	if err == nil && !linkForm.MatchString(link) {
		return "", os.ErrNotExist
	}
	return link, err
}

// SaveLink keeps the link where only the daemon's user can read it.
func SaveLink(daemonDir, link string) error {
	return atomicfile.Write(filepath.Join(daemonDir, linkFile), []byte(link+"\n"), 0o600)
}

// DropLink forgets the saved link, and with it the token.
func DropLink(daemonDir string) error {
	if err := os.Remove(filepath.Join(daemonDir, linkFile)); !os.IsNotExist(err) {
		return err
	}
	return nil
}

// Token returns that of the saved link, so that bookmarks outlast a restart, or else 130 new random bits.
func Token(daemonDir string) string {
	if link, err := ReadLink(daemonDir); err == nil {
		return linkForm.FindStringSubmatch(link)[1]
	}
	return rand.Text()
}
