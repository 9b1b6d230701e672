package apply

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"homeostat/agent/internal/plan"
	"homeostat/internal/testutil/testenv"
)

// mount is seen only by the test's own thread, which ends with the test.
func (s site) mount(source, name, kind string, flags uintptr, options string) {
	testenv.NeedRoot(s)
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		testenv.Unavailable(s, "no mount namespace: %v", err)
	}
	require.NoError(s, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	require.NoError(s, unix.Mount(source, s.path(name), kind, flags, options))
	s.Cleanup(func() { assert.NoError(s, unix.Unmount(s.path(name), unix.MNT_DETACH)) })
}

func (s site) xattr(attribute string) []byte {
	buffer := make([]byte, 256)
	n, err := unix.Getxattr(s.path("d/f"), attribute, buffer)
	if err != nil {
		return nil
	}
	return buffer[:n]
}

func (s site) setXattr(name, attribute string, value []byte) {
	err := unix.Setxattr(s.path(name), attribute, value, 0)
	if errors.Is(err, errors.ErrUnsupported) {
		testenv.Unavailable(s, "the temporary folder cannot hold %s", attribute)
	}
	require.NoError(s, err)
}

// readerACL lets one more user read.
func readerACL(uid uint32) []byte {
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][3]uint32{{0x01, 6, 0}, {0x02, 4, uid}, {0x04, 0, 0}, {0x10, 4, 0}, {0x20, 0, 0}} {
		acl = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(acl, entry[0]|entry[1]<<16), entry[2])
	}
	return acl
}

// Field report 29.
func TestReplacementKeepsOwnersModeAndAttributes(t *testing.T) {
	testenv.NeedRoot(t)
	s := newSite(t)
	require.NoError(t, os.Chown(s.path("d/f"), 4242, 4343))
	s.setXattr("d/f", "user.note", []byte("kept"))
	s.setXattr("d/f", accessACL, readerACL(77))
	require.NoError(t, unix.Chmod(s.path("d/f"), 0o4740))
	acl := s.xattr(accessACL)
	write := s.rewrite("d/f")
	write.Access.UID, write.Access.GID = plan.Keep, plan.Keep
	require.NoError(t, s.apply(write))
	assert.Equal(t, plan.Access{Mode: 0o4740, UID: 4242, GID: 4343}, plan.AccessOf(s.entry("d/f")))
	assert.Equal(t, plan.Access{Mode: 0o600}, plan.AccessOf(s.entry("d/f.saved")))
	assert.Equal(t, "kept", string(s.xattr("user.note")))
	assert.Equal(t, acl, s.xattr(accessACL))
}

func TestReplacementDoesNotPickUpTheFoldersACL(t *testing.T) {
	s := newSite(t)
	s.setXattr("d", "system.posix_acl_default", readerACL(77))
	require.NoError(t, s.apply(s.rewrite("d/f")))
	assert.Empty(t, s.xattr(accessACL))
}

// Field report 29.
func TestAMountPointIsOverwrittenOnlyOnRequest(t *testing.T) {
	s := newSite(t)
	s.mount(s.path("safe/f"), "d/f", "", unix.MS_BIND, "")
	write := s.rewrite("d/f")
	err := s.apply(write)
	require.ErrorIs(t, err, unix.EBUSY)
	require.ErrorContains(t, err, "WriteInPlace")
	assert.Equal(t, "old", s.text("d/f"))

	write.InPlace, write.Content = true, plan.Bytes("n")
	require.NoError(t, s.apply(write))
	assert.Equal(t, []string{"n", "old"}, []string{s.text("safe/f"), s.text("d/f.saved")})
	assert.Equal(t, []string{"f", "f.saved"}, s.names("d"))
}

func TestAnotherFileSystemThatFillsUp(t *testing.T) {
	s := newSite(t)
	s.mount("tmpfs", "safe", "tmpfs", 0, "size=64k,mode=755")
	require.NoError(t, s.apply(plan.Rename{File: s.entry("d/f"), To: s.path("safe/f")}))
	assert.Empty(t, s.names("d"))

	write := s.rewrite("safe/f")
	write.Content = make(plan.Bytes, 1<<20)
	require.ErrorIs(t, s.apply(write), unix.ENOSPC)
	assert.Equal(t, "old", s.text("safe/f"))
	assert.Equal(t, []string{"f"}, s.names("safe"))
}
