// Package examples_test runs each example policy with the built agent, against a feed of the test's making,
// and tries the manual's examples on the built programs.
package examples_test

import (
	"net"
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

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

func TestExamples(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T, host){
		"backup-when-quiet.cf":       backupWhenQuiet,
		"tidy-when-disk-falls.cf":    tidyWhenDiskFalls,
		"restart-leaking-service.cf": restartLeakingService,
		"block-flooder.cf":           blockFlooder,
		"throttle-cpu-hog.cf":        throttleCPUHog,
		"tidy-before-disk-fills.cf":  tidyBeforeDiskFills,
		"keep-ssh-safe.cf":           keepSSHSafe,
		"audit-before-enforcing.cf":  auditBeforeEnforcing,
		"unpredictable-upkeep.cf":    unpredictableUpkeep,
		"switch-without-fighting.cf": switchWithoutFighting,
		"publish-banner.cf":          publishBanner,
		"answering-service.cf":       answeringService,
		"report-mail-flood.cf":       reportMailFlood,
	}
	examples, err := filepath.Glob("*.cf")
	require.NoError(t, err)
	require.Len(t, examples, len(tests))
	for _, example := range examples {
		t.Run(example, func(t *testing.T) {
			h := newHost(t)
			text, err := os.ReadFile(example)
			require.NoError(t, err)
			h.write("policy.cf", h.relocate(string(text)), 0)
			assert.NotContains(t, h.agent("check"), "warning")
			tests[example](t, h)
		})
	}
}

func backupWhenQuiet(t *testing.T, h host) {
	h.write("srv/www/shop/index.html", "open", 0)
	h.publish()
	assert.Empty(t, h.run("-N", "night"))
	h.publish("host_anomalous")
	assert.Contains(t, h.run("-D", "night"), "is held back")
	assert.NoDirExists(t, h.dir+"/var/backups")

	require.NoError(t, os.RemoveAll(h.state().Run))
	assert.NotContains(t, h.run("-D", "night"), "held back")
	assert.Equal(t, "open", h.read("var/backups/www/shop/index.html"), "a dead daemon stops no backup")
}

func tidyWhenDiskFalls(t *testing.T, h host) {
	for name, days := range map[string]int{"tmp/a/ancient": 40, "tmp/old": 3, "tmp/new": 1, "log/old.gz": 8, "log/new.gz": 6, "log/syslog": 99} {
		h.write("var/"+name, "", days)
	}
	h.publish()
	assert.Empty(t, h.run())
	assert.NoFileExists(t, h.dir+"/var/tmp/a/ancient")
	assert.FileExists(t, h.dir+"/var/tmp/old")
	assert.FileExists(t, h.dir+"/var/log/old.gz")

	h.publish("diskfree_low_anomalous")
	assert.Regexp(t, `(?s)were removed.*diskfree_low_anomalous`, h.run())
	left, err := filepath.Glob(h.dir + "/var/*/*")
	require.NoError(t, err)
	assert.Equal(t, []string{h.dir + "/var/log/new.gz", h.dir + "/var/log/syslog", h.dir + "/var/tmp/a", h.dir + "/var/tmp/new"}, left)
	assert.NotContains(t, h.run(), "were removed")
}

func restartLeakingService(t *testing.T, h host) {
	syslog, err := net.ListenPacket("unixgram", h.dir+"/log")
	require.NoError(t, err)
	defer syslog.Close()
	h.fakeSystemd()
	h.publish("mem_used_high_soon")
	assert.Empty(t, h.run(), "with no culprit, nothing is restarted")
	h.suspect("mem_used", "postgresql@15-main.service")
	assert.Contains(t, h.run(), "is in NeverBlame")
	assert.NoFileExists(t, h.dir+"/calls")

	h.suspect("mem_used", "shop.service")
	assert.Contains(t, h.run(), "Restarted shop.service")
	assert.NotContains(t, h.run(), "Restarted", "once for each culprit")
	assert.Regexp(t, `^[^\n]*restart shop.service\n$`, h.read("calls"))

	entry := make([]byte, 2048)
	require.NoError(t, syslog.SetDeadline(time.Now().Add(time.Minute)))
	n, _, err := syslog.ReadFrom(entry)
	require.NoError(t, err)
	assert.Regexp(t, `^<12>.* envagent\[\d+\]: restarted shop.service`, string(entry[:n]))
}

func reportMailFlood(t *testing.T, h host) {
	h.publish()
	assert.Empty(t, h.run())

	now := time.Now()
	require.NoError(t, evidence.Episodes(h.state().Daemon).Write(evidence.Episode{
		ID: evidence.NewID("smtp_in", now), Observable: "smtp_in", Start: now, Last: now, Direction: feed.High, Level: feed.Anomalous,
		Traffic: &evidence.Traffic{Time: now, Of: "smtp_in", Events: 900, Distinct: 1, Addresses: []evidence.Share{{Name: "192.0.2.66", Value: 900}}},
	}))
	h.publish("smtp_in_high_anomalous", "entropy_smtp_in_low")
	assert.Regexp(t, `(?s)A few hosts are flooding.*192\.0\.2\.66`, h.run())
	assert.Empty(t, h.run())

	h.publish()
	assert.Contains(t, h.run(), "is over")
	assert.Empty(t, h.run())
	h.publish("smtp_out_high_anomalous")
	assert.Contains(t, h.run(), "is sending a flood")
}

// host is a folder that stands for "/": every path in the policy is moved below it.
type host struct {
	t             *testing.T
	envagent, dir string
}

func newHost(t *testing.T) host {
	h := host{t: t, envagent: testenv.Binary(t, "envagent"), dir: t.TempDir()}
	require.NoError(t, os.Chmod(h.dir, 0o700))
	return h
}

// relocate moves the absolute paths in text below the host's folder.
func (h host) relocate(text string) string {
	return regexp.MustCompile(`(?m)(^|[\s=("])/\w`).ReplaceAllStringFunc(text, func(path string) string {
		return strings.Replace(path, "/", h.dir+"/", 1)
	})
}

func (h host) state() statedir.Dirs { return statedir.Under(h.dir + "/state") }

func (h host) write(name, content string, daysOld int) {
	path, then := filepath.Join(h.dir, name), time.Now().AddDate(0, 0, -daysOld)
	require.NoError(h.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(h.t, os.WriteFile(path, []byte(content), 0o755))
	require.NoError(h.t, os.Chtimes(path, then, then))
}

func (h host) read(name string) string {
	content, err := os.ReadFile(filepath.Join(h.dir, name))
	require.NoError(h.t, err)
	return string(content)
}

// publish writes a fresh feed in which only these classes are set.
func (h host) publish(classes ...string) {
	f := feed.Feed{Time: time.Now(), IntervalSeconds: 60, Host: feed.Host{Level: feed.Normal}}
	for name := range strings.FieldsSeq("cpu loadavg rootprocs otherprocs www_in wwws_in smtp_in smtp_out diskfree diskfree_var mem_used pressure_memory") {
		o := feed.Observable{Name: name, Value: new(42.0), Level: feed.Normal}
		for _, class := range classes {
			if parsed, _ := feed.ParseClass(class); parsed.Observable == name {
				o.Classes = append(o.Classes, feed.Class{Name: class})
			}
		}
		f.Observables = append(f.Observables, o)
	}
	if slices.Contains(classes, feed.HostAnomalous) {
		f.Host = feed.Host{Level: feed.Anomalous, Until: f.Time.Add(time.Hour)}
	}
	require.NoError(h.t, h.state().MakeForDaemon())
	require.NoError(h.t, feed.Write(h.state().Run, f))
}

// run ignores the locks, as if enough time had passed.
func (h host) run(flags ...string) string {
	h.t.Helper()
	return h.agent(append([]string{"run", "-K"}, flags...)...)
}

func (h host) agent(args ...string) string {
	h.t.Helper()
	output, err := h.command(h.envagent, append(args, "-f", h.dir+"/policy.cf")...).CombinedOutput()
	require.NoError(h.t, err, "%s", output)
	return string(output)
}

// command runs in the host's folder, and keeps its state, its policy and its log there.
func (h host) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.t.Context(), program, args...)
	cmd.Dir = h.dir
	cmd.Env = []string{
		"HOME=" + h.dir, "PWD=" + h.dir, "PATH=" + h.dir + "/bin:/usr/bin:/bin", "CFINPUTS=" + h.dir + "/inputs",
		"HOMEOSTAT_STATE_DIR=" + h.dir + "/state", "HOMEOSTAT_SYSLOG_SOCKET=" + h.dir + "/log",
	}
	return cmd
}
