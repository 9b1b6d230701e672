package records_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"homeostat/internal/testutil/testenv"
)

func TestSSHD(t *testing.T) {
	const main, includes = "sshd_config", "Include DIR/sshd_config.d/*.conf\n"
	const cloud, yes = "sshd_config.d/50-cloud.conf", "#\nPasswordAuthentication yes\n"
	const no = ` create=true assert="PasswordAuthentication no"`
	const ports = "Port 22\nPort 2222\nAllowGroups a  b\tc # ours\nAllowGroups d\n"
	try(t, map[string]scenario{
		"ports and groups add up":    {files{main: ports}, main + ` assert="Port 22" assert="Port 23" assert="AllowGroups d e b"`, ports + "AllowGroups e\nPort 23\n", ""},
		"one name goes":              {files{main: ports}, main + ` retract="AllowGroups b" retract="Port 2222"`, "Port 22\nAllowGroups a\tc # ours\nAllowGroups d\n", ""},
		"others=remove":              {files{main: ports}, main + ` assert="Port 2222" assert="AllowGroups c" assert="AllowGroups a" others=remove`, "Port 2222\nAllowGroups a\tc # ours\n", ""},
		"others elsewhere":           {files{main: includes, cloud: "Port 23"}, main + ` assert="Port 22" others=remove`, "", "50-cloud.conf:1 sets it too"},
		"the last port":              {files{main: "Port 22\n"}, main + ` retract="Port 22"`, "", "listens on 22 unless"},
		"the last name stays":        {files{main: "AllowUsers bob\n"}, main + ` retract="AllowUsers bob"`, "AllowUsers bob\n", "would let everyone in"},
		"a protected port and more":  {files{main: "Port 22\nPort 23\n"}, main + ` protect="Port 22" assert="Port 2222"`, "Port 22\nPort 23\nPort 2222\n", ""},
		"the default port":           {files{main: "#\n"}, main + ` protect="Port 22" assert="Port 2222"`, "#\n", `goes against protect="Port 22"`},
		"a port that no address has": {files{main: "ListenAddress [::]:22\n"}, main + ` assert="Port 2222"`, "", "every ListenAddress has a port"},

		"an older name": {files{main: "ChallengeResponseAuthentication=yes\n"}, main + ` assert="KbdInteractiveAuthentication no"`, "ChallengeResponseAuthentication=no\n", ""},
		"both names stay": {
			files{main: "KbdInteractiveAuthentication yes\n"}, main + ` assert="ChallengeResponseAuthentication no"`,
			"KbdInteractiveAuthentication no\nChallengeResponseAuthentication no\n", "",
		},
		"a misspelt keyword":  {files{main: "#\n"}, main + ` assert="PermitRootLogn no"`, "#\n", "did you mean PermitRootLogin?"},
		"a command's #":       {files{main: "ForceCommand a #b\n"}, main + ` assert="ForceCommand a"`, "ForceCommand a\n", ""},
		"a second subsystem":  {files{main: includes, cloud: "Subsystem sftp a"}, main + ` assert="Subsystem sftp b"`, includes, "would both define it"},
		"a last line may win": {files{main: "MaxStartups 5\n" + includes, cloud: "MaxStartups 7"}, main + ` assert="MaxStartups 5"`, "", "50-cloud.conf:1 sets it too"},

		"an included file wins":      {files{main: includes, cloud: yes}, main + no + ` assert="UseDNS no"`, includes + "PasswordAuthentication no\nUseDNS no\n", "sshd reads sshd_config.d/50-cloud.conf:2 first"},
		"also over a retraction":     {files{main: includes, cloud: yes}, main + ` retract=PasswordAuthentication`, "", "50-cloud.conf:2 sets it too"},
		"files that are passed over": {files{main: includes, cloud + ".old": yes, "sshd_config.d/.a.conf": yes}, main + no, "", ""},
		"an earlier file wins":       {files{main: includes, cloud: yes}, "sshd_config.d/60-own.conf" + no, "", "50-cloud.conf:2 first"},
		"a later one does not":       {files{main: includes + yes, cloud: yes}, "sshd_config.d/10-own.conf" + no, "", ""},
		"the main file wins":         {files{main: yes + includes}, "sshd_config.d/10-own.conf" + no, "", "sshd reads sshd_config:2 first"},
		"nothing includes the file":  {files{main: includes}, "sshd_config.d/own" + no, "", "no Include in sshd_config names this file"},
		"a file of another name":     {files{main: yes + "Include DIR/more"}, "more format=sshd" + no, "", "sshd_config:2 first"},
		"a file includes itself":     {files{main: "Include DIR/sshd_config\n"}, main + no, "Include DIR/sshd_config\n", "included too deeply"},
		"Match all":                  {files{main: "Match all\n" + yes}, main + no, "", "is in a Match block for every connection"},
		"a Match for some":           {files{main: "Match User git\n" + yes + includes, cloud: "Match all\n" + yes}, main + no, "", ""},
	})
}

// sshdKeyword has a keyword's names, and its values as sshd -T prints them.
type sshdKeyword struct {
	names, values []string
	adds, global  bool
}

func sshdKeywords() []sshdKeyword {
	words := strings.Fields
	return []sshdKeyword{
		{names: words("KbdInteractiveAuthentication ChallengeResponseAuthentication SkeyAuthentication"), values: words("yes no")},
		{names: words("PermitRootLogin"), values: words("yes no without-password")},
		{names: words("TCPKeepAlive KeepAlive"), values: words("yes no"), global: true},
		{names: words("Port"), values: words("2001 2002 2003"), adds: true, global: true},
		{names: words("DenyGroups"), values: words("a b c"), adds: true},
	}
}

// drawConfig returns lines about one keyword, in all the ways in which they may be written.
func drawConfig(t *rapid.T, k sshdKeyword, includes ...string) string {
	line := rapid.Custom(func(t *rapid.T) string {
		value := rapid.SampledFrom(k.values).Draw(t, "value")
		if k.adds && !k.global && rapid.Bool().Draw(t, "list") {
			return k.names[0] + " " + value + ` "` + rapid.SampledFrom(k.values).Draw(t, "second") + `"`
		}
		shape := rapid.SampledFrom([]string{"%s %s", "%s=%s", "\t%s = \"%s\" # why", "%s '%s'\r", "#%s %s"}).Draw(t, "shape")
		name := rapid.SampledFrom(append(k.names, strings.ToUpper(k.names[0]))).Draw(t, "name")
		return fmt.Sprintf(shape, name, value)
	})
	lines := rapid.Permutation(append(rapid.SliceOfN(line, 0, 2).Draw(t, "lines"), includes...)).Draw(t, "order")
	matches := []string{"", "", "", "Match all", "Match User *", "Match User other"}
	if k.global {
		matches = matches[:4]
	}
	if match := rapid.SampledFrom(matches).Draw(t, "match"); match != "" {
		lines = append(lines, match, line.Draw(t, "line in the block"))
	}
	return strings.Join(lines, "\n") + "\n"
}

// A rule succeeds exactly if sshd then has what it asks for, and takes away no value that it does not name.
func TestRecordsAgreeWithSSHD(t *testing.T) {
	sshd, keygen := testenv.NeedProgram(t, "sshd"), testenv.NeedProgram(t, "ssh-keygen")
	base := newSite(t, testenv.Binary(t, "envagent"))
	require.NoError(t, exec.Command(keygen, "-q", "-t", "ed25519", "-N", "", "-f", base.dir+"/key").Run())
	var stranger *syscall.Credential
	if os.Geteuid() == 0 { // For root, sshd insists on a folder of its own in /run.
		stranger = &syscall.Credential{Uid: 65534, Gid: 65534}
		require.NoError(t, os.Chown(base.dir+"/key", 65534, 65534))
	}
	rapid.Check(t, func(t *rapid.T) {
		s, k := base, rapid.SampledFrom(sshdKeywords()).Draw(t, "keyword")
		s.t = t
		inForce := func() (values []string) {
			cmd := exec.Command(sshd, "-T", "-f", s.dir+"/sshd_config", "-h", s.dir+"/key", "-C", "user=u,host=h,addr=192.0.2.1")
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: stranger}
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
			for _, match := range regexp.MustCompile(`(?im)^`+k.names[0]+` (.*)$`).FindAllStringSubmatch(string(output), -1) {
				values = append(values, strings.Replace(match[1], "prohibit", "without", 1))
			}
			return values
		}
		nested := s.dir + "/nested"
		if rapid.Bool().Draw(t, "relative") {
			nested, _ = filepath.Rel("/etc/ssh", nested)
		}
		s.write("sshd_config", drawConfig(t, k, "Include DIR/none DIR/sshd_config.d/*.conf"))
		s.write("sshd_config.d/a.conf", drawConfig(t, k, "Include "+nested))
		s.write("sshd_config.d/b.conf", drawConfig(t, k))
		s.write("nested", drawConfig(t, k))
		file := rapid.SampledFrom([]string{"sshd_config", "sshd_config.d/a.conf", "sshd_config.d/b.conf"}).Draw(t, "file")
		value, verb := rapid.SampledFrom(k.values).Draw(t, "value"), "assert"
		if k.adds {
			verb = rapid.SampledFrom([]string{"assert", "retract", "others=remove assert"}).Draw(t, "verb")
		}

		before := inForce()
		output, status := s.run(fmt.Sprintf(`DIR/%s %s="%s %s"`, file, verb, rapid.SampledFrom(k.names).Draw(t, "name"), value))
		after := inForce()
		holds := slices.Contains(after, value) == (verb != "retract")
		others := func(values []string) []string {
			return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == value || v == "22" })
		}
		if verb == "others=remove assert" {
			holds = holds && len(others(after)) == 0
		} else if k.adds {
			require.Equal(t, others(before), others(after))
		}
		require.Equal(t, holds, status == 0, "sshd has %v: %s", after, output)
		require.True(t, holds || regexp.MustCompile(`(sshd_config|\.conf|nested):\d+ `).MatchString(output), output)
	})
}
