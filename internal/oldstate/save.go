//go:build soak

package oldstate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

const warning = `Written by make state-folder. Never edit it: see docs/formats.md.

The keys in key.json, and all tokens, are throwaway test keys. They are public, and protect nothing.
`

// Save adds the state folder at root to the release that `make state-folder` is writing.
func Save(t *testing.T, part Part, root string, written time.Time) {
	t.Helper()
	release := os.Getenv("HOMEOSTAT_NEW_STATE")
	if release == "" {
		t.Fatal("run this through make state-folder")
	}
	to, list := filepath.Join(release, string(part)), written.UTC().Format(time.RFC3339Nano)+"\n"
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		info, gone := os.Lstat(filepath.Join(root, name))
		if err := errors.Join(err, gone); err != nil {
			return err
		}
		if info.IsDir() {
			name += "/"
		}
		list += fmt.Sprintf("%o %s\n", info.Mode().Perm(), name)
		return nil
	})
	err = errors.Join(err, os.CopyFS(to, os.DirFS(root)),
		os.WriteFile(to+".txt", []byte(list), 0o644), os.WriteFile(filepath.Join(release, "README"), []byte(warning), 0o644))
	if err != nil {
		t.Fatal(err)
	}
}
