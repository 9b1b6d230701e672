// Package oldstate gives tests the state folders that releases have written. See docs/formats.md.
//
// testdata has a folder for each release, with one part for each host. Git keeps neither modes nor
// empty folders, so PART.txt lists them, below a line with the time of writing.
package oldstate

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"homeostat/internal/state/statedir"
)

//go:embed all:testdata
var stored embed.FS

// Part is one host's state.
type Part string

// Web is a host that has joined Hub.
const (
	Daemon Part = "daemon"
	Web    Part = "web"
	Hub    Part = "hub"
)

// State is a copy, which a test may change.
type State struct {
	statedir.Dirs
	// Root holds the folders.
	Root string
	// Written is just after the last change. Much expires, so tests must take it for the present.
	Written time.Time
	release string
}

// Since skips the rest of the test for the releases before one, which did not write what it looks for.
func (s State) Since(t *testing.T, release int) {
	t.Helper()
	if s.Release() < release {
		t.Skipf("it is new in release %d", release)
	}
}

// Release is the number of the one that wrote it.
func (s State) Release() int {
	number, _ := strconv.Atoi(path.Base(s.release))
	return number
}

// Each runs a subtest for each release.
func Each(t *testing.T, part Part, test func(*testing.T, State)) {
	t.Helper()
	lists, _ := fs.Glob(stored, "testdata/*/"+string(part)+".txt") // The pattern is sound.
	if len(lists) == 0 {
		t.Fatalf("no release has a part %s", part)
	}
	for _, list := range lists {
		t.Run("release "+path.Base(path.Dir(list)), func(t *testing.T) {
			test(t, State{release: path.Dir(list)}.Beside(t, part))
		})
	}
}

// Beside returns another part of the same release.
func (s State) Beside(t *testing.T, part Part) State {
	t.Helper()
	other, err := restore(path.Join(s.release, string(part)+".txt"), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return other
}

func restore(list, root string) (State, error) {
	text, err := stored.ReadFile(list)
	if err != nil {
		return State{}, err
	}
	stamp, entries, _ := strings.Cut(string(text), "\n")
	written, err := time.Parse(time.RFC3339Nano, stamp)
	for line := range strings.Lines(entries) {
		var mode fs.FileMode
		var name string
		if _, malformed := fmt.Sscanf(line, "%o %s", &mode, &name); malformed != nil {
			return State{}, fmt.Errorf("%s: %q: %w", list, line, malformed)
		}
		target := filepath.Join(root, name)
		if strings.HasSuffix(name, "/") {
			err = errors.Join(err, os.MkdirAll(target, mode))
		} else {
			data, missing := stored.ReadFile(path.Join(strings.TrimSuffix(list, ".txt"), name))
			err = errors.Join(err, missing, os.WriteFile(target, data, mode))
		}
		err = errors.Join(err, os.Chmod(target, mode)) // Whatever the umask.
	}
	return State{Dirs: statedir.Under(root), Root: root, Written: written, release: path.Dir(list)}, err
}
