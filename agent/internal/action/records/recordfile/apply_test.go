package recordfile

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// claims reads "+record" as an assertion, "-key" as a retraction and "=record" as a protection.
func claims(t require.TestingT, f *Format, texts ...string) []Claim {
	var all []Claim
	for _, text := range texts {
		c, err := f.Claim(map[byte]Verb{'+': Assert, '-': Retract, '=': Protect}[text[0]], text[1:])
		require.NoError(t, err, text)
		all = append(all, c)
	}
	return all
}

func block(lines string) string { return "#" + blockBegins + "\n" + lines + "#" + blockEnds + "\n" }

func TestApply(t *testing.T) {
	tests := []struct{ name, format, claims, before, after string }{
		{"spacing and comment stay", "services", "+www 8080/tcp", "www\t\t80/tcp\thttp\t# web\nwww 80/udp\n", "www\t\t8080/tcp\t# web\nwww 80/udp\n"},
		{"what holds is not rewritten", "services", "+www 80/tcp a b;-none", " www\t80/tcp  a\tb#c", " www\t80/tcp  a\tb#c"},
		{"a bad value is mended", "services", "+ssh 22/tcp", "ssh 99999/tcp\n", "ssh 22/tcp\n"},
		{"part of a key", "services", "-telnet;-ftp/udp", "telnet 23/tcp\n#telnet 23/tcp\ntelnet 23/udp\nftp 21/tcp\nftp 21/udp\n", "#telnet 23/tcp\nftp 21/tcp\n"},
		{"a whole record goes only if it is the same", "services", "-a 1/tcp;-b 1/tcp", "a 1/tcp x\nb 2/tcp\n", "b 2/tcp\n"},
		{"BOM and CRLF", "services", "+a 2/tcp;+b 3/tcp", "\ufeffa 1/tcp\r\nz 9/tcp", "\ufeffa 2/tcp\r\nz 9/tcp\r\n" + strings.ReplaceAll(block("b 3/tcp\n"), "\n", "\r\n")},
		{"a host moves", "hosts", "+192.0.2.9 DB", "192.0.2.5 db\n192.0.2.5 web\n2001:db8::5 db\n", "192.0.2.9 db\n192.0.2.5 web\n2001:db8::5 db\n"},
		{"a shared address", "hosts", "+127.0.0.1 shop;-localhost ipv6", "127.0.0.1 localhost\n::1 localhost\n", "127.0.0.1 localhost\n" + block("127.0.0.1 shop\n")},
		{"one record for a key", "sysctl", "+net.ipv4.ip_forward = 1", "; a\nnet/ipv4/ip_forward=0\n# b\n-net.ipv4.ip_forward = 0\n", "; a\nnet/ipv4/ip_forward=1\n# b\n"},
		{"an empty value", "sysctl", "+kernel.domainname =", "kernel.domainname = x\n", "kernel.domainname = \n"},
		{"Match is left alone", "sshd", "+X11Forwarding no;+MaxSessions 2", "maxsessions=9\n\n# git\nMatch User git\n  X11Forwarding yes\n",
			"maxsessions=2\n" + block("X11Forwarding no\n") + "\n# git\nMatch User git\n  X11Forwarding yes\n"},
		{"keywords that repeat", "sshd", "+HostKey /c;-HostKey /a;-Subsystem sftp", "HostKey /a\nHostKey /b\nSubsystem\tsftp\t/s\n", "HostKey /b\n" + block("HostKey /c\n")},
		{"a parent goes first", "fstab", "+b /srv xfs rw", "r / xfs rw\na /srv/www xfs rw\n", "r / xfs rw\nb /srv xfs rw\na /srv/www xfs rw\n"},
		{"a child goes last", "fstab", "+c /srv/www xfs rw", block("") + "b /srv/ xfs rw\n", block("") + "b /srv/ xfs rw\n" + block("c /srv/www xfs rw\n")},
		{"swap goes by device", "fstab", "+/dev/b none swap sw;-/dev/c", "/dev/a none swap sw\n/dev/c none swap sw\n", "/dev/a none swap sw\n" + block("/dev/b none swap sw\n")},
		{"quotes hide a comment", "keyvalue", `+A="x # y"`, "A=\"1 # 2\" # why\n", "A=\"x # y\" # why\n"},
		{"an open quote takes no comment", "keyvalue", "+A=it's", "A=1 # why\n", "A=it's\n"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			f := BuiltIn(test.format)
			all := claims(t, f, strings.Split(test.claims, ";")...)
			assert.Equal(t, test.after, f.Apply(test.before, all))
			assert.Equal(t, test.after, f.Apply(test.after, all))
		})
	}
}

func TestDeclaredFormats(t *testing.T) {
	f := declared(Declaration{"Record": "route <net> via <gateway:address>;", "Comment": "//"})
	assert.Equal(t, "route  trivia via 192.0.2.2 ;\nrouter a via b;\n",
		f.Apply("route  trivia via 192.0.2.1 ;\nrouter a via b;\nroute old via x;\n", claims(t, f, "+route trivia via 192.0.2.2;", "-old", "-r")))

	for order, want := range map[string]string{"sorted": "a::1\nm:a b:2\nz::0\n", "append": "z::0\na::1\nm:a b:2\n"} {
		f = declared(Declaration{"Record": "<user>:<name:text>:<id:int>", "Comment": "", "Order": order})
		assert.Equal(t, want, f.Apply("z::0\na::1\n", claims(t, f, "+m:a b:2")))
	}

	for _, test := range []struct{ entry, text, want string }{
		{"Record", "a b", "at least one"}, {"Record", "<a", "never closed"}, {"Record", "<a><b>", "nothing separates"},
		{"Record", "<a> <a>", "name of its own"}, {"Record", "<a:number>", "not one of the types"}, {"Record", "<a> <b?> <c>", "optional too"},
		{"Key", "b", "not a required field"}, {"Key", "", "no field"}, {"Comment", "", "needs Order"}, {"Until", "(", "missing closing"},
		{"Values", "a", "key=type"}, {"Order", "any", "block, sorted or append"}, {"IgnoreCase", "maybe", "true or false"},
	} {
		d := Declaration{"Record": "<a> <b?>"}
		d[test.entry] = test.text
		_, mistake := Declare(d)
		require.NotNil(t, mistake, test.text)
		assert.Equal(t, test.entry, mistake.Entry)
		assert.ErrorContains(t, mistake.Err, test.want)
	}
}

func TestBadClaims(t *testing.T) {
	for _, test := range []struct {
		format     string
		verb       Verb
		text, want string
	}{
		{"services", Assert, "a 65536/tcp", "port must be a number from 0 to 65535"},
		{"services", Assert, "a 1", "name port/protocol [aliases]"},
		{"services", Assert, "# a 1/tcp", "not laid out"},
		{"services", Assert, "a 1/tcp\nb 2/tcp", "one line"},
		{"services", Retract, "ssh 22", "protocol must be"},
		{"services", Retract, "", "neither a key"},
		{"hosts", Assert, "192.0.2.256 a", "an IP address"},
		{"hosts", Assert, "192.0.2.1 a b!c d", "host names"},
		{"hosts", Retract, "192.0.2.1", "a host name"},
		{"fstab", Assert, "/dev/a srv xfs rw", "absolute path"},
		{"sshd", Assert, "Match User git", "ends the part"},
		{"sshd", Assert, "permitrootlogin maybe", "one of yes, no"},
		{"sshd", Assert, "Banner=", "not laid out"},
	} {
		_, err := BuiltIn(test.format).Claim(test.verb, test.text)
		assert.ErrorContains(t, err, test.want, test.text)
	}
}

func TestContradictions(t *testing.T) {
	f := BuiltIn("services")
	for pair, want := range map[string]bool{
		"+a 1/tcp;+a 2/tcp": true, "+a 1/tcp;+a  1/tcp": false, "+a 1/tcp;+a 2/udp": false,
		"+a 1/tcp;-a": true, "+a 1/tcp;-a 2/tcp": false, "-a;-a tcp": false,
		"=a 1/tcp;+a 2/tcp": true, "=a 1/tcp;+a 1/tcp x": false, "=a 1/tcp;-a": true, "=a;+a 1/tcp": false, "=a;-b": false,
	} {
		c := claims(t, f, strings.Split(pair, ";")...)
		assert.Equal(t, want, c[0].Contradicts(c[1]), pair)
		assert.Equal(t, want, c[1].Contradicts(c[0]), pair)
	}
}

func TestProtection(t *testing.T) {
	f := BuiltIn("sshd")
	for _, test := range []struct {
		protection, before, after string
		broken                    bool
	}{
		{"=Port 22", "Port 22", "port=22 # same\nUseDNS no", false},
		{"=Port 22", "Port 22", "Port 33", true},
		{"=Port 22", "Port 22", "#Port 22", true},
		{"=Port 22", "Port 22", "Port 33\nPort 22", true},
		{"=Port 22", "", "Port 33", true},
		{"=Port 22", "", "UseDNS no", false},
		{"=Port 22", "Port 33", "Port 22", false},
		{"=Port 22", "Port 33", "Port 33\nUseDNS no", false},
		{"=Port", "Port 33", "Port 22", true},
		{"=Port 22", "Port 22\nPort 33", "Port 22", false},
		{"=AllowUsers a", "AllowUsers a b", "AllowUsers b", true},
		{"=AllowUsers a", "AllowUsers a b", "AllowUsers a b c", true},
		{"=AllowUsers a", "AllowUsers b a", "AllowUsers a", false},
		{"=TCPKeepAlive no", "TCPKeepAlive no", "KeepAlive yes\nTCPKeepAlive no", true},
		{"=Subsystem sftp", "Subsystem sftp a", "Subsystem sftp b", true},
		{"=HostKey /a", "HostKey /a", "HostKey /a\nHostKey /b", false},
		{"=HostKey", "HostKey /a\nHostKey /b", "HostKey /a", true},
	} {
		_, broken := f.Breaks(test.before, test.after, claims(t, f, test.protection))
		assert.Equal(t, test.broken, broken, "%+v", test)
	}
}
