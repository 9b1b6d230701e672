//go:build linux

// Package soaktest is what the tests of `make soak` share. See docs/soak.md.
package soaktest

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"homeostat/internal/testutil/workload"
)

var (
	seed = flag.Uint64("seed", 1, "chooses the moments of kills and the places of damage")
	// Kills is how often a test kills its program.
	Kills = flag.Int("kills", 500, "how often each program is killed")
)

// Random returns a generator that follows -seed.
func Random() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

// Isolated runs the test again in mount, network and PID namespaces of its own, and is true only
// there. Whatever the test mounts or starts ends with it.
func Isolated(t *testing.T) bool {
	t.Helper()
	return runAgain(t, func(args []string) *exec.Cmd { return workload.Isolated(t.Context(), os.Args[0], args...) })
}

// Confined is Isolated, with a cgroup below the test's own as the root of all, so that it can make services.
func Confined(t *testing.T) bool {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	inside := runAgain(t, func(args []string) *exec.Cmd {
		own, err := workload.NewCgroup(fmt.Sprint("homeostat-soak-", os.Getpid()))
		t.Cleanup(func() { check(own.Remove()) })
		check(err)
		return own.Confined(os.Args[0], args...)
	})
	if inside {
		check(workload.MountCgroups())
	}
	return inside
}

func runAgain(t *testing.T, command func(args []string) *exec.Cmd) (inside bool) {
	t.Helper()
	const marker = "HOMEOSTAT_SOAK_ISOLATED"
	if os.Getenv(marker) != "" {
		return true
	}
	if os.Geteuid() != 0 {
		t.Fatal("run the soak as root: it needs namespaces of its own")
	}
	again := command(append(os.Args[1:], "-test.v=false", "-test.run=^"+t.Name()+"$"))
	again.Env = append(os.Environ(), marker+"=1")
	again.Stdout, again.Stderr = os.Stdout, os.Stderr
	if err := again.Run(); err != nil {
		t.Fatal(err)
	}
	return false
}

// Tmpfs returns a new filesystem with mount options such as "size=8m". Call it once Isolated.
func Tmpfs(t *testing.T, options string) string {
	t.Helper()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=755,"+options); err != nil {
		t.Fatalf("mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

// Files returns the plain files under dir, by their paths within it, and the sum of their sizes.
func Files(dir string) (paths []string, bytes int64) {
	// A file that goes during the walk is left out.
	_ = filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().IsRegular() {
			paths, bytes = append(paths, path[len(dir)+1:]), bytes+info.Size()
		}
		return nil
	})
	return paths, bytes
}

// MiB formats bytes.
func MiB[N int | int64 | uint64](bytes N) string { return fmt.Sprintf("%.1f", float64(bytes)/(1<<20)) }

// Milliseconds formats a duration.
func Milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()*1000) }
