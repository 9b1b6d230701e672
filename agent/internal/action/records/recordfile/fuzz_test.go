package recordfile

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzRecords takes the name of a built-in format, or a Record of the user's own.
func FuzzRecords(f *testing.F) {
	f.Add("hosts", "# c\r\n::1 a b # d\r\n10.0.0.1 a", "10.0.0.2 a")
	f.Add("services", "ssh 22/tcp\n", "ssh 23/tcp x")
	f.Add("fstab", "/dev/b /a/b ext4\n", "/dev/a /a ext4 rw 0 1")
	f.Add("sysctl", "\ufeff-a/b = 1\n", "a.b = 2")
	f.Add("sshd", "Port=22\nMatch all\n", "HostKey /k")
	f.Add("keyvalue", "a=\"b # c\" # d\n", "a='x")
	f.Add("set <key> via <port:port>,<rest:words?>;", "set a via 1;\n", "set a via 2,b c;")
	f.Fuzz(func(t *testing.T, name, content, text string) {
		format := BuiltIn(name)
		if format == nil {
			var mistake *Mistake
			if format, mistake = Declare(Declaration{"Record": name}); mistake != nil {
				return
			}
		}
		require.Equal(t, content, format.Apply(content, nil))
		for _, verb := range []Verb{Assert, Retract} {
			claim, err := format.Claim(verb, text)
			if err != nil {
				continue
			}
			once := format.Apply(content, []Claim{claim})
			require.Equal(t, once, format.Apply(once, []Claim{claim}), "%v does not converge", claim)
			holds := slices.ContainsFunc(format.parse(once).lines, func(l line) bool {
				r, ok := format.read(l.text)
				return ok && claim.covers(r)
			})
			require.Equal(t, verb == Assert, holds, "%v gives %q", claim, once)
		}
	})
}

// everywhere has one file at every path that is asked for.
type everywhere File

func (e everywhere) Glob(string) ([]File, error) { return []File{File(e)}, nil }

// FuzzJudge follows a program's reading of a file, and of one that it includes or that lies beside it.
func FuzzJudge(f *testing.F) {
	f.Add("sshd", "Include \"a b/*\"\nPort 22\nMatch all\nAllowUsers a\\ b\n", "Port 23\nListenAddress [::1]:22\n", "Port 24")
	f.Add("sysctl", "net.ipv4.conf.*.forwarding = 0\n", "-net/ipv4/ip_forward=0\n", "net.ipv4.ip_forward = 1")
	f.Add("hosts", "10.0.0.1 b a\n", "", "10.0.0.2 a")
	f.Add("fstab", "/a/b /c none bind\n", "", "/dev/a /a ext4 rw 0 1")
	f.Fuzz(func(t *testing.T, name, content, other, text string) {
		format := BuiltIn(name)
		if format == nil {
			return
		}
		for _, verb := range []Verb{Assert, Retract} {
			claim, err := format.Claim(verb, text)
			if err != nil {
				continue
			}
			claims := []Claim{claim}
			findings, _ := format.Judge(Change{
				Path: "/etc/file", Before: content, After: format.Apply(content, claims), Claims: claims, Files: everywhere{Path: "/etc/other", Content: other},
			})
			for _, finding := range findings {
				require.True(t, finding.Text != "" || finding.Severity == Exception)
			}
		}
	})
}
