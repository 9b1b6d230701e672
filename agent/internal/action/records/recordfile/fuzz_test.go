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
