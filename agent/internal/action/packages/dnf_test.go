package packages_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

const foldedName = "a-mailer-whose-name-is-so-long-that-dnf-has-to-fold-the-row-of-its-table"

// makeRPMs returns a repository. A spec file holds a name only once, so each version of one needs a file of its own.
func makeRPMs(t *testing.T, envagent string) string {
	s := newSite(t, envagent, "rpm")
	sub := func(name, version, more string) string {
		return fmt.Sprintf("%%package -n %s\nVersion: %s\nSummary: a test\n%s\n%%description -n %[1]s\n%%files -n %[1]s\n", name, version, more)
	}
	const head, kernel = "Name: all\nVersion: 1\nRelease: 1\nSummary: a test\nLicense: none\n%description\n", "Provides: installonlypkg(kernel)"
	s.write("1.spec", head+sub("kernel-devel", "4.18", kernel)+sub("ssl", "1.1.1k", "Epoch: 1")+sub("mta1", "1", "")+sub("mta2", "2", "Conflicts: mta1")+
		sub(foldedName, "1", "Epoch: 2\nRequires: mta1")+sub("plugin", "1", "Requires: "+foldedName)+sub("old", "1", "")+sub("new", "1", "Obsoletes: old < 2\nProvides: virtual"))
	s.write("2.spec", head+sub("kernel-devel", "5.14", kernel)+sub("ssl", "3.0.11", "Epoch: 1"))
	s.write("3.spec", head+sub("libm", "1", ""))
	s.shell(`build() { rpmbuild --quiet -bb -D "_topdir $PWD" -D "_tmppath $PWD" -D "_rpmfilename %%{NAME}-%%{VERSION}.%%{ARCH}.rpm" "$@"; }
		build --target noarch 1.spec 2.spec; build --target i686 3.spec; build --target x86_64 3.spec; createrepo_c -q --no-database RPMS`)
	return s.dir + "/RPMS"
}

// newRedHat has programs in its PATH that only give the real ones its root.
func newRedHat(t *testing.T, envagent, repository string) *site {
	s := newSite(t, envagent, "rpm")
	s.env = append(s.env, "REPOSITORY="+repository)
	s.write("bin/rpm", "#!/bin/sh\nexec "+testenv.NeedProgram(t, "rpm")+" --root DIR/root \"$@\"\n")
	s.write("bin/dnf", "#!/bin/sh\nexec "+testenv.NeedProgram(t, "dnf")+" --installroot DIR/root --releasever 1 --noplugins \"$@\"\n")
	s.write("root/etc/yum.repos.d/test.repo", "[test]\nname=test\ngpgcheck=0\nbaseurl=file://"+repository+"\n")
	require.Empty(t, s.rpms(), "rpm must not see the machine's own packages")
	return s
}

func (s *site) rpmInstall(files string) { s.shell("cd $REPOSITORY; rpm -i " + files) }

func (s *site) rpms() []string {
	return slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(s.shell("rpm -qa --qf '%{NAME}-%{VERSION}.%{ARCH} '"), ".noarch", "")))
}

func TestDNF(t *testing.T) {
	for _, program := range []string{"rpmbuild", "createrepo_c", "dnf"} {
		testenv.NeedProgram(t, program)
	}
	testenv.NeedRoot(t)
	envagent := testenv.Binary(t, "envagent")
	repository := makeRPMs(t, envagent)
	for name, test := range map[string]func(*site){
		"only the versions that match are removed":    removesMatchingVersions,
		"dependants go only if the rule allows":       sparesDependants,
		"conflicting and obsolete packages too":       sparesConflicts,
		"versions":                                    choosesRPMVersions,
		"a plain name is the host's own architecture": mindsMultilib,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newRedHat(t, envagent, repository))
		})
	}
}

func removesMatchingVersions(s *site) {
	const rule = "kernel-devel action=remove version=5.0 cmp=lt"
	s.rpmInstall("kernel-devel-*")
	assert.NotContains(s, s.run(0, rule, "-n"), "5.14")
	assert.Contains(s, s.run(0, rule), "removes kernel-devel 4.18-1")
	require.Equal(s, []string{"kernel-devel-5.14"}, s.rpms())
	s.rpmInstall("--oldpackage kernel-devel-4*")
	s.run(0, rule+"\ncontrol: RPMRemoveCommand = ( \"rpm -e --allmatches %s\" )")
	assert.Equal(s, []string{"kernel-devel-5.14"}, s.rpms())
}

func sparesDependants(s *site) {
	s.rpmInstall("mta1-* a-mailer-* plugin-* old-*")
	assert.Contains(s, s.run(1, "mta1 action=remove"), "would remove "+foldedName+" 2:1-1, plugin 1-1;")
	require.Len(s, s.rpms(), 4)
	s.run(0, "mta1 action=remove mayremove=a-*,plugin")
	assert.Equal(s, []string{"old-1"}, s.rpms())
}

func sparesConflicts(s *site) {
	s.rpmInstall("mta1-* a-mailer-* old-*")
	output := s.run(1, "mta2 action=install\nnew action=install")
	assert.Contains(s, output, "to install mta2 would remove "+foldedName+" 2:1-1, mta1 1-1;")
	assert.Contains(s, output, "to install new would remove old 1-1;")
	require.Len(s, s.rpms(), 3)
	assert.NotContains(s, s.run(0, "mta2 action=install mayremove=*"), "also removed")
	assert.Equal(s, []string{"mta2-2", "old-1"}, s.rpms())
}

func choosesRPMVersions(s *site) {
	s.rpmInstall("ssl-3*")
	s.run(0, "ssl action=install version=1.1.1k")
	require.Equal(s, []string{"ssl-1.1.1k"}, s.rpms())
	everyComparison(s, "ssl", []string{"3.0.11"}, []string{"1.1.1k", "1:1.1.1k-1"}, []string{"0:3.0.11"})
	s.run(0, "ssl action=upgrade version=3.0.11 cmp=ge")
	assert.Equal(s, []string{"ssl-3.0.11"}, s.rpms())
}

func mindsMultilib(s *site) {
	if s.shell("rpm --eval %{_arch}") != "x86_64\n" {
		s.Skip("this test needs an x86_64 machine")
	}
	s.rpmInstall("libm-*.i686.rpm")
	assert.Equal(s, []string{"libm.i686"}, s.matching("libm", "libm.i686", "libm.x86_64"))
	s.run(0, "libm action=install")
	assert.Equal(s, []string{"libm-1.i686", "libm-1.x86_64"}, s.rpms())
}
