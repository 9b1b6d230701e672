// Package checksum remembers what watched files held, so that a change to one can be reported.
package checksum

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"unicode/utf8"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/statefile"
	"homeostat/internal/statedir"
)

// maxBytes holds about 400,000 files.
const maxBytes = 64 << 20

// Sums maps paths to SHA-256 digests, in hexadecimal.
type Sums map[string]string

// Of digests a plain file.
func Of(ctx context.Context, e safefs.Entry) (string, error) {
	file, err := e.Open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	for err == nil {
		if _, err = io.CopyN(hash, file, 16<<20); err == nil {
			err = ctx.Err()
		}
	}
	if !errors.Is(err, io.EOF) {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// fileOf is the record for all rules on one path, so that changing a rule's options forgets nothing.
func fileOf(dirs statedir.Dirs, subject string) statefile.File[Sums] {
	id := sha256.Sum256([]byte(subject))
	return statefile.File[Sums]{Dirs: dirs, Name: fmt.Sprintf("checksums-%x.json", id[:12]), Version: 1, MaxBytes: maxBytes}
}

// Read returns what is recorded for a rule's path: nil if there is no record. An error may be statefile.ErrDamaged.
func Read(dirs statedir.Dirs, subject string) (Sums, error) {
	stored, err := fileOf(dirs, subject).Read()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	sums := make(Sums, len(stored))
	for key, sum := range stored {
		if strings.HasPrefix(key, `"`) {
			key, _ = strconv.Unquote(key)
		}
		sums[key] = sum
	}
	return sums, nil
}

// Update records sums, and forgets each path whose sum is empty. It replaces a damaged record.
func Update(dirs statedir.Dirs, subject string, changes Sums) error {
	file := fileOf(dirs, subject)
	unlock, err := file.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := file.Read()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, statefile.ErrDamaged) {
		stored = Sums{}
	} else if err != nil {
		return err
	}
	for path, sum := range changes {
		if !utf8.ValidString(path) { // JSON would alter it.
			path = strconv.Quote(path)
		}
		if stored[path] = sum; sum == "" {
			delete(stored, path)
		}
	}
	return file.Write(stored)
}
