package recordfile

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"homeostat/internal/text/suggest"
)

// The keywords of sshd_config(5), with those that Debian and Red Hat add.
const (
	// sshdGlobal cannot differ from one connection to another.
	sshdGlobal = `AddressFamily Ciphers Compression DebianBanner FingerprintHash GSSAPICleanupCredentials GSSAPIDelegateCredentials
		GSSAPIKexAlgorithms GSSAPIKeyExchange GSSAPIStoreCredentialsOnRekey GSSAPIStrictAcceptorCheck HostCertificate HostKey HostKeyAgent
		HostKeyAlgorithms IgnoreUserKnownHosts KerberosGetAFSToken KerberosOrLocalPasswd KerberosTicketCleanup KerberosUniqueCCache
		KexAlgorithms ListenAddress LoginGraceTime MACs MaxStartups ModuliFile PermitUserEnvironment PerSourceMaxStartups
		PerSourceNetBlockSize PerSourcePenalties PerSourcePenaltyExemptList PidFile Port PrintLastLog PrintMotd SecurityKeyProvider
		SshdAuthPath SshdSessionPath StrictModes Subsystem SyslogFacility TCPKeepAlive UseDNS UsePAM VersionAddendum XAuthLocation Include `
	// sshdPerConnection may also be set by a Match block.
	sshdPerConnection = `AcceptEnv AllowAgentForwarding AllowGroups AllowStreamLocalForwarding AllowTcpForwarding AllowUsers
		AuthenticationMethods AuthorizedKeysCommand AuthorizedKeysCommandUser AuthorizedKeysFile AuthorizedPrincipalsCommand
		AuthorizedPrincipalsCommandUser AuthorizedPrincipalsFile Banner CASignatureAlgorithms ChannelTimeout ChrootDirectory
		ClientAliveCountMax ClientAliveInterval DenyGroups DenyUsers DisableForwarding ExposeAuthInfo ForceCommand GatewayPorts
		GSSAPIAuthentication GSSAPIEnablek5users HostbasedAcceptedAlgorithms HostbasedAuthentication HostbasedUsesNameFromPacketOnly
		IgnoreRhosts IPQoS KbdInteractiveAuthentication KerberosAuthentication KerberosUseKuserok LogLevel LogVerbose MaxAuthTries
		MaxSessions PAMServiceName PasswordAuthentication PermitEmptyPasswords PermitListen PermitOpen PermitRootLogin PermitTTY
		PermitTunnel PermitUserRC PubkeyAcceptedAlgorithms PubkeyAuthentication PubkeyAuthOptions RDomain RefuseConnection RekeyLimit
		RequiredRSASize RevokedKeys SetEnv StreamLocalBindMask StreamLocalBindUnlink TrustedUserCAKeys UnusedConnectionTimeout
		X11DisplayOffset X11Forwarding X11MaxDisplays X11UseLocalhost `
	// sshdRetired are accepted, and mean something only to old versions.
	sshdRetired = `AuthorizedKeysFile2 KeyRegenerationInterval Protocol RhostsAuthentication RhostsRSAAuthentication RSAAuthentication
		ServerKeyBits UseLogin UsePrivilegeSeparation `
	// Of sshdEitherWins, some versions take the last line, and others the first.
	sshdEitherWins = "IPQoS MaxStartups PerSourceMaxStartups PerSourceNetBlockSize PerSourcePenalties StreamLocalBindMask"

	sshdSwitches = `PasswordAuthentication PubkeyAuthentication KbdInteractiveAuthentication HostbasedAuthentication GSSAPIAuthentication
		KerberosAuthentication PermitEmptyPasswords X11Forwarding UsePAM UseDNS StrictModes PrintMotd PrintLastLog TCPKeepAlive
		AllowAgentForwarding PermitTTY DisableForwarding PermitUserRC IgnoreUserKnownHosts X11UseLocalhost ExposeAuthInfo`
)

func sshd() *Format {
	const access, lists = "Port AllowUsers AllowGroups DenyUsers DenyGroups ", "AllowUsers AllowGroups DenyUsers DenyGroups AcceptEnv Include "
	f := declared(Declaration{
		"Record": "<keyword> <value:text>", "IgnoreCase": "true", "InlineComments": "true", "Until": `(?i)^[ \t]*"?match"?([ \t=]|$)`,
		"Repeats": lists + "Port HostKey HostCertificate ListenAddress Subsystem",
		"Values": strings.Join(strings.Fields(sshdSwitches), "=yes|no ") + `=yes|no Port=port
			MaxAuthTries=0..2147483647 MaxSessions=0..2147483647 ClientAliveCountMax=0..2147483647 AddressFamily=any|inet|inet6
			PermitRootLogin=yes|no|prohibit-password|without-password|forced-commands-only
			AllowTcpForwarding=yes|no|all|local|remote GatewayPorts=yes|no|clientspecified
			LogLevel=QUIET|FATAL|ERROR|INFO|VERBOSE|DEBUG|DEBUG1|DEBUG2|DEBUG3|SILENT`,
	})
	f.orEquals, f.generic = true, false
	f.access, f.lists = keywords(access), keywords(lists)
	f.uncommented = keywords("ForceCommand AuthorizedKeysCommand AuthorizedPrincipalsCommand VersionAddendum")
	f.known = strings.Fields(sshdGlobal + sshdPerConnection + sshdRetired)
	f.spell = func(key string) string { return strings.Trim(key, `"`) }
	aliases := map[string]string{
		"challengeresponseauthentication": "kbdinteractiveauthentication", "skeyauthentication": "kbdinteractiveauthentication",
		"dsaauthentication": "pubkeyauthentication", "keepalive": "tcpkeepalive", "hostdsakey": "hostkey",
		"pubkeyacceptedkeytypes": "pubkeyacceptedalgorithms", "hostbasedacceptedkeytypes": "hostbasedacceptedalgorithms",
		"gssapicleanupcreds": "gssapicleanupcredentials",
	}
	f.alias = func(key string) string { return cmp.Or(aliases[key], key) }
	f.normalize, f.judge = f.sshdValue, f.judgeSSHD
	return f
}

func keywords(text string) []string { return strings.Fields(strings.ToLower(text)) }

// Unknown reports whether the program may refuse an asserted key, and returns a remedy if so.
func (f *Format) Unknown(c Claim) (remedy string, unknown bool) {
	if f.known == nil || c.Verb != Assert || slices.ContainsFunc(f.known, func(key string) bool { return strings.EqualFold(key, c.Bucket()) }) {
		return "", false
	}
	remedy = `if it is right, add validate="/usr/sbin/sshd -t -f %s"`
	if near := suggest.Nearest(c.record.field(0), f.known); near != "" {
		remedy = "did you mean " + near + "? Or, " + remedy
	}
	return remedy, true
}

// sshdValue joins the arguments, without their quotes, by single spaces. A NUL stands for a blank within one.
func (f *Format) sshdValue(key, value string) string {
	if slices.Contains(f.uncommented, key) {
		return value
	}
	var words []string
	for _, argument := range arguments(value) {
		words = append(words, strings.NewReplacer(" ", "\x00", "\t", "\x00").Replace(argument.text))
	}
	value = strings.Join(words, " ")
	kind, typed := f.values[key]
	number, notNumber := strconv.Atoi(value)
	switch lower := strings.ToLower(value); {
	case typed && lower == "without-password":
		return "prohibit-password"
	case typed && notNumber == nil:
		return strconv.Itoa(number)
	case kind.choices != nil:
		return lower
	}
	return value
}

// argument is a word of a value, with its quotes and escapes taken off.
type argument struct {
	Span
	text string
}

// arguments splits a value as sshd does.
func arguments(value string) []argument {
	var all []argument
	for i := skipBlanks(value, 0); i < len(value); i = skipBlanks(value, i) {
		var text []byte
		var quote byte
		start := i
		for ; i < len(value) && (quote != 0 || value[i] != ' ' && value[i] != '\t'); i++ {
			switch c := value[i]; {
			case c == '\\' && i+1 < len(value) && (strings.IndexByte(`'"\`, value[i+1]) >= 0 || quote == 0 && value[i+1] == ' '):
				i++
				text = append(text, value[i])
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			case quote != 0 && c == quote:
				quote = 0
			default:
				text = append(text, c)
			}
		}
		all = append(all, argument{Span{start, i}, string(text)})
	}
	return all
}
