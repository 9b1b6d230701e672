// Package mail sends one message, by SMTP or through a local sendmail.
package mail

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"homeostat/internal/units"
)

// The ways to protect a connection.
const (
	StartTLS    = "starttls"
	ImplicitTLS = "implicit"
	NoTLS       = "none"
)

const defaultTimeout = 30 * time.Second

// Settings are a [mail] table. They hold no secret, only the name of the file that does.
type Settings struct {
	// Server is "host:port". Either it or Sendmail, the path of a program, is set.
	Server   string   `toml:"server"`
	Sendmail string   `toml:"sendmail"`
	From     string   `toml:"from"`
	To       []string `toml:"to"`
	// CriticalTo and WarningTo replace To for one severity.
	CriticalTo []string `toml:"critical_to"`
	WarningTo  []string `toml:"warning_to"`
	// TLS defaults to ImplicitTLS on port 465, and to StartTLS on any other.
	TLS string `toml:"tls"`
	// CAFile holds the certificates to trust in place of the system's.
	CAFile       string `toml:"ca_file"`
	Username     string `toml:"username"`
	PasswordFile string `toml:"password_file"`
	// HELO is the name to greet the server with. It defaults to the host's.
	HELO string `toml:"helo"`
	// Timeout bounds a whole delivery.
	Timeout string `toml:"timeout"`
}

// Configured reports whether there is anywhere to send mail.
func (s Settings) Configured() bool { return s.Server != "" || s.Sendmail != "" }

// Problems returns what is wrong, by key. It reads no file; CheckFiles does.
func (s Settings) Problems() map[string]error {
	problems := map[string]error{}
	refuse := func(wrong bool, key, format string, args ...any) {
		if wrong {
			problems[key] = fmt.Errorf(format, args...)
		}
	}
	noRecipient := len(s.To)+len(s.CriticalTo)+len(s.WarningTo) == 0
	if !s.Configured() {
		refuse(!noRecipient || s.From != "" || s.Username != "", "server", `give server = "host:port", or sendmail = "/usr/sbin/sendmail"`)
		return problems
	}
	refuse(s.Server != "" && s.Sendmail != "", "sendmail", "give server or sendmail, not both")
	refuse(s.Server != "" && !validServer(s.Server), "server", `use a host and a port, such as "mail.example.org:587"`)
	refuse(noRecipient, "to", `name a recipient, as in to = ["ops@example.org"]`)
	refuse(s.tls() != StartTLS && s.tls() != ImplicitTLS && s.tls() != NoTLS, "tls", "%q is not %q, %q or %q", s.TLS, StartTLS, ImplicitTLS, NoTLS)
	refuse(s.Username != "" && s.PasswordFile == "", "username", "give password_file too")
	refuse(s.Username == "" && s.PasswordFile != "", "password_file", "give username too")
	refuse(s.Username != "" && s.tls() == NoTLS && !s.loopback(), "tls", "the password would cross the network in the clear; use %q or %q", StartTLS, ImplicitTLS)
	refuse(strings.ContainsFunc(s.HELO, func(r rune) bool { return r <= ' ' || r > '~' }), "helo", `use a host name, such as "web1.example.org"`)
	for key, path := range map[string]string{"sendmail": s.Sendmail, "ca_file": s.CAFile, "password_file": s.PasswordFile} {
		refuse(path != "" && !filepath.IsAbs(path), key, "give the absolute path of a file")
	}
	for key, list := range map[string][]string{"from": {cmp.Or(s.From, "envd@example.org")}, "to": s.To, "critical_to": s.CriticalTo, "warning_to": s.WarningTo} {
		for _, address := range list {
			_, err := netmail.ParseAddress(address)
			refuse(err != nil, key, `%q is not one address, such as "ops@example.org"`, address)
		}
	}
	if _, err := s.timeout(); err != nil {
		problems["timeout"] = err
	}
	return problems
}

func validServer(server string) bool {
	host, port, err := net.SplitHostPort(server)
	number, _ := strconv.ParseUint(port, 10, 64)
	return err == nil && host != "" && !strings.ContainsAny(host, "@/ ") && number >= 1 && number <= 65535
}

func (s Settings) host() string {
	host, _, _ := net.SplitHostPort(s.Server)
	return host
}

func (s Settings) loopback() bool {
	return s.host() == "localhost" || net.ParseIP(s.host()).IsLoopback()
}

func (s Settings) tls() string {
	if strings.HasSuffix(s.Server, ":465") {
		return cmp.Or(s.TLS, ImplicitTLS)
	}
	return cmp.Or(s.TLS, StartTLS)
}

func (s Settings) timeout() (time.Duration, error) {
	if s.Timeout == "" {
		return defaultTimeout, nil
	}
	d, err := units.ParseDuration(s.Timeout)
	if err == nil && d <= 0 {
		err = errors.New(`use a time such as "30s"`)
	}
	return d, err
}
