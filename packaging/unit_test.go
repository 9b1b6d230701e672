package packaging_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
	"homeostat/internal/testutil/workload"
)

func unitText(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("envd.service")
	require.NoError(t, err)
	return string(text)
}

func TestHardeningHidesNothingThatIsMeasured(t *testing.T) {
	// Each of these gives the service its own view of mounts, processes, users or the network.
	assert.NotRegexp(t, `(?m)^(Protect(System|Home|Proc|Kernel\w+|ControlGroups)|Private\w+|ProcSubset|DynamicUser|`+
		`MountAPIVFS|TemporaryFileSystem|Root(Directory|Image)|(ReadOnly|ReadWrite|Inaccessible|Bind\w*)Paths)=`, unitText(t))
}

// allowedCalls expands a system call filter, whose groups start with @ and hold further groups.
func allowedCalls(t *testing.T, filter string) (calls []string) {
	t.Helper()
	for name := range strings.FieldsSeq(filter) {
		if !strings.HasPrefix(name, "@") {
			calls = append(calls, name)
			continue
		}
		listing, err := exec.Command(testenv.NeedProgram(t, "systemd-analyze"), "syscall-filter", name).Output()
		require.NoError(t, err)
		members := regexp.MustCompile(`(?m)^ +[@\w-]+$`).FindAllString(string(listing), -1)
		calls = append(calls, allowedCalls(t, strings.Join(members, " "))...)
	}
	return calls
}

// traceDaemon returns every system call of a daemon that has a container to count and a command
// to run. The command stops the daemon at its third run.
func traceDaemon(t *testing.T) string {
	t.Helper()
	testenv.NeedRoot(t)
	testenv.NeedProgram(t, "unshare")
	testenv.NeedProgram(t, "ip")
	dir := t.TempDir()
	settings := `[[measure]]
name = "runs"
command = "echo >>runs; [ $(wc -l <runs) -lt 3 ] || kill $PPID; echo 1"`
	require.NoError(t, os.WriteFile(dir+"/envd.toml", []byte(settings), 0o644))
	const script = `mkfifo ready
unshare --net bash -c 'ip link set lo up; exec 3<>/dev/udp/127.0.0.1/137; echo >ready; exec sleep 600' &
read _ <ready
"$1" -f -o trace "$2" run --interval 100ms --state-dir . --config envd.toml`
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := workload.Isolated(ctx, "sh", "-c", script, "sh", testenv.NeedProgram(t, "strace"), testenv.Binary(t, "envd"))
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	trace, err := os.ReadFile(dir + "/trace")
	require.NoError(t, err)
	return string(trace)
}

func TestHardeningAllowsAllThatTheDaemonDoes(t *testing.T) {
	trace := traceDaemon(t)
	found := func(pattern, text string) (words []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			words = append(words, strings.Fields(match[1])...)
		}
		slices.Sort(words)
		return slices.Compact(words)
	}
	setting := func(key string) []string { return found(`(?m)^`+key+`=(.*)`, unitText(t)) }

	calls := found(`(?m)^\d+ +([a-z0-9_]+)\(`, trace)
	denied := found(`(?m)^SystemCallFilter=~(.*)`, unitText(t))
	allowed := allowedCalls(t, strings.Join(found(`(?m)^SystemCallFilter=([^~].*)`, unitText(t)), " "))
	allowed = slices.DeleteFunc(allowed, func(call string) bool { return slices.Contains(denied, call) })
	assert.Subset(t, allowed, calls)
	for _, call := range []string{"ptrace", "process_vm_writev", "pidfd_getfd", "open_by_handle_at"} {
		assert.NotContains(t, allowed, call, "with the unit's capabilities, this call would lead to root's")
	}
	families := found(`socket\((AF_\w+)`, trace)
	assert.Subset(t, families, []string{"AF_NETLINK", "AF_PACKET"})
	assert.Contains(t, setting("AmbientCapabilities"), "CAP_NET_RAW")
	assert.Subset(t, setting("CapabilityBoundingSet"), setting("AmbientCapabilities"))
	assert.Subset(t, setting("RestrictAddressFamilies"), families)
	assert.Equal(t, setting("RestrictNamespaces"), found(`clone_new([a-z]+)`, strings.ToLower(trace)))
}

func TestSysusersMakesTheUnitsUser(t *testing.T) {
	testenv.NeedRoot(t)
	sysusers := testenv.NeedProgram(t, "systemd-sysusers")
	root := t.TempDir()
	require.NoError(t, os.Mkdir(root+"/etc", 0o755))
	conf, err := filepath.Abs("homeostat.sysusers")
	require.NoError(t, err)
	output, err := exec.Command(sysusers, "--root", root, conf).CombinedOutput()
	require.NoError(t, err, "%s", output)
	passwd, err := os.ReadFile(root + "/etc/passwd")
	require.NoError(t, err)
	assert.Regexp(t, "(?m)^"+statedir.ServiceUser+":", string(passwd))
	assert.Contains(t, unitText(t), "\nUser="+statedir.ServiceUser+"\n")
}
