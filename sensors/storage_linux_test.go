package sensors

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/internal/testutil/testenv"
)

// mountMemory needs a mount namespace of the test's own.
func mountMemory(t *testing.T, point string) string {
	require.NoError(t, os.MkdirAll(point, 0o755))
	require.NoError(t, unix.Mount("tmpfs", point, "tmpfs", 0, "size=64m"))
	t.Cleanup(func() { _ = unix.Unmount(point, unix.MNT_DETACH) })
	return point
}

// runScript starts a shell script under a command name, until the test ends.
func runScript(t *testing.T, name, script string) {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	cmd := exec.Command("/bin/sh", "-c", `exec "$0"`, path)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })
}

// lookUntil looks until the command is blamed, and requires that no look blames an innocent one.
func lookUntil(t *testing.T, o series.Observable, culprit string) (look *evidence.Processes) {
	testenv.Eventually(t, culprit+" to be blamed", func() bool {
		found, _, err := NewInspector("").Look(t.Context(), time.Now(), []series.Observable{o})
		if look = found[o.Name]; err != nil {
			return false
		}
		require.NotContains(t, fmt.Sprint(look.Commands, look.Files, look.Folders), "innocent")
		return len(look.Commands) > 0 && look.Commands[0].Name == culprit
	})
	return look
}

// observableOf finds a series as the host gives it.
func observableOf(t *testing.T, family, subject string) series.Observable {
	readings := sample(t, newHost(t, Settings{Packets: Packets{Off: true}}), time.Minute).Readings
	i := slices.IndexFunc(readings, func(r series.Reading) bool { return r.Family == family && r.Subject.Name == subject })
	require.GreaterOrEqual(t, i, 0, "no %s of %s", family, subject)
	return readings[i].Observable
}

const appendForever = `while :; do printf '%8192s' x; sleep 0.05; done`

func TestBlameForAFilesystemGoesOnlyToItsOwnWriters(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	full := mountMemory(t, t.TempDir())
	other := mountMemory(t, full+"/nested")
	write(t, full+"/logs/app.log", strings.Repeat("x", 1<<20))
	require.NoError(t, os.Symlink(other, full+"/link"))
	runScript(t, "filler", "exec >>"+full+"/logs/app.log; "+appendForever)
	runScript(t, "innocent", "exec 3<"+full+"/logs/app.log >"+other+"/innocent.log; "+appendForever)
	runScript(t, "innocent-idle", "exec >>"+full+"/logs/app.log; read x <>"+fifo(t))

	look := lookUntil(t, observableOf(t, "diskfree", full), "filler")
	require.Len(t, look.Commands, 1)
	require.Equal(t, full+"/logs/app.log", look.Files[0].Path)
	require.Positive(t, look.Files[0].Rate)
	episode := evidence.Episode{Direction: "low", Processes: look}
	require.Equal(t, "filler", episode.Culprit())
	require.Contains(t, episode.Evidence(), "growth of their files on "+full)
}

func TestUnprivilegedLookSaysWhatWasKeptFromIt(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	full := mountMemory(t, "/mnt")
	require.NoError(t, os.Mkdir(full+"/private", 0o700))
	write(t, full+"/public", strings.Repeat("x", 1<<20))
	runScript(t, "filler", "exec >"+full+"/private/log; "+appendForever)
	space := observableOf(t, "diskfree", full)
	asNobody(t, func() {
		found, _, err := NewInspector("").Look(t.Context(), time.Now(), []series.Observable{space})
		require.NoError(t, err)
		require.Equal(t, full+"/public", found[space.Name].Files[0].Path)
		require.Regexp(t, `open files of \d+ processes.*1 private folders`, found[space.Name].Unseen)
	})
}

func fifo(t *testing.T) string {
	path := t.TempDir() + "/fifo"
	require.NoError(t, unix.Mkfifo(path, 0o600))
	return path
}

func TestFilesystemWithNoWriterNamesWhatGrewAndBlamesNobody(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	full, other := mountMemory(t, t.TempDir()), mountMemory(t, t.TempDir())
	for n := range 300 {
		write(t, fmt.Sprintf("%s/spool/sessions/%d/%d", full, n%10, n), "")
	}
	write(t, full+"/dump/core\x1b", strings.Repeat("x", 4<<20))
	write(t, full+"/held", strings.Repeat("x", 1<<20))
	held, err := os.Open(full + "/held")
	require.NoError(t, err)
	defer held.Close()
	require.NoError(t, os.Remove(held.Name()))
	runScript(t, "innocent", "exec >"+other+"/log; "+appendForever)

	space, inodes := observableOf(t, "diskfree", full), observableOf(t, "inodesfree", full)
	found, _, err := NewInspector("").Look(t.Context(), time.Now(), []series.Observable{space, inodes})
	require.NoError(t, err)
	for name, want := range map[string]string{space.Name: full + `/dump/core\x1b`, inodes.Name: full + "/spool/sessions"} {
		require.Empty(t, found[name].Commands)
		require.Equal(t, want, (&evidence.Episode{Direction: "low", Processes: found[name]}).Culprit())
	}
	require.Equal(t, full+"/held (deleted)", found[space.Name].Files[1].Path)
}

func TestWriterInAContainersOverlayIsBlamedForTheFilesystemBeneath(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	full, merged := mountMemory(t, t.TempDir()), t.TempDir()
	for _, name := range []string{"lower", "upper", "work"} {
		require.NoError(t, os.Mkdir(full+"/"+name, 0o755))
	}
	if err := unix.Mount("overlay", merged, "overlay", 0, fmt.Sprintf("lowerdir=%s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work", full)); err != nil {
		testenv.Unavailable(t, "no overlay: %v", err)
	}
	defer func() { _ = unix.Unmount(merged, unix.MNT_DETACH) }()
	runScript(t, "contained", "exec >"+merged+"/log; "+appendForever)
	lookUntil(t, observableOf(t, "diskfree", full), "contained")
}

func TestBlameForADiskGoesOnlyToItsOwnUsers(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	images := mountMemory(t, t.TempDir())
	mountDisk := func(name string) (point, device string) {
		image, point := images+"/"+name, t.TempDir()
		require.NoError(t, exec.Command(testenv.NeedProgram(t, "mkfs.ext4"), "-q", image, "16M").Run())
		if output, err := exec.Command(testenv.NeedProgram(t, "mount"), "-o", "loop", image, point).CombinedOutput(); err != nil {
			testenv.Unavailable(t, "no loop device: %s", output)
		}
		t.Cleanup(func() { _ = unix.Unmount(point, unix.MNT_DETACH) })
		var stat unix.Stat_t
		require.NoError(t, unix.Stat(point, &stat))
		path, err := os.Readlink(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
		require.NoError(t, err)
		return point, filepath.Base(path)
	}
	slow, device := mountDisk("slow")
	other, _ := mountDisk("other")
	runScript(t, "writer", "exec >"+slow+"/data; "+appendForever)
	runScript(t, "innocent", "exec 3>>"+slow+"/log >"+other+"/data; "+appendForever)
	require.Equal(t, device, lookUntil(t, observableOf(t, "disk_latency", device), "writer").On)
}

func TestDescriptorsAreTracedToTheirCommand(t *testing.T) {
	if !inChild(t, isolated) {
		return
	}
	isolate(t)
	for range 200 {
		file, err := os.Open(os.DevNull)
		require.NoError(t, err)
		defer file.Close()
	}
	found, _, err := NewInspector("").Look(t.Context(), time.Now(), []series.Observable{{Name: "open_files", Resource: series.Descriptors}})
	require.NoError(t, err)
	require.InDelta(t, 210, found["open_files"].Commands[0].Value, 10)
}
