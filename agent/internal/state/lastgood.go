package state

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// Snapshot is the last policy that had no errors, with everything that it imports. The scheduler runs it while a
// newer one is broken.
type Snapshot struct {
	// Policy is the absolute path of the main file.
	Policy string
	Saved  time.Time
	// Files gives each file's text by its path.
	Files map[string]string
}

// storedSnapshot holds texts as bytes, since a policy need not be UTF-8.
type storedSnapshot struct {
	Policy string            `json:"policy"`
	Saved  time.Time         `json:"saved"`
	Files  map[string][]byte `json:"files"`
	SHA256 string            `json:"sha256"`
}

// SnapshotPath is where the copy of a policy lies. policy is an absolute path.
func SnapshotPath(dirs statedir.Dirs, policy string) string {
	return filepath.Join(dirs.Agent, "lastgood-"+PolicyID(policy)+".json")
}

// PolicyID stands for a policy's path in the names of files.
func PolicyID(policy string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(policy))) }

func snapshotFile(path string) File[storedSnapshot] {
	dirs := statedir.Dirs{Agent: filepath.Dir(path)}
	return File[storedSnapshot]{Dirs: dirs, Name: filepath.Base(path), Version: 1, MaxBytes: 128 << 20}
}

// SaveSnapshot replaces the copy of s.Policy, unless it has the same text already.
func SaveSnapshot(dirs statedir.Dirs, s Snapshot) error {
	path := SnapshotPath(dirs, s.Policy)
	if old, err := ReadSnapshot(path); err == nil && maps.Equal(old.Files, s.Files) {
		return nil
	}
	content := storedSnapshot{Policy: s.Policy, Saved: s.Saved, Files: map[string][]byte{}, SHA256: checksumOfFiles(s.Files)}
	for name, text := range s.Files {
		content.Files[name] = []byte(text)
	}
	return snapshotFile(path).Write(content)
}

// ReadSnapshot returns the copy at path. Like any policy, it is refused if others could have written it.
// If there is none, the error matches fs.ErrNotExist.
func ReadSnapshot(path string) (Snapshot, error) {
	for _, name := range []string{filepath.Dir(path), path} {
		if err := trust(name); err != nil {
			return Snapshot{}, err
		}
	}
	content, err := snapshotFile(path).Read()
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Policy: content.Policy, Saved: content.Saved, Files: map[string]string{}}
	for name, text := range content.Files {
		s.Files[name] = string(text)
	}
	if checksumOfFiles(s.Files) != content.SHA256 {
		return Snapshot{}, fmt.Errorf("%s is %w", path, statefile.ErrDamaged)
	}
	return s, nil
}

func trust(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || stat.Uid != 0 && int(stat.Uid) != os.Geteuid() || info.Mode()&0o022 != 0 {
		return fmt.Errorf("another user can write %s, so no policy is taken from it", path)
	}
	return nil
}

func checksumOfFiles(files map[string]string) string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(sum, "%q %d\n%s", name, len(files[name]), files[name])
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}
