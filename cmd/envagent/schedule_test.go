package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/mail"
	"homeostat/internal/mail/mailtest"
	"homeostat/internal/state/statedir"
	"homeostat/internal/testutil/testenv"
)

// scheduledSite is a folder with a policy and its state.
type scheduledSite struct {
	*testing.T
	envagent, dir string
}

func (s scheduledSite) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), s.envagent, append(args, "--state-dir", "state")...)
	cmd.Dir = s.dir
	return cmd
}

// write replaces a file, with the site's folder for each DIR in text.
func (s scheduledSite) write(name, text string) {
	path, past := filepath.Join(s.dir, name), time.Now().Add(-time.Second)
	require.NoError(s, os.WriteFile(path+".new", []byte(strings.ReplaceAll(text, "DIR", s.dir)), 0o644))
	require.NoError(s, os.Chtimes(path+".new", past, past))
	require.NoError(s, os.Rename(path+".new", path))
}

func (s scheduledSite) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(text)
}

func (s scheduledSite) await(name, text string, count int) {
	s.Helper()
	testenv.Eventually(s, fmt.Sprintf("%d of %q in %s", count, text, name), func() bool { return strings.Count(s.read(name), text) >= count })
}

func (s scheduledSite) publish(classes ...string) {
	f := feed.Feed{Time: time.Now(), IntervalSeconds: 60}
	for _, name := range classes {
		parsed, _ := feed.ParseClass(name)
		f.Observables = append(f.Observables, feed.Observable{Name: parsed.Observable, Value: new(42.0), Classes: []feed.Class{{Name: name}}})
	}
	dirs := statedir.Under(filepath.Join(s.dir, "state"))
	require.NoError(s, dirs.MakeForDaemon())
	require.NoError(s, feed.Write(dirs.Run, f))
}

// serve starts the scheduler, which writes to the file "log".
func (s scheduledSite) serve() (stop func()) {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	require.NoError(s, err)
	defer log.Close()
	cmd := s.command("schedule", "-f", "site.cf")
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	require.NoError(s, cmd.Start())
	s.Cleanup(func() {
		_ = cmd.Wait()
		s.Log(s.read("log"))
	})
	s.await("log", "scheduling", 1)
	return func() {
		require.NoError(s, cmd.Cancel())
		require.NoError(s, cmd.Wait())
	}
}

func (s scheduledSite) once() (run agent.ScheduledRun) {
	s.Helper()
	cmd := s.command("schedule", "-f", "site.cf", "--once", "--json")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, _ := cmd.Output()
	require.NoError(s, json.Unmarshal(output, &run), stderr.String())
	return run
}

func TestScheduler(t *testing.T) {
	envagent := testenv.Binary(t, "envagent")
	for name, test := range map[string]func(scheduledSite){
		"answers each incident once, and then suspends": answersIncidents,
		"answers while a scheduled run hangs":           answersPastAHungRun,
		"answers by the last good policy":               answersByLastGoodPolicy,
		"reads the policy again on SIGHUP":              reloadsOnHangup,
		"mails what is new":                             mailsWhatIsNew,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(scheduledSite{T: t, envagent: envagent, dir: t.TempDir()})
		})
	}
}

const countermeasure = `control: actionsequence = ( shellcommands ) IfElapsed = ( 0 ) schedule = ( Yr1999 )
shellcommands: cpu_high_dev2:: "/bin/echo cure >> DIR/cures" useshell=true
`

func answersIncidents(s scheduledSite) {
	s.write("site.cf", countermeasure+`alerts: mem_high_dev2:: "memory"`)
	s.publish("swap_high_dev2")
	stop := s.serve()
	s.publish("cpu_high_dev2")
	s.await("log", "run for cpu_high_dev2 done", 1)
	s.publish("cpu_high_dev2", "mem_high_dev2")
	s.await("log", "run for mem_high_dev2 done", 1)
	assert.Equal(s, "cure\n", s.read("cures"))
	for incident := 2; incident <= 4; incident++ {
		s.publish("cpu_normal")
		// No run sees the calm. The scheduler itself ends the incident.
		testenv.Eventually(s, "the incident to end", func() bool { return !strings.Contains(s.read("state/agent/restraint.json"), "causes") })
		s.publish("cpu_high_dev2")
		s.await("log", "run for cpu_high_dev2", incident)
	}
	stop()
	assert.Equal(s, "cure\ncure\ncure\n", s.read("cures"))
	assert.Contains(s, s.read("log"), "suspended since")
	assert.NotRegexp(s, "swap|scheduled run", s.read("log"))
}

func answersPastAHungRun(s scheduledSite) {
	s.write("site.cf", `control: actionsequence = ( shellcommands ) schedule = ( always )
classes: always = ( any )
shellcommands: "echo $$ >> DIR/hung; exec sleep 600" useshell=true
  cpu_high_dev2:: "/bin/echo cure >> DIR/cures" useshell=true
`)
	stop := s.serve()
	s.await("hung", "\n", 1)
	s.publish("cpu_high_dev2")
	s.await("cures", "cure", 1)
	output, err := s.command("schedule", "-f", "site.cf").CombinedOutput()
	require.Error(s, err)
	assert.Contains(s, string(output), "another scheduler")
	stop()

	var pid int
	_, err = fmt.Sscan(s.read("hung"), &pid)
	require.NoError(s, err)
	assert.Equal(s, fmt.Sprintln(pid), s.read("hung"), "the second run passed the locked rule")
	assert.ErrorIs(s, syscall.Kill(pid, 0), syscall.ESRCH, "stopping the scheduler ends the command")
}

func answersByLastGoodPolicy(s scheduledSite) {
	s.write("site.cf", "import: cure.cf")
	s.write("cure.cf", countermeasure)
	stop := s.serve()
	s.write("cure.cf", countermeasure+`"never closed`)
	s.await("log", "the last good one stays in force", 1)
	stop()

	stop = s.serve()
	s.publish("cpu_high_dev2")
	s.await("log", "used the last good policy", 1)
	assert.Equal(s, "cure\n", s.read("cures"))
	assert.Contains(s, s.read("log"), "cure.cf:3:1")
	s.write("cure.cf", countermeasure+`alerts: mem_high_dev2:: "newly named"`)
	s.publish("mem_high_dev2")
	s.await("log", "newly named", 1)
	stop()
}

func reloadsOnHangup(s scheduledSite) {
	s.write("site.cf", `control: schedule = ( Yr1999 ) reader = ( ExecShellResult("echo $PPID >> DIR/reads") )`)
	stop := s.serve()
	var pid int
	_, err := fmt.Sscan(s.read("reads"), &pid)
	require.NoError(s, err)
	before := strings.Count(s.read("reads"), "\n")
	require.NoError(s, syscall.Kill(pid, syscall.SIGHUP))
	s.await("reads", "\n", before+1)
	stop()
}

func mailsWhatIsNew(s scheduledSite) {
	server := mailtest.Start(s.T, mail.StartTLS)
	policy := fmt.Sprintf(`control: actionsequence = ( shellcommands ) IfElapsed = ( 0 ) EmailMaxLines = ( 20 )
  smtpserver = ( %s ) EmailTo = ( ops@example.org ) SmtpCAFile = ( %s ) SmtpUser = ( %s ) SmtpPasswordFile = ( %s )
shellcommands: "/bin/cat DIR/news"
`, server.Settings.Server, server.Settings.CAFile, server.Settings.Username, server.Settings.PasswordFile)
	s.write("site.cf", policy)
	fate := func(news string) string {
		s.write("news", news)
		return s.once().Mail
	}
	assert.Equal(s, []string{"sent", "unchanged", "", "sent"}, []string{fate("first"), fate("first"), fate(""), fate("first")})
	server.Become(mailtest.Refusing)
	assert.Equal(s, "queued", fate("second\n"+strings.Repeat("more\n", 50)+"last line"))
	server.Become(mailtest.Accepting)
	assert.Empty(s, fate(""))
	s.write("site.cf", policy+`"never closed`)
	assert.Equal(s, []string{"sent", "unchanged"}, []string{fate("third"), fate("third")})

	mails := server.Mails()
	require.Len(s, mails, 4)
	assert.Equal(s, []string{"ops@example.org"}, mails[0].To)
	assert.Contains(s, mails[0].Parts["text/plain"], "first")
	assert.Regexp(s, `(?s)second.*20 of \d+ lines.*/outputs/`, mails[2].Parts["text/plain"])
	assert.Contains(s, mails[3].Subject, "the policy is broken")
	assert.Regexp(s, `(?s)site.cf:4:1.*third`, mails[3].Parts["text/plain"])
	kept, err := os.ReadDir(filepath.Join(s.dir, "state/agent/outputs"))
	require.NoError(s, err)
	require.Len(s, kept, 6)
	assert.Contains(s, s.read("state/agent/outputs/"+kept[3].Name()), "last line")
}
