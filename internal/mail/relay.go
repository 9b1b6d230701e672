package mail

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"slices"
	"strings"
	"unicode"

	"github.com/wneessen/go-mail/smtp"

	"homeostat/internal/text/plaintext"
)

// Reply codes, from RFC 5321 and RFC 4954.
const (
	// closingChannel is the reply of a server that is going away, whatever it was asked.
	closingChannel = 421
	firstPermanent = 500
	loginRequired  = 530
)

// conversation is one delivery by SMTP. It knows its stage, so that a failure can name it.
type conversation struct {
	Settings
	secret string
	trust  *tls.Config
	client *smtp.Client
	stage  error
	remedy string
	// opened is true once the server has accepted the greeting and the login.
	opened bool
}

func relay(ctx context.Context, s Settings, e envelope) (reached []string, err error) {
	c := &conversation{Settings: s}
	if c.secret, err = s.password(); err != nil {
		return nil, err
	}
	if c.trust, err = s.tlsConfig(); err != nil {
		return nil, err
	}
	c.begin("connecting", "check mail.server, and that it is running")
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Server)
	if err == nil {
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		if err = c.open(conn); err == nil {
			c.opened = true
			reached, err = c.deliver(e)
		}
	}
	if err != nil {
		return reached, c.explain(cmp.Or(context.Cause(ctx), err))
	}
	return reached, nil
}

func (c *conversation) begin(stage, remedy string) { c.stage, c.remedy = errors.New(stage), remedy }

func (c *conversation) open(conn net.Conn) (err error) {
	c.begin("waiting for the greeting", `check that mail.tls suits the port: "implicit" for 465, "starttls" for 587`)
	if c.tls() == ImplicitTLS {
		conn = tls.Client(conn, c.trust)
	}
	if c.client, err = smtp.NewClient(conn, c.host()); err != nil {
		return err
	}
	name := cmp.Or(c.HELO, domain())
	c.begin("HELO "+name, "set mail.helo to this host's full name")
	if err := c.client.Hello(name); err != nil {
		return err
	}
	if c.tls() == StartTLS {
		c.begin("STARTTLS", `check the port, or set mail.tls = "none" for a relay that you trust`)
		if offered, _ := c.client.Extension("STARTTLS"); !offered {
			return errors.New("the server does not offer it")
		}
		if err := c.client.StartTLS(c.trust); err != nil {
			return err
		}
	}
	return c.authenticate()
}

func (c *conversation) authenticate() error {
	if c.Username == "" {
		return nil
	}
	c.begin("authentication as "+c.Username, "check mail.username and mail.password_file")
	_, list := c.client.Extension("AUTH")
	switch offered := strings.Fields(strings.ToUpper(list)); {
	case slices.Contains(offered, "PLAIN"):
		return c.client.Auth(smtp.PlainAuth("", c.Username, c.secret, c.host(), c.loopback()))
	case slices.Contains(offered, "LOGIN"):
		return c.client.Auth(smtp.LoginAuth(c.Username, c.secret, c.host(), c.loopback()))
	case slices.Contains(offered, "CRAM-MD5"):
		return c.client.Auth(smtp.CRAMMD5Auth(c.Username, c.secret))
	}
	return errors.New("the server offers none of PLAIN, LOGIN and CRAM-MD5")
}

// deliver goes on past a refused recipient, so that one stale address does not cost the rest their mail.
func (c *conversation) deliver(e envelope) (reached []string, err error) {
	c.begin("sender "+e.from, "check mail.from, and whether the server wants mail.username or another mail.helo")
	// The client would ask for SMTPUTF8 wherever it is offered, and a later relay that lacks it may then
	// bounce the mail. RFC 6531, 3.4, keeps it for mail that needs it.
	c.client.SkipSMTPUTF8(!bytes.ContainsFunc(e.data, func(r rune) bool { return r > unicode.MaxASCII }))
	if err := c.client.Mail("<" + e.from + ">"); err != nil {
		return nil, err
	}
	var refusal error
	c.begin("naming the recipients", "see the server's log")
	for _, to := range e.to {
		err := c.client.Rcpt("<" + to + ">")
		switch reply, answered := errors.AsType[*textproto.Error](err); {
		case err == nil:
			reached = append(reached, to)
		case answered && reply.Code != closingChannel:
			if refusal == nil || reply.Code < firstPermanent { // One address that may yet pass makes it worth another try.
				refusal = fmt.Errorf("%s: %w", to, err)
			}
		default:
			return nil, err
		}
	}
	if len(reached) > 0 {
		c.begin("sending the message", "see the server's log")
		if err := c.write(e.data); err != nil {
			return nil, err
		}
	}
	_ = c.client.Quit() // The server has taken charge of the message.
	c.stage, c.remedy = ErrRecipient, "check the address, and whether the server wants mail.username or another mail.helo"
	return reached, refusal
}

func (c *conversation) write(data []byte) error {
	w, err := c.client.Data()
	if err != nil {
		return err
	}
	if _, err := w.Write(data); err != nil {
		return err
	}
	return w.Close()
}

// explain keeps only the text of err, since a server may quote the password that it was sent.
func (c *conversation) explain(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		c.remedy = "use the name on the certificate in mail.server, and name a private authority in mail.ca_file"
	}
	text := err.Error()
	if c.secret != "" {
		encode := base64.StdEncoding.EncodeToString
		quoted := fmt.Sprintf("%q", c.secret)
		for _, form := range []string{encode([]byte("\x00" + c.Username + "\x00" + c.secret)), encode([]byte(c.secret)), quoted[1 : len(quoted)-1], c.secret} {
			text = strings.ReplaceAll(text, form, "[password]")
		}
	}
	cause := fmt.Errorf("%s: %w: %.*s", c.Server, c.stage, maxQuoted, plaintext.Safe(text))
	switch reply, answered := errors.AsType[*textproto.Error](err); {
	case !answered || reply.Code < firstPermanent:
	case !c.opened || reply.Code == loginRequired:
		cause = Classify(cause, ErrDenied)
	default:
		cause = Classify(cause, ErrRefused)
	}
	return settingsError{"", cause, "; " + c.remedy}
}
