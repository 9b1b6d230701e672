// Package testenv gives tests what they need from the machine that they run on.
package testenv

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Unavailable skips the test with a reason. When CI=true it fails instead, since there
// everything should be at hand.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// NeedRoot ends the test, as Unavailable does, unless it runs as root.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Unavailable(t, "this test needs root")
	}
}

// NeedProgram returns the path of a program, or ends the test as Unavailable does.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Unavailable(t, "this test needs the program %s", name)
	return ""
}

// Eventually polls until holds returns true. It fails the test after a time that is generous even
// on a loaded machine. what completes the sentence "gave up waiting for".
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	const patience, pause = 90 * time.Second, 25 * time.Millisecond
	for start := time.Now(); !holds(); time.Sleep(pause) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting for %s after %v", what, patience)
		}
	}
}

// Overlap is for the TestMain of a package whose parallel tests mostly wait for a daemon's samples.
// It lets more of them run at once than there are processors, unless -parallel is given.
func Overlap() {
	const atLeast = 6
	_ = flag.Set("test.parallel", strconv.Itoa(max(atLeast, runtime.GOMAXPROCS(0)))) // The flag takes any number.
}

// BinDir returns a folder that holds the named programs, "envd" or "envagent". `make test` builds
// them once and names the folder in $HOMEOSTAT_TEST_BIN; otherwise a process builds each once.
func BinDir(t testing.TB, programs ...string) string {
	t.Helper()
	if dir := os.Getenv("HOMEOSTAT_TEST_BIN"); dir != "" {
		return dir
	}
	dir := t.TempDir()
	for _, program := range programs {
		if err := install(t.Context(), program, filepath.Join(dir, program)); err != nil {
			t.Fatalf("build %s: %v", program, err)
		}
	}
	return dir
}

// built holds programs in memory, since no folder outlasts one test and is still cleaned up.
var built struct { //nolint:gochecknoglobals // It is shared by all the tests of a process.
	sync.Mutex
	programs map[string][]byte
}

func install(ctx context.Context, program, path string) error {
	built.Lock()
	defer built.Unlock()
	if content, ok := built.programs[program]; ok {
		// A child that inherited the open file would make it "text file busy".
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		return os.WriteFile(path, content, 0o755) //nolint:gosec // It is a program.
	}
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", path, "homeostat/cmd/"+program)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if built.programs == nil {
		built.programs = map[string][]byte{}
	}
	built.programs[program] = content
	return nil
}

// Binary returns the path of one program, as BinDir finds or builds it.
func Binary(t testing.TB, program string) string {
	t.Helper()
	return filepath.Join(BinDir(t, program), program)
}
