package packages_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

// pause is a maintainer script that, while the file "paused" exists, says that it has begun and waits.
const pause = `#!/bin/sh
[ -e "$HOME/paused" ] || exit 0
echo $PPID >"$HOME/dpkg.pid"
while [ -e "$HOME/paused" ]; do sleep 0.02; done
echo going on
`

// debs are a name, a version, further fields, and maintainer scripts.
func debs() [][4]string {
	return [][4]string{
		{"mta1", "1", "Provides: mta\nConflicts: mta\n"},
		{"mta2", "2", "Provides: mta\nConflicts: mta\n"},
		{"mailer", "1", "Depends: mta1\n"},
		{"tool", "1.0-1"}, {"tool", "2.0-1"}, {"tool", "2.0-2"}, {"tool", "2.0.1-1"},
		{"ssl", "1:1.1.1k-1"}, {"ssl", "1:3.0.11-1"},
		{"libm", "1", "Architecture: NATIVE\nMulti-Arch: same\n"},
		{"libm", "1", "Architecture: m68k\nMulti-Arch: same\n"},
		{"oldgame", "1", "Architecture: m68k\n"},
		{"real", "1", "Provides: virtual\n"},
		{"g++", "1"},
		{"slow", "1", "", "postinst"},
		{"early", "1", "Depends: tool\n", "preinst"},
	}
}

// makeRepository returns a folder that holds the debs and their index.
func makeRepository(t *testing.T, envagent string) string {
	s := newSite(t, envagent, "dpkg")
	native := strings.TrimSpace(s.shell("dpkg --print-architecture"))
	var index strings.Builder
	for i, deb := range debs() {
		control := fmt.Sprintf("Package: %s\nVersion: %s\nMaintainer: none\nDescription: a test\n%s", deb[0], deb[1], strings.Replace(deb[2], "NATIVE", native, 1))
		if !strings.Contains(control, "Architecture") {
			control += "Architecture: all\n"
		}
		s.write(fmt.Sprint(i, "/DEBIAN/control"), control)
		if deb[3] != "" {
			s.write(fmt.Sprint(i, "/DEBIAN/", deb[3]), pause)
		}
		s.shell(fmt.Sprintf("dpkg-deb -Znone --build %d %[1]d.deb", i))
		content := s.read(fmt.Sprint(i, ".deb"))
		fmt.Fprintf(&index, "%sFilename: ./%d.deb\nSize: %d\nSHA256: %x\n\n", control, i, len(content), sha256.Sum256([]byte(content)))
	}
	s.write("Packages", index.String())
	return s.dir
}

// newDebian has not fetched its lists yet.
func newDebian(t *testing.T, envagent, repository string) *site {
	s := newSite(t, envagent, "dpkg")
	s.env = append(s.env, "APT_CONFIG="+s.dir+"/apt.conf", "DPKG_ROOT="+s.dir+"/root", "DPKG_ADMINDIR="+s.dir+"/root/var/lib/dpkg",
		"DPKG_FORCE=downgrade,script-chrootless,unsafe-io", "REPOSITORY="+repository)
	s.write("apt.conf", `Dir "DIR/root"; Dir::State::status "DIR/root/var/lib/dpkg/status"; APT::Sandbox::User "root";
		Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache ""; APT::Cache-Start "1000000";
		APT::Update::Pre-Invoke { "echo fetched >>DIR/fetches"; };`)
	s.write(".dpkg.cfg", "log DIR/dpkg.log\n")
	s.write("root/etc/apt/sources.list", "deb [trusted=yes] copy:DIR/repository ./\n")
	s.write("root/var/lib/dpkg/status", "")
	s.shell(`mkdir repository; cp $REPOSITORY/*.deb $REPOSITORY/Packages repository; cd root
		mkdir -p etc/apt/apt.conf.d etc/apt/preferences.d var/lib/apt/lists/partial var/cache/apt/archives/partial var/log/apt var/lib/dpkg/updates`)
	require.Empty(t, s.debs(), "dpkg must not see the machine's own packages")
	s.shell("dpkg --add-architecture m68k")
	return s
}

// debs lists what is there, with a state after a colon unless that is "installed".
func (s *site) debs() string {
	output := s.shell(`dpkg-query -W -f '${Package}/${Architecture}=${Version}:${db:Status-Status} '`)
	return strings.TrimSpace(strings.NewReplacer("/all", "", "/m68k", "/foreign", "/"+strings.TrimSpace(s.shell("dpkg --print-architecture")), "", ":installed", "").Replace(output))
}

func (s *site) aptInstall(names string) {
	s.shell("apt-get update; apt-get -y install " + names + "; rm fetches")
}

func TestApt(t *testing.T) {
	testenv.NeedProgram(t, "apt-get")
	testenv.NeedRoot(t)
	envagent := testenv.Binary(t, "envagent")
	repository := makeRepository(t, envagent)
	for name, test := range map[string]func(*site){
		"an install removes only what the rule allows":         installRemovesNothing,
		"a removal takes only what the rule allows":            removalTakesNoDependants,
		"any offered version can be had":                       choosesVersions,
		"epochs and revisions count only if given":             comparesAsPrecisely,
		"priorities and holds are obeyed":                      obeysPinsAndHolds,
		"a plain name is the host's own architecture":          mindsArchitectures,
		"a name means one real package":                        takesNamesLiterally,
		"missing and stale lists are fetched once a run":       fetchesLists,
		"the policy's own commands":                            watchesOwnCommands,
		"a package that is not set up":                         mindsUnfinishedPackages,
		"SIGTERM and SIGINT let an install finish":             finishesWhenInterrupted,
		"a killed agent's install finishes, and is waited for": finishesWhenKilled,
		"a half-unpacked package can come or go":               mendsHalfUnpacked,
		"an interrupted database is completed":                 completesDatabase,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newDebian(t, envagent, repository))
		})
	}
}

func installRemovesNothing(s *site) {
	s.aptInstall("mailer")
	for _, flag := range []string{"-n", "-q"} {
		assert.Contains(s, s.run(1, "mta2 action=install", flag), "would remove mailer 1, mta1 1; if that is meant, add mayremove=mailer,mta1")
	}
	assert.Contains(s, s.run(1, "mta2 action=install mayremove=mta1"), "would remove mailer 1;")
	assert.Contains(s, s.run(0, "mta2 action=install mayremove=m*", "-n"), "installs mta2 2 and removes mailer 1, mta1 1")
	require.Equal(s, "mailer=1 mta1=1", s.debs())
	assert.Contains(s, s.run(0, "mta2 action=install mayremove=mailer,mta1", "--json"), "installs mta2 2 and removes mailer 1, mta1 1")
	assert.Equal(s, "mta2=2", s.debs())
}

func removalTakesNoDependants(s *site) {
	s.aptInstall("mailer tool; apt-mark auto tool")
	s.write("root/etc/apt/apt.conf.d/eager", `APT::Get::AutomaticRemove "true";`)
	assert.Contains(s, s.run(1, "mta1 action=remove"), "to remove mta1 would remove mailer 1;")
	require.Equal(s, "mailer=1 mta1=1 tool=2.0.1-1", s.debs())
	assert.Contains(s, s.run(0, "mta1 action=remove mayremove=mailer"), "removes mailer 1, mta1 1")
	assert.Equal(s, "tool=2.0.1-1", s.debs())
}

func choosesVersions(s *site) {
	s.aptInstall("ssl=1:1.1.1k-1")
	const first = "tool action=install version=2.0\nssl action=upgrade version=3.0.11 cmp=ge\nreal action=upgrade version=1"
	s.run(0, first)
	require.Equal(s, "ssl=1:3.0.11-1 tool=2.0-2", s.debs())
	assert.Empty(s, s.run(0, first))
	output := s.run(1, "tool action=upgrade version=1.0\ntool action=install version=9 cmp=ge")
	assert.Contains(s, output, "tool 2.0-2 is newer than 1.0-1; use action=install")
	assert.Contains(s, output, "no version of tool is ge 9")
	require.Equal(s, "ssl=1:3.0.11-1 tool=2.0-2", s.debs(), "a rule that cannot be met changes nothing")
	s.run(0, "tool action=install version=2.0 cmp=lt\nssl action=install version=1.1.1k")
	assert.Equal(s, "ssl=1:1.1.1k-1 tool=1.0-1", s.debs())
}

// everyComparison takes versions that an installed package is below, at and above.
func everyComparison(s *site, name string, below, at, above []string) {
	var rules, want []string
	for holding, versions := range map[string][]string{"ne lt le": below, "eq le ge": at, "ne gt ge": above} {
		for _, version := range versions {
			for relation := range strings.FieldsSeq("eq ne lt le gt ge") {
				rule := fmt.Sprintf("%s version=%s cmp=%s", name, version, relation)
				if rules = append(rules, rule); strings.Contains(holding, relation) {
					want = append(want, rule)
				}
			}
		}
	}
	assert.ElementsMatch(s, want, s.matching(rules...))
}

func comparesAsPrecisely(s *site) {
	s.aptInstall("ssl=1:1.1.1k-1")
	everyComparison(s, "ssl", []string{"3.0.11", "1.1.1k-2", "2:1"}, []string{"1.1.1k", "1.1.1k-1", "1:1.1.1k"}, []string{"1.1.1", "0:3.0.11"})
}

func obeysPinsAndHolds(s *site) {
	s.write("root/etc/apt/preferences.d/tool", "Package: tool\nPin: version 2.0.1-1\nPin-Priority: 1\n\nPackage: tool\nPin: version 2.0-2\nPin-Priority: -1\n")
	s.aptInstall("tool=1.0-1 mailer; apt-mark hold mailer")
	output := s.run(1, `tool action=upgrade version=2.0.1 cmp=ge
		tool action=install version=2.0
		mailer action=remove
		mta2 action=install mayremove=*`)
	assert.Contains(s, output, "the package manager prefers tool 2.0-1, which is not ge 2.0.1")
	assert.Contains(s, output, "mailer 1 is held; run apt-mark unhold mailer")
	assert.Equal(s, "mailer=1 mta1=1 tool=2.0-1", s.debs())
}

func mindsArchitectures(s *site) {
	s.aptInstall("libm:m68k oldgame:m68k")
	assert.Equal(s, []string{"libm:m68k"}, s.matching("libm", "libm:m68k", "oldgame"))
	s.run(0, "libm action=install")
	require.ElementsMatch(s, strings.Fields("libm=1 libm/foreign=1 oldgame/foreign=1"), strings.Fields(s.debs()))
	s.run(0, "libm action=remove\noldgame action=remove")
	require.Equal(s, "libm/foreign=1", s.debs())
	assert.Contains(s, s.run(1, "libm:m68k action=remove\noldgame action=install"), "would install oldgame:m68k 1 in place of oldgame")
	assert.Empty(s, s.debs())
}

func takesNamesLiterally(s *site) {
	s.aptInstall("g++")
	output := s.run(1, "to.l action=install\ntool+ action=install\nvirtual action=install\nmta action=install\ng.+ action=remove\ng+ action=remove")
	assert.Contains(s, output, "no package named to.l")
	assert.Contains(s, output, "would install tool 2.0.1-1 in place of tool+")
	assert.Contains(s, output, "would install real 1 in place of virtual")
	assert.Contains(s, output, "no package named mta")
	require.Equal(s, "g++=1", s.debs())
	assert.Equal(s, "fetched\n", s.read("fetches"))
	s.run(0, "g++ action=remove")
	assert.Empty(s, s.debs())
}

func fetchesLists(s *site) {
	const rules = "real action=install elsedefine=fresh\ng++ action=install\nalerts: fresh:: \"real was missing\""
	assert.Contains(s, s.run(0, rules, "-n"), "would repair: real: run apt-get -q update")
	require.False(s, s.exists("fetches"))
	assert.Contains(s, s.run(0, rules), "real was missing")
	assert.Empty(s, s.run(0, rules))
	require.Equal(s, "fetched\n", s.read("fetches"))

	// The mirror moves a file, and another mirror is down.
	s.shell(`cd repository; mv 0.deb moved.deb; sed -i s,/0.deb,/moved.deb, Packages; touch -d tomorrow Packages
		echo "deb [trusted=yes] copy:$HOME/down ./" >>../root/etc/apt/sources.list`)
	s.run(0, "mta1 action=install")
	assert.Equal(s, "g++=1 mta1=1 real=1", s.debs())
	assert.Contains(s, s.run(1, "absent action=install"), "apt-get -q update failed")
}

func watchesOwnCommands(s *site) {
	const own = "\ncontrol: DPKGInstallCommand = ( \"apt-get -y install %s\" ) DPKGRemoveCommand = ( \"dpkg --purge mailer\" )"
	s.run(0, "mailer action=install\ng++ action=install"+own)
	assert.Contains(s, s.run(1, "mta2 action=install"+own), "would remove mailer 1, mta1 1")
	require.Equal(s, "g++=1 mailer=1 mta1=1", s.debs())
	assert.Contains(s, s.run(1, "g++ action=remove"+own), "also removed mailer 1, and the rule does not allow that")
	assert.Contains(s, s.run(1, "real action=install define=set elsedefine=set\nalerts: set:: \"a class\"\ncontrol: DPKGInstallCommand = ( \"true\" )"),
		"the command succeeded, but real is not installed")
}

func mindsUnfinishedPackages(s *site) {
	s.aptInstall("real")
	s.shell("dpkg --unpack repository/0.deb repository/3.deb; sed -i 's/ok installed/ok half-configured/' root/var/lib/dpkg/status")
	assert.Empty(s, s.matching("real", "mta1"))
	s.run(0, "real action=remove\ntool action=install version=1.0")
	assert.Equal(s, "mta1=1 tool=1.0-1", s.debs())
}

// startPaused returns once dpkg is in the middle of installing the package.
func (s *site) startPaused(cmd *exec.Cmd) (output *bytes.Buffer, dpkg int) {
	s.write("paused", "")
	s.write("dpkg.pid", "")
	output = new(bytes.Buffer)
	cmd.Stdout, cmd.SysProcAttr = output, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(s, cmd.Start())
	testenv.Eventually(s, "dpkg to begin", func() bool {
		dpkg, _ = strconv.Atoi(strings.TrimSpace(s.read("dpkg.pid")))
		return dpkg > 0
	})
	return output, dpkg
}

func (s *site) resume() { require.NoError(s, os.Remove(filepath.Join(s.dir, "paused"))) }

func finishesWhenInterrupted(s *site) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		agent := s.agent("slow action=install\nreal action=install")
		output, _ := s.startPaused(agent)
		require.NoError(s, syscall.Kill(-agent.Process.Pid, signal))
		s.shell("sleep 0.1") // Time for the agent to do harm.
		s.resume()
		require.Error(s, agent.Wait())
		assert.Contains(s, output.String(), "installs slow 1")
		assert.NotContains(s, output.String(), "failed")
		require.Equal(s, "slow=1", s.debs())
		s.shell("dpkg --purge slow")
	}
}

func finishesWhenKilled(s *site) {
	agent := s.agent("slow action=install")
	s.startPaused(agent)
	require.NoError(s, syscall.Kill(-agent.Process.Pid, syscall.SIGKILL))
	require.Error(s, agent.Wait())

	next, output := s.agent("slow action=install"), new(bytes.Buffer)
	next.Stdout = output
	require.NoError(s, next.Start())
	s.shell("sleep 0.3") // Time for it to meet the lock.
	s.resume()
	require.NoError(s, next.Wait(), output)
	assert.Empty(s, output.String(), "the first install was not made again")
	assert.Equal(s, "slow=1", s.debs())
}

func (s *site) killDpkgWhileInstalling(name string) {
	apt := s.command("apt-get", "-y", "install", name)
	_, dpkg := s.startPaused(apt)
	require.NoError(s, syscall.Kill(dpkg, syscall.SIGKILL))
	s.resume()
	require.Error(s, apt.Wait())
}

func mendsHalfUnpacked(s *site) {
	s.aptInstall("tool")
	s.killDpkgWhileInstalling("early")
	s.run(0, "early action=remove")
	require.Equal(s, "tool=2.0.1-1", s.debs())
	s.killDpkgWhileInstalling("early")
	s.run(0, "early action=install")
	assert.Equal(s, "early=1 tool=2.0.1-1", s.debs())
}

func completesDatabase(s *site) {
	s.shell("apt-get update")
	for victim, next := range map[string]string{"slow": "real", "early": "g++"} {
		s.killDpkgWhileInstalling(victim)
		assert.Contains(s, s.run(0, next+" action=install"), "completes an interrupted installation")
	}
	assert.Equal(s, "early=1 g++=1 real=1 slow=1 tool=2.0.1-1", s.debs())

	s.shell("dpkg --unpack repository/2.deb") // Its dependency was not reached.
	s.run(0, "ssl action=install")
	assert.Contains(s, s.debs(), "mailer=1 mta1=1")
}
