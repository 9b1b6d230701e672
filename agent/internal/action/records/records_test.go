package records_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/internal/testutil/testenv"
)

type files map[string]string

// scenario is a rule, without the "DIR/" that it begins with. after is what its file then has, and is not looked at if it is empty.
// The rule must fail, with these words, if failure is not empty.
type scenario struct {
	files                files
	rule, after, failure string
}

// try also has a dry run foresee the outcome, and a second run change nothing.
func try(t *testing.T, scenarios map[string]scenario) {
	envagent := testenv.Binary(t, "envagent")
	for name, c := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, envagent)
			for name, content := range c.files {
				s.write(name, content)
			}
			for i, args := range [][]string{{"run", "-n"}, {"run", "-K", "-I"}, {"run", "-K", "-I"}} {
				output, status := s.agent("DIR/"+c.rule, args...)
				require.Equal(t, min(1, len(c.failure)), status, output)
				assert.Contains(t, output, c.failure)
				assert.False(t, i == 2 && strings.Contains(output, "repaired"), output)
			}
			if c.after != "" {
				assert.Equal(t, c.after, s.read(strings.Fields(c.rule)[0]))
			}
		})
	}
}

func TestHostsAndServices(t *testing.T) {
	try(t, map[string]scenario{
		"an earlier alias wins":           {files{"hosts": "#\n192.0.2.1 web DB\n"}, `hosts assert="192.0.2.2 db"`, "", "db resolves by hosts:2"},
		"also over an asserted alias":     {files{"hosts": "192.0.2.1 db\n"}, `hosts assert="192.0.2.2 db.example.org db"`, "", "db resolves by hosts:1"},
		"unless the rule retracts it":     {files{"hosts": "192.0.2.1 db\n"}, `hosts retract=db assert="192.0.2.2 db.example.org db"`, "192.0.2.2 db.example.org db\n", ""},
		"the same address, or other kind": {files{"hosts": "2001:db8:0::2 a db\n192.0.2.1 b db\n"}, `hosts assert="2001:db8::2 db"`, "", ""},
		"a retracted name still resolves": {files{"hosts": "192.0.2.1 db\n192.0.2.2 web db\n"}, `hosts retract=db`, "192.0.2.2 web db\n", "db resolves by hosts:1"},
		"but not to the retracted value":  {files{"hosts": "192.0.2.2 web db\n"}, `hosts retract="192.0.2.1 db"`, "", ""},
		"a service's alias":               {files{"services": "http 80/tcp www\n"}, `services assert="www 8080/tcp"`, "", "www resolves by services:1"},
		"of another protocol":             {files{"services": "http 80/tcp www\n"}, `services assert="www 8080/udp" retract="www sctp"`, "", ""},
	})
}

func TestFstab(t *testing.T) {
	const disk, bind = "/dev/b /srv xfs rw\n", "/srv/www /home/www none bind\n"
	try(t, map[string]scenario{
		"a bind mount follows its source": {files{"fstab": ""}, `fstab assert="/srv/www /home/www none bind" assert="/dev/b /srv xfs rw"`, disk + bind, ""},
		"and a new source precedes it":    {files{"fstab": bind}, `fstab assert="/dev/b /srv xfs rw"`, disk + bind, ""},
		"an overlay and a swap file": {
			files{"fstab": "o /a overlay lowerdir=/l:/srv/l\n/srv/swap none swap sw\n"}, `fstab assert="/dev/b /srv xfs rw"`,
			disk + "o /a overlay lowerdir=/l:/srv/l\n/srv/swap none swap sw\n", "",
		},
		"a mount that a later one hides moves": {files{"fstab": "/dev/c /srv/a xfs rw # ours\n" + disk}, `fstab assert="/dev/c /srv/a xfs rw"`, disk + "/dev/c /srv/a xfs rw # ours\n", ""},
		"the root hides nothing":               {files{"fstab": disk + "/dev/a / xfs rw\n"}, `fstab assert="/dev/b /srv xfs rw"`, disk + "/dev/a / xfs rw\n", ""},
		"a remount is no duplicate": {
			files{"fstab": bind + "none /home/www none remount,bind,ro\n"}, `fstab assert="/srv/www /home/www none bind"`, bind + "none /home/www none remount,bind,ro\n", "",
		},
		"no order will do": {files{"fstab": "/a/x /b none bind\n/b/x /a none bind\n"}, `fstab assert="/a/x /b none bind" assert="/b/x /a none bind"`, "", "each need the other"},
	})
}

func TestSysctlFiles(t *testing.T) {
	const own, rule = "etc/sysctl.d/50-own.conf", `etc/sysctl.d/50-own.conf create=true assert="vm.swappiness = 10"`
	const other = "#\nvm/swappiness=60\n"
	try(t, map[string]scenario{
		"an earlier file":           {files{"usr/lib/sysctl.d/10-a.conf": other, "etc/sysctl.d/90-b.conf.old": other}, rule, "vm.swappiness = 10\n", ""},
		"a later file":              {files{"usr/lib/sysctl.d/60-a.conf": other}, rule, "vm.swappiness = 10\n", "usr/lib/sysctl.d/60-a.conf:2 is applied later"},
		"a later file that is off":  {files{"usr/lib/sysctl.d/60-a.conf": other, "etc/sysctl.d/60-a.conf": "->/dev/null"}, rule, "", ""},
		"a later file that agrees":  {files{"etc/sysctl.d/60-a.conf": other, "run/sysctl.d/70-b.conf": "vm.swappiness = 10"}, rule, "", ""},
		"sysctl.conf comes last":    {files{"etc/sysctl.conf": other}, rule, "", "etc/sysctl.conf:2 is applied later"},
		"except at boot":            {files{"etc/sysctl.conf": "", "etc/sysctl.d/99-s.conf": "->../sysctl.conf", "etc/sysctl.d/zz.conf": other}, `etc/sysctl.conf assert="vm.swappiness = 10"`, "", "zz.conf:2"},
		"a file that is not read":   {files{}, `etc/sysctl.d/own create=true assert="a = 1"`, "", "end in .conf"},
		"a file that is replaced":   {files{"etc/sysctl.d/a.conf": ""}, `usr/lib/sysctl.d/a.conf create=true assert="a = 1"`, "", "etc/sysctl.d/a.conf is read in place"},
		"a later key for all":       {files{own: "", "etc/sysctl.conf": "net.ipv4.ip_forward=1"}, own + ` assert="net.ipv4.conf.eth0.forwarding = 0"`, "", "sysctl.conf:1"},
		"that changes nothing":      {files{own: "", "etc/sysctl.conf": "net.ipv4.ip_forward=0"}, own + ` assert="net.ipv4.conf.all.accept_redirects = 0"`, "", ""},
		"a limit in other units":    {files{own: "vm.dirty_ratio = 5\nvm.dirty_bytes = 9000000\n"}, own + ` assert="vm.dirty_ratio = 5"`, "", "50-own.conf:2"},
		"a retracted value remains": {files{own: other, "etc/sysctl.d/10-a.conf": other}, own + ` retract="vm.swappiness = 60"`, "#\n", "10-a.conf:2 sets it too"},
		"a key is the file's own":   {files{own: other, "etc/sysctl.d/10-a.conf": other}, own + ` retract=vm.swappiness`, "#\n", ""},
	})
}

func TestFormatsOfAnyProgram(t *testing.T) {
	const servers, ini = "nameserver a\nnameserver b\n", "[a]\non=1\nx=1\n[b]\non=1\n"
	try(t, map[string]scenario{
		"a keyword that may repeat":     {files{"f": servers}, `f format=keyword assert="nameserver c"`, servers, "lines 1 and 2 both have its key"},
		"others=keep":                   {files{"f": servers}, `f format=keyword assert="nameserver c" assert="nameserver a" others=keep`, servers + "nameserver c\n", ""},
		"others=remove":                 {files{"f": servers}, `f format=keyword assert="nameserver c" others=remove`, "nameserver c\n", ""},
		"a keyword in blocks":           {files{"f": "Host a\n User x\nHost b\n User x\n"}, `f format=keyword assert="User x"`, "", "lines 2 and 4"},
		"a later value":                 {files{"f": "A=1\nA=2\nexport A=3\n"}, `f format=keyvalue assert="A=1"`, "A=1\nexport A=1\n", ""},
		"a key in two sections":         {files{"f": ini}, `f format=keyvalue assert="on=0" assert="x=2"`, ini, "lines 2 and 5 have its key in different sections"},
		"a key in one":                  {files{"f": ini}, `f format=keyvalue assert="x=2"`, strings.Replace(ini, "x=1", "x=2", 1), ""},
		"a key in none":                 {files{"f": ini}, `f format=keyvalue assert="y=2"`, ini, "the file has sections"},
		"a file of one section":         {files{"f": "# c\n[Journal]\n"}, `f format=keyvalue assert="y=2"`, "# c\n[Journal]\ny=2\n", ""},
		"a continued line":              {files{"f": "A=1 \\\n 2\n"}, `f format=keyvalue retract=A`, "A=1 \\\n 2\n", "line 1 is part of a value that spans lines"},
		"a line within quotes":          {files{"f": "A=\"1\nB=2\n\"\n"}, `f format=keyvalue assert="B=2"`, "", "line 2 is part of a value"},
		"a line after them":             {files{"f": "A=\"1\n\"\nB=2\n"}, `f format=keyvalue assert="B=3"`, "A=\"1\n\"\nB=3\n", ""},
		"a last line that is continued": {files{"f": "A=1 \\\n"}, `f format=keyvalue assert="B=2"`, "A=1 \\\n", "the last line is continued"},
	})
}

func TestANewFileIsNoMoreExposedThanItNeeds(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	for rule, mode := range map[string]os.FileMode{
		`hosts create=true assert="192.0.2.1 db"`: 0o644, `sshd_config create=true assert="UseDNS no"`: 0o600,
		`secret create=true format=keyvalue assert="a=b"`: 0o600, `shared create=640 format=keyvalue assert="a=b"`: 0o640,
	} {
		output, status := s.run("DIR/" + rule)
		require.Zero(t, status, output)
		info, err := os.Stat(s.dir + "/" + strings.Fields(rule)[0])
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode(), rule)
	}
}

func TestCheckPointsAtWhatARuleLeavesOpen(t *testing.T) {
	s := newSite(t, testenv.Binary(t, "envagent"))
	for rule, want := range map[string]string{
		`sshd_config assert="AllowUsers a"`:                        "adds to the values that the file has",
		`sshd_config assert="PermitRootLogn no"`:                   "did you mean PermitRootLogin?",
		`f format=keyvalue assert="a=b" create=true`:               "only its owner can read",
		`hosts assert="192.0.2.1 a" others=keep`:                   "others= has no meaning",
		`sshd_config assert="DenyUsers a b" retract="DenyUsers b"`: "contradicts",
	} {
		output, _ := s.agent("DIR/"+rule, "check")
		assert.Contains(t, output, want)
	}
	output, status := s.agent(`DIR/sshd_config assert="Port 2222" protect="Port 22" others=keep assert="HostKey /k" create=true
		DIR/sshd_config assert="NewThing yes" validate=/bin/true
		DIR/f format=keyvalue assert="a=b" create=600`, "check")
	assert.Zero(t, status, output)
	assert.NotContains(t, output, "warning")
}
