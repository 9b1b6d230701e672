package services_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

const (
	answers = "port=ADDRESS settle=0"
	hasty   = answers + " wait=2"
	// The server may or may not have died by the time that it is asked about.
	thereAndBack = "restart (reset-failed )?(re)?start"
)

func TestAssertion(t *testing.T) {
	envagent := testenv.Binary(t, "envagent")
	var all sync.WaitGroup // They mostly wait, so there is no need to take turns.
	for name, test := range map[string]func(site){
		"from a bare host to a fixed point":            converges,
		"a bad change is put back, and not made again": putsBack,
		"a refusal ends":                                triesAgain,
		"every kind of change is put back":              putsBackAll,
		"a server that does not listen, or not long":    findsSlowFailures,
		"a command as the check":                        checksByCommand,
		"a failed part leaves no half change":           abandons,
		"a killed run is finished by the next":          finishes,
		"without systemd":                               restartsByCommand,
		"a restart that fails is still pending":         retriesRestart,
		"a moved port":                                  movesPort,
		"a damaged or newer undo log":                   survivesUndoLog,
		"parts keep to their service's turn":            keepsTurn,
		"what the service stored in a new folder stays": keepsData,
		"an upgrade restarts":                           upgrades,
		"a random order minds the parts' classes":       standsForItsParts,
		"verify tries the parts":                        verifiesParts,
		"mistakes":                                      findsMistakes,
	} {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(newSite(t, envagent)) }) })
	}
	all.Wait()
}

// serving brings the site to a running server in a good mood.
func (s site) serving() {
	s.policy(answers, "good", "")
	s.run(0, "install start")
}

func converges(s site) {
	s.policy(answers+" action=enable,start", "good", "")
	assert.NotContains(s, s.agent(0, "", "check"), "warning")
	assert.Contains(s, s.run(0, "", "-n"), "would repair: webcache: run apt-get")
	assert.NoDirExists(s, s.home+"/state")

	s.write("offline", "")
	assert.Regexp(s, "(?s)no mirror answers.*was left as it is", s.run(1, ""))
	require.NoError(s, os.Remove(s.home+"/offline"))
	assert.Equal(s, "service changed\nrecord changed\n", s.run(0, "install enable start"))
	assert.Equal(s, "good", s.mood())
	assert.Empty(s, s.agent(0, "", "run", "-K"))
	assert.Empty(s, s.undoLogs())

	s.policy(answers+" onchange=reload", "better", "")
	assert.Regexp(s, `(?s)\+mood=better.*would repair: webcache: run .*reload`, s.run(0, "", "-n"))
	s.write("outdated", "")
	s.agent(0, "daemon-reload reload", "run")
	assert.Equal(s, "better", s.mood())
	s.policy(answers+" onchange=reload", "best", "")
	s.agent(0, "reload", "run") // An edited part does not wait for the service's lock.

	stop(s.home)
	s.run(0, "start")
	assert.Equal(s, "best", s.mood())
}

func putsBack(s site) {
	s.serving()
	before := s.etc()
	s.policy(answers, "crash", "")
	output := s.run(1, thereAndBack, "-I")
	assert.Regexp(s, "(?s)webcache is inactive.*put back the old content.*webcache works again", output)
	assert.NotContains(s, output, " changed\n", "no class tells of a change that did not last")
	assert.Equal(s, before, s.etc())
	assert.Equal(s, "good", s.mood())
	refused, err := filepath.Glob(s.home + "/state/agent/service-*.refused/*webcache.conf")
	require.NoError(s, err)
	require.Len(s, refused, 1)
	assert.Contains(s, s.read(strings.TrimPrefix(refused[0], s.home)), "mood=crash")

	for _, flag := range []string{"-q", "-n"} {
		assert.Regexp(s, "failed: webcache keeps its old files.*webcache is inactive.*retry_services", s.run(1, "", flag))
	}
	stop(s.home)
	s.run(1, "start")
	assert.Equal(s, before, s.etc())

	s.policy(answers, "mended", "")
	s.run(0, "restart")
	assert.Equal(s, "mended", s.mood())
	assert.Empty(s, s.undoLogs())
}

func triesAgain(s site) {
	s.serving()
	const copied = "copy: HOME/master dest=HOME/etc/extra partof=webcache\n"
	s.write("etc/extra", "old")
	s.write("master", "first")
	s.policy(answers, "crash", copied)
	s.run(1, thereAndBack)
	s.run(1, "")
	assert.Contains(s, s.run(1, thereAndBack, "-I", "-D", "retry_services"), "extra: replace the content")

	s.write("master", "second")
	s.run(1, thereAndBack)
	s.run(1, "")

	undoLog := strings.TrimPrefix(s.undoLogs()[0], s.home)
	yesterday := `"time":"` + time.Now().Add(-25*time.Hour).Format(time.RFC3339) + `"`
	s.write(undoLog, regexp.MustCompile(`"time":"[^"]*"`).ReplaceAllString(s.read(undoLog), yesterday))
	s.run(1, thereAndBack)
	assert.Equal(s, "old", s.read("etc/extra"))
}

func putsBackAll(s site) {
	s.serving()
	for _, name := range []string{"edited", "private", "disabled", "sites/stray", "sites/gone/too", "../master/a", "../master/deep/b", "x\xff/y"} {
		s.write("etc/"+name, name+"\n")
	}
	require.NoError(s, os.Symlink("edited", s.home+"/etc/current"))
	before := s.etc()
	const parts = `
directories: HOME/etc/new/nested partof=webcache
copy: HOME/master dest=HOME/etc/sites recurse=inf purge=true partof=webcache
links: HOME/etc/current ->! HOME/etc/private partof=webcache
editfiles: { HOME/etc/edited PartOf "webcache" AppendIfNoSuchLine "more" }
disable: HOME/etc/disabled partof=webcache
tidy: HOME/etc pattern=y recurse=inf age=0 partof=webcache
files: HOME/etc/private mode=600 action=fixplain partof=webcache
`
	s.policy(answers, "crash", parts)
	s.run(1, thereAndBack, "-I")
	assert.Equal(s, before, s.etc())
	s.run(1, "")

	s.policy(answers, "fine", parts)
	s.run(0, "restart")
	assert.Equal(s, "../master/deep/b\n", s.read("etc/sites/deep/b"))
	assert.Equal(s, "edited\nmore\n", s.read("etc/edited"))
	for _, gone := range []string{"disabled", "sites/stray", "x\xff/y"} {
		assert.NoFileExists(s, s.home+"/etc/"+gone)
	}
	s.run(0, "")
}

func keepsData(s site) {
	s.serving()
	s.write("check", "touch $HOME/etc/data/orders; ! grep sour $HOME/etc/webcache.conf")
	s.policy(hasty+` check="/bin/sh HOME/check"`, "sour", "directories: HOME/etc/data partof=webcache")
	assert.Contains(s, s.run(1, "restart restart"), "works again")
	assert.FileExists(s, s.home+"/etc/data/orders")
	s.run(1, "")
}

func upgrades(s site) {
	s.serving()
	s.write("installed", "install ok installed webcache all 0.9\n")
	s.policy(answers+" onchange=reload", "good", "packages: webcache action=upgrade version=1.0 cmp=ge partof=webcache")
	s.run(0, "install restart")
	assert.Equal(s, "good", s.mood())
	s.run(0, "")
}

func standsForItsParts(s site) {
	s.serving()
	for seed := range 6 {
		name := fmt.Sprint("etc/", seed)
		s.policy(answers, "good", `
control: actionsequence = ( directories )
directories:
  HOME/`+name+` define=first
  first:: HOME/`+name+`/part partof=webcache define=second
  second:: HOME/`+name+`/last
`)
		assert.NotContains(s, s.run(0, "restart", "--order", "random", "--seed", fmt.Sprint(seed+1)), "wrong")
		assert.DirExists(s, s.home+"/"+name+"/last")
	}
}

func findsSlowFailures(s site) {
	s.serving()
	s.policy(hasty, "deaf", "")
	assert.Contains(s, s.run(1, "restart restart"), s.address+" does not answer")
	s.policy("port=ADDRESS", "brief", "")
	assert.Contains(s, s.run(1, thereAndBack), "webcache is inactive")
	assert.Equal(s, "good", s.mood())
}

func checksByCommand(s site) {
	s.serving()
	const check = hasty + ` check="/bin/sh HOME/check"`
	s.write("check", "echo >>$HOME/asked; ! grep sour $HOME/etc/webcache.conf && ! [ -e $HOME/sick ]")
	s.policy(check, "sour", "")
	assert.Contains(s, s.run(1, "restart restart"), "the check gave exit status 1 (mood=sour)")

	s.policy(check, "good", "")
	assert.Empty(s, s.run(0, ""), "a check is no repair")
	asked := s.read("asked")
	assert.Contains(s, s.run(0, "", "-n"), "a dry run does not run check=")
	assert.Equal(s, asked, s.read("asked"))
	s.write("sick", "")
	assert.Contains(s, s.run(1, ""), "the check gave exit status 1", "nothing changed, so nothing is restarted")
}

func abandons(s site) {
	s.serving()
	s.write("etc/large", strings.Repeat("x", 9<<20))
	before := s.etc()
	for part, why := range map[string]string{
		`records: HOME/etc/other format=keyvalue create=true assert="a=b" validate="/bin/false" partof=webcache`: "/bin/false",
		`disable: HOME/etc/large rotate=empty partof=webcache`:                                                   "only up to 500 files and 8 MiB",
	} {
		s.policy(answers, "other", part)
		assert.Regexp(s, "(?s)"+why+".*webcache keeps its old files, since its part at", s.run(1, ""))
		require.True(s, before == s.etc(), "the files have changed")
	}
	assert.Equal(s, "good", s.mood())
}

func finishes(s site) {
	s.serving()
	s.policy(answers+` check="/bin/sh HOME/check" wait=2`, "sour", "")
	s.write("check", "touch $HOME/asked; ! grep sour $HOME/etc/webcache.conf")
	cmd := s.command("run")
	require.NoError(s, cmd.Start())
	testenv.Eventually(s, "the check", func() bool { _, err := os.Stat(s.home + "/asked"); return err == nil })
	require.NoError(s, cmd.Process.Kill())
	require.Error(s, cmd.Wait())
	require.Equal(s, "sour", s.mood())

	s.policy(hasty+` check="/bin/sh HOME/check"`, "sour", "")
	assert.Contains(s, s.run(1, "restart restart"), "works again")
	assert.Equal(s, "good", s.mood())
}

func retriesRestart(s site) {
	s.serving()
	s.write("installed", "")
	s.write("policy.cf", `control: actionsequence = ( services ) DefaultPkgMgr = ( dpkg )
		services: webcache package=webcache check=/bin/true settle=0 restart="/bin/cp $(HOME)/ready $(HOME)/restarted"`)
	s.run(1, "install")
	s.write("ready", "yes")
	s.run(0, "")
	assert.Equal(s, "yes", s.read("restarted"))
	assert.Empty(s, s.undoLogs())
}

const byCommand = ` restart="HOME/bin/systemctl -- start"`

func restartsByCommand(s site) {
	s.policy(answers+byCommand, "good", "")
	s.run(0, "install start")
	s.run(0, "")
	stop(s.home)
	s.run(0, "start")
	s.policy(hasty+byCommand, "crash", "")
	s.run(1, "start start")
	assert.Equal(s, "good", s.mood())
}

func movesPort(s site) {
	s.serving()
	moved := freeAddress(s.T)
	s.policy("settle=0 wait=1 port="+moved+byCommand, "crash",
		`records: HOME/etc/webcache.conf format=keyvalue assert="listen=`+moved+`" partof=webcache`)
	assert.Contains(s, s.run(1, "start start"), "fails its check on them too")
	assert.Contains(s, s.run(1, ""), "keeps its old files")
	assert.Equal(s, "good", s.mood())
}

func survivesUndoLog(s site) {
	s.serving()
	s.policy(answers, "crash", "")
	s.run(1, thereAndBack)
	undoLog := strings.TrimPrefix(s.undoLogs()[0], s.home)
	s.policy(answers, "good", "")

	s.write(undoLog, `{"version":2}`)
	assert.Contains(s, s.run(1, ""), "newer release")
	assert.JSONEq(s, `{"version":2}`, s.read(undoLog))
	s.write(undoLog, `{"vers`)
	assert.Contains(s, s.run(0, "restart"), "is damaged")
	assert.Empty(s, s.run(0, ""))
}

func keepsTurn(s site) {
	s.serving()
	s.policy(answers, "other", `
control: actionsequence = ( directories shellcommands )
shellcommands: "/bin/true" define=late
directories:
  late:: HOME/etc/late partof=webcache
  record_changed:: HOME/etc/chained partof=webcache
  any:: HOME/etc/elsewhere partof=idle
services: Hr01.Hr02:: idle
`)
	assert.Contains(s, s.run(0, "restart"), "late came true only after the turn of webcache")
	assert.NoDirExists(s, s.home+"/etc/late")
	assert.NoDirExists(s, s.home+"/etc/elsewhere")
	assert.DirExists(s, s.home+"/etc/chained")
}

func verifiesParts(s site) {
	testenv.NeedRoot(s)
	s.serving()
	s.policy(answers, "other", `editfiles: { HOME/etc/webcache.conf PartOf "webcache" ReplaceAll "other" With "third" }`)
	before := s.etc()
	s.write("calls", "")
	cmd := s.command("verify")
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() == 2 {
		testenv.Unavailable(s, "%s", output)
	}
	assert.Equal(s, 1, cmd.ProcessState.ExitCode(), "the two parts fight:\n%s", output)
	assert.Equal(s, before, s.etc())
	assert.Empty(s, s.read("calls"))
}

func findsMistakes(s site) {
	s.policy("port=70000 wait=0", "good", `
files: HOME/a partof=webcach
       HOME/b partof=webcache ifelapsed=5
       HOME/c partof=telnet
services:
  telnet action=stop port=23
  blind restart="/bin/true"
  other package="a b"
`)
	output := s.agent(2, "", "check")
	for _, mistake := range []string{
		`port cannot be "70000"`, `wait cannot be "0"`, "did you mean webcache?", "takes no ifelapsed=", `no rule of services keeps "telnet" running`,
		"port= is for a rule that keeps its service running", "nothing tells whether the service runs", `"a b" is not the name of a package`,
	} {
		assert.Contains(s, output, mistake)
	}
}
