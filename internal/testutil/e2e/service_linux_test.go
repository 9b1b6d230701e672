package e2e_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

const serviceID, userID = 54321, 54322

// install lays out the system's folders as packaging/envd.service has systemd do, on mounts that
// only this namespace sees. It returns a folder of programs that every user can run.
func install(t *testing.T) string {
	t.Helper()
	programs := map[string][]byte{"envd": nil, "envagent": nil}
	for name := range programs {
		var err error
		programs[name], err = os.ReadFile(testenv.Binary(t, name))
		require.NoError(t, err)
	}
	for _, dir := range []string{"/run", "/var/lib"} {
		require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "mode=755"))
	}
	syscall.Umask(0o022)
	passwd := fmt.Sprintf("root:x:0:0::/root:/bin/sh\n%s:x:%d:%[2]d::/:/bin/false\n", statedir.ServiceUser, serviceID)
	require.NoError(t, os.WriteFile("/run/passwd", []byte(passwd), 0o644))
	require.NoError(t, syscall.Mount("/run/passwd", "/etc/passwd", "", syscall.MS_BIND, ""))
	require.NoError(t, os.Mkdir("/var/lib/homeostat", 0o755))
	for _, dir := range []struct {
		path  string
		owner int
		mode  fs.FileMode
	}{
		{"/var/lib/homeostat/envd", serviceID, 0o700},
		{"/run/homeostat", serviceID, 0o755},
		{"/run/home", userID, 0o700},
		{"/run/bin", 0, 0o755},
	} {
		require.NoError(t, os.Mkdir(dir.path, dir.mode))
		require.NoError(t, os.Chown(dir.path, dir.owner, dir.owner))
	}
	for name, program := range programs {
		require.NoError(t, os.WriteFile("/run/bin/"+name, program, 0o755))
	}
	syscall.Umask(0o077)
	return "/run/bin"
}

func TestRootAndOtherUsersReadTheServicesFeed(t *testing.T) {
	t.Parallel()
	if !isolated(t) {
		return
	}
	bin := install(t)
	root := account{t: t, bin: bin}
	service := account{t: t, bin: bin, user: &syscall.Credential{Uid: serviceID, Gid: serviceID}}
	user := account{t: t, bin: bin, user: &syscall.Credential{Uid: userID, Gid: userID}, env: []string{"HOME=/run/home"}}
	homeless := account{t: t, bin: bin, user: user.user}

	// The user has tried envd once, which left a stale feed of their own.
	stopOwn := user.startDaemon()
	user.await("envd_fresh")
	assert.False(t, root.holds("envd_fresh"))
	stopOwn()
	assert.False(t, user.holds("envd_fresh"))

	stopService := service.startDaemon()
	for _, reader := range []account{root, user, homeless} {
		reader.await("envd_fresh.(rootprocs_learning|rootprocs_normal)")
	}
	for _, reader := range []account{root, user} {
		code, output := reader.run("envd", "status")
		assert.Zero(t, code, output)
		assert.Contains(t, output, "rootprocs")
	}
	stopService()
	assert.True(t, user.holds("envd_stale"))

	// Running the daemon once as root leaves nothing that the service cannot use.
	stopRoots := root.startDaemon()
	user.await("envd_fresh")
	stopRoots()
	require.NoError(t, filepath.Walk("/var/lib/homeostat/envd", func(path string, info fs.FileInfo, err error) error {
		require.NoError(t, err)
		assert.EqualValues(t, serviceID, info.Sys().(*syscall.Stat_t).Uid, path)
		return nil
	}))
	service.startDaemon()
	user.await("envd_fresh")
}
