package recordfile

import (
	"fmt"
	"path"
	"strings"
)

// BuiltInNames lists the formats that need no declaration.
func BuiltInNames() []string {
	return []string{"services", "hosts", "fstab", "sysctl", "sshd", "keyvalue", "keyword"}
}

// NameFor returns the built-in format that a file's name implies, or "".
func NameFor(file string) string {
	switch name, folder := path.Base(file), path.Base(path.Dir(file)); {
	case name == "services", name == "hosts", name == "fstab":
		return name
	case name == "sysctl.conf", folder == "sysctl.d":
		return "sysctl"
	case name == "sshd_config", folder == "sshd_config.d":
		return "sshd"
	}
	return ""
}

// BuiltIn returns nil for a name that is not one of BuiltInNames.
func BuiltIn(name string) *Format {
	switch name {
	case "services":
		f := declared(Declaration{"Record": "<name> <port:0..65535>/<protocol:tcp|udp|sctp|dccp|ddp> <aliases:words?>", "Key": "name protocol"})
		f.inline, f.tight = true, true
		return f
	case "hosts":
		return hosts()
	case "fstab":
		return fstab()
	case "sysctl":
		f := declared(Declaration{"Record": "<key> = <value:words>", "Comment": "# ;"})
		f.spell = sysctlKey
		return f
	case "sshd":
		return sshd()
	case "keyvalue":
		return declared(Declaration{"Record": "<key>=<value:text>", "InlineComments": "true"})
	case "keyword":
		return declared(Declaration{"Record": "<key> <value:text>", "InlineComments": "true"})
	}
	return nil
}

func declared(d Declaration) *Format {
	f, mistake := Declare(d)
	if mistake != nil {
		panic(mistake.Err)
	}
	return f
}

// hosts is keyed by name, since several lines may share an address, and localhost has one in each family.
func hosts() *Format {
	f := declared(Declaration{"Record": "<address:address> <name:hostname> <aliases:hostnames?>", "Key": "name", "IgnoreCase": "true"})
	f.inline, f.tight = true, true
	f.keyKinds = append(f.keyKinds, field{name: "family", kind: kind{wanted: "ipv4 or ipv6", choices: []string{"ipv4", "ipv6"}}})
	f.keyOf = func(values []string) []string {
		if strings.Contains(values[0], ":") {
			return []string{values[1], "ipv6"}
		}
		return []string{values[1], "ipv4"}
	}
	return f
}

func fstab() *Format {
	const device, point, fsType = 0, 1, 2
	f := declared(Declaration{
		"Record": "<device> <point> <type> <options?> <dump:0..9?> <pass:0..99?>", "Key": "point", "InlineComments": "true",
	})
	f.nested = true
	f.spell = func(key string) string {
		if path.IsAbs(key) {
			return path.Clean(key)
		}
		return key
	}
	f.keyOf = func(values []string) []string {
		if values[fsType] == "swap" || values[point] == "none" {
			return []string{f.spell(values[device])}
		}
		return []string{values[point]}
	}
	f.verify = func(values []string) error {
		if p := values[point]; !path.IsAbs(p) && p != "none" && p != "swap" {
			return fmt.Errorf("the mount point must be an absolute path, none or swap, not %q", p)
		}
		return nil
	}
	return f
}

// sysctlKey follows sysctl.d(5): a leading "-" only silences errors, and if the first separator is a
// slash, dots and slashes change places.
func sysctlKey(key string) string {
	key = strings.TrimPrefix(strings.TrimPrefix(key, "-"), "/")
	if i := strings.IndexAny(key, "./"); i >= 0 && key[i] == '/' {
		return strings.NewReplacer("/", ".", ".", "/").Replace(key)
	}
	return key
}

func sshd() *Format {
	const switches = `PasswordAuthentication PubkeyAuthentication KbdInteractiveAuthentication ChallengeResponseAuthentication
		HostbasedAuthentication GSSAPIAuthentication KerberosAuthentication PermitEmptyPasswords X11Forwarding UsePAM UseDNS
		StrictModes PrintMotd PrintLastLog TCPKeepAlive AllowAgentForwarding PermitTTY DisableForwarding `
	f := declared(Declaration{
		"Record": "<keyword> <value:text>", "IgnoreCase": "true", "InlineComments": "true", "Until": `(?i)^[ \t]*match([ \t=]|$)`,
		"Repeats": "HostKey HostCertificate ListenAddress Include AcceptEnv Subsystem",
		"Values": strings.Join(strings.Fields(switches), "=yes|no ") + `=yes|no Port=port
			MaxAuthTries=0..2147483647 MaxSessions=0..2147483647 ClientAliveCountMax=0..2147483647 AddressFamily=any|inet|inet6
			PermitRootLogin=yes|no|prohibit-password|without-password|forced-commands-only
			AllowTcpForwarding=yes|no|all|local|remote GatewayPorts=yes|no|clientspecified`,
	})
	f.orEquals = true
	return f
}
