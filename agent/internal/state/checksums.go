package state

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"homeostat/agent/internal/host/safefs"
	"homeostat/internal/state/statedir"
)

// maxChecksumBytes holds about 400,000 files.
const maxChecksumBytes = 64 << 20

// Checksums maps the paths of watched files to their SHA-256 digests, in hexadecimal.
type Checksums map[string]string

// Checksum digests a plain file.
func Checksum(ctx context.Context, e safefs.Entry) (string, error) {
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

// checksumsFile is the record for all rules on one path, so that changing a rule's options forgets nothing.
func checksumsFile(dirs statedir.Dirs, subject string) File[Checksums] {
	id := sha256.Sum256([]byte(subject))
	return File[Checksums]{Dirs: dirs, Name: fmt.Sprintf("checksums-%x.json", id[:12]), Version: 1, MaxBytes: maxChecksumBytes}
}

// ReadChecksums returns what is recorded for a rule's path: nil if there is no record. An error may be statefile.ErrDamaged.
func ReadChecksums(dirs statedir.Dirs, subject string) (Checksums, error) {
	stored, err := checksumsFile(dirs, subject).Load()
	if stored == nil {
		return nil, err
	}
	sums := make(Checksums, len(stored))
	for key, sum := range stored {
		if strings.HasPrefix(key, `"`) {
			key, _ = strconv.Unquote(key)
		}
		sums[key] = sum
	}
	return sums, nil
}

// UpdateChecksums records sums, and forgets each path whose sum is empty. It replaces a damaged record.
func UpdateChecksums(dirs statedir.Dirs, subject string, changes Checksums) error {
	return checksumsFile(dirs, subject).Update(func(stored Checksums) (Checksums, error) {
		if stored == nil {
			stored = Checksums{}
		}
		for path, sum := range changes {
			if !utf8.ValidString(path) { // JSON would alter it.
				path = strconv.Quote(path)
			}
			if stored[path] = sum; sum == "" {
				delete(stored, path)
			}
		}
		return stored, nil
	})
}
