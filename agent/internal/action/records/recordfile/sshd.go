package recordfile

import (
	"cmp"
	"fmt"
	"net"
	"path"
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

const (
	// sshdFolder is where sshd looks for an Include that is not absolute.
	sshdFolder = "/etc/ssh"
	// maxIncludeDepth is sshd's own limit. maxIncludes bounds the work on files that include each other many times.
	maxIncludeDepth = 16
	maxIncludes     = 10_000
)

// scope says which connections a line of sshd_config is for.
type scope int

const (
	// global lines come before any Match.
	global scope = iota
	// everyone is for a Match block that holds for all connections. Like any that holds, it overrides the global lines.
	everyone
	someone
)

// setting is a record that sshd reads, or one word of a list.
type setting struct {
	entry
	scope scope
	// viaOwn is true in the rule's own file, and in those that it includes.
	viaOwn bool
}

// sshdConfig is a file and all that it includes, in the order in which sshd reads them.
type sshdConfig struct {
	*Format
	files    Files
	settings []setting
	included int
	// reachesOwn is true if the rule's own file is read, and ownIsGeneral if that is for all connections.
	reachesOwn, ownIsGeneral bool
}

func (s *sshdConfig) load(file File, outer scope, viaOwn bool, depth int) error {
	if s.included++; depth > maxIncludeDepth || s.included > maxIncludes {
		return fmt.Errorf("%s is included too deeply or too often, perhaps by itself, and sshd would refuse it", file.Path)
	}
	if file.Own {
		viaOwn, s.reachesOwn, s.ownIsGeneral = true, true, s.ownIsGeneral || outer != someone
	}
	current := outer
	for e := range s.entries(file) {
		if e.key[0] == "match" {
			current = max(outer, scopeOf(e.values[1]))
			continue
		}
		for _, e.record = range e.parts() {
			s.settings = append(s.settings, setting{e, current, viaOwn})
			if e.key[0] != "include" {
				continue
			}
			if err := s.include(strings.ReplaceAll(e.values[1], "\x00", " "), current, viaOwn, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sshdConfig) include(pattern string, current scope, viaOwn bool, depth int) error {
	if !path.IsAbs(pattern) {
		pattern = sshdFolder + "/" + pattern
	}
	files, err := s.files.Glob(pattern)
	for _, file := range files {
		if err == nil {
			err = s.load(file, current, viaOwn, depth+1)
		}
	}
	return err
}

func scopeOf(criteria string) scope {
	words := strings.Fields(strings.ReplaceAll(criteria, "=", " "))
	if len(words) == 1 && strings.EqualFold(words[0], "all") {
		return everyone
	}
	for pair := range slices.Chunk(words, 2) {
		patterns := strings.Split(pair[len(pair)-1], ",")
		if strings.Contains(pair[len(pair)-1], "!") || !slices.Contains(patterns, "*") && !slices.Contains(patterns, "0.0.0.0/0") {
			return someone
		}
	}
	return everyone
}

// loadSSHD starts from the sshd_config, in the file's folder or the one above, that includes it. read is false for a
// file in sshd_config.d that is passed over. Any other file is taken as a configuration of its own.
func (f *Format) loadSSHD(change Change) (config *sshdConfig, read bool, err error) {
	folder := path.Dir(change.Path)
	for _, place := range []string{folder, path.Dir(folder)} {
		mains, err := change.Files.Glob(path.Join(place, "sshd_config"))
		if err != nil {
			return nil, false, err
		} else if len(mains) == 0 || path.Base(change.Path) == "sshd_config" {
			continue
		}
		config = &sshdConfig{Format: f, files: change.Files}
		if err := config.load(mains[0], global, false, 0); err != nil || config.ownIsGeneral {
			return config, true, err
		} else if !config.reachesOwn && place != folder && path.Base(folder) == "sshd_config.d" {
			return config, false, nil
		}
	}
	config = &sshdConfig{Format: f, files: change.Files}
	return config, true, config.load(change.file(), global, false, 0)
}

func (f *Format) judgeSSHD(change Change) ([]Finding, error) {
	config, read, err := f.loadSSHD(change)
	if err != nil {
		return nil, err
	} else if !read {
		return change.unread("no Include in %s names this file", path.Join(path.Dir(change.Path), "../sshd_config")), nil
	}
	var findings []Finding
	before := f.parse(change.Before)
	for _, c := range change.Claims {
		if remedy, unknown := f.Unknown(c); unknown && !change.Validated && before.concerning(c) == nil {
			findings = append(findings, Finding{Harmful, fmt.Sprintf("%s is refused: sshd does not start with a keyword that it does not know; %s", c, remedy)})
		}
		for _, part := range c.parts() {
			var finding Finding
			switch c.Verb {
			case Assert:
				finding = config.judgeAssertion(part)
			case Retract:
				finding = config.judgeRetraction(part, before.concerning(part) != nil)
			}
			if finding.Text != "" {
				findings = append(findings, finding)
				break
			}
		}
	}
	return findings, nil
}

// general returns the lines of a keyword that count for a connection which no particular Match block sets apart.
func (s *sshdConfig) general(keyword string) []setting {
	all := s.where(func(e setting) bool { return e.key[0] == keyword && e.scope != someone })
	overriding := slices.DeleteFunc(slices.Clone(all), func(e setting) bool { return e.scope == global })
	if len(overriding) > 0 && !slices.Contains(keywords(sshdGlobal), keyword) {
		return overriding
	}
	return all
}

func (s *sshdConfig) where(fits func(setting) bool) []setting {
	var found []setting
	for _, e := range s.settings {
		if fits(e) {
			found = append(found, e)
		}
	}
	return found
}

func (s *sshdConfig) judgeAssertion(c Claim) Finding {
	keyword := c.Bucket()
	lines := s.general(keyword)
	meets := func(e setting) bool { return c.covers(e.record) }
	switch rival := slices.IndexFunc(lines, func(e setting) bool { return !meets(e) }); {
	case keyword == "subsystem":
		if both := s.where(func(e setting) bool { return c.concerns(e.record) && e.scope != someone }); len(both) > 1 {
			return Finding{Harmful, fmt.Sprintf("%s is refused: %s and %s would both define it, and sshd may not start then", c, both[0].entry, both[1].entry)}
		}
	case keyword == "port":
		if addresses := s.general("listenaddress"); len(addresses) > 0 && !slices.ContainsFunc(addresses, func(e setting) bool { return listensOn(e.key[1], c.record.key[1]) }) {
			return notInForce(c, "every ListenAddress has a port of its own, as at %s", addresses[0].entry)
		}
	case rival < 0 || slices.Contains(s.repeats, keyword) && slices.ContainsFunc(lines, meets):
	case lines[rival].scope == everyone && !slices.ContainsFunc(lines[:rival], meets):
		return notInForce(c, "%s is in a Match block for every connection, and wins; change it there", lines[rival].entry)
	case rival == 0:
		return notInForce(c, "sshd reads %s first, and that wins; assert it in that file, or retract it there", lines[rival].entry)
	case slices.Contains(keywords(sshdEitherWins), keyword):
		return notInForce(c, "%s sets it too, and for this keyword the last line may win; retract it there", lines[rival].entry)
	}
	if apart := s.where(func(e setting) bool { return e.scope == someone && e.key[0] == keyword && !meets(e) }); apart != nil && keyword != "include" {
		return Finding{Exception, fmt.Sprintf("%s does not hold for the connections of the Match block around %s", c, apart[0].entry)}
	}
	return Finding{}
}

// listensOn is true for an address that takes its ports from Port, or has that very one.
func listensOn(address, port string) bool {
	_, own, err := net.SplitHostPort(address)
	return err != nil || own == port
}

// judgeRetraction holds a keyword alone against the rule's file and what that includes, and a value against all that
// sshd reads. removed is true if the change takes such a record out.
func (s *sshdConfig) judgeRetraction(c Claim, removed bool) Finding {
	keyword := c.Bucket()
	lines := s.general(keyword)
	if len(lines) == 0 && removed && c.hasValue() && (keyword == "allowusers" || keyword == "allowgroups") {
		return Finding{Harmful, fmt.Sprintf("%s is refused: without any name, sshd would let everyone in; assert another, or retract the keyword alone", c)}
	}
	if len(lines) == 0 && slices.Equal(c.record.key, []string{"port", "22"}) {
		return notInForce(c, "sshd listens on 22 unless it is given another Port; assert one")
	}
	if len(lines) > 0 && !slices.Contains(s.repeats, keyword) && !slices.Contains(keywords(sshdEitherWins), keyword) {
		lines = lines[:1]
	}
	for _, e := range lines {
		if c.covers(e.record) && (e.viaOwn || c.hasValue()) {
			return notInForce(c, "%s sets it too; retract it there", e.entry)
		}
	}
	return Finding{}
}
