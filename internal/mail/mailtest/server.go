// Package mailtest is a real SMTP server on loopback, with TLS and authentication, for tests.
package mailtest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"homeostat/internal/mail"
)

// Password is the only one that the server takes.
const Password = "correct horse"

// Mood is how the server treats its clients.
type Mood int32

// The moods. A stalling server offers STARTTLS, and then says no more until its mood changes.
const (
	Accepting Mood = iota
	Refusing
	Stalling
	// Rejecting refuses each message for good.
	Rejecting
)

// Server refuses the greeting "localhost", and recipients whose address starts with "gone".
// To one that starts with "closing" it says that it is shutting down.
type Server struct {
	// Settings reach it, and send to ops@example.org.
	Settings mail.Settings
	mood     atomic.Int32
	mutex    sync.Mutex
	mails    []Mail
}

// Start runs a server until the test ends. mode is mail.StartTLS or mail.ImplicitTLS.
func Start(t testing.TB, mode string) *Server {
	dir := t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s := &Server{Settings: mail.Settings{
		Server: listener.Addr().String(), From: "envd@example.org", To: []string{"ops@example.org"}, TLS: mode, HELO: "web1.example.org",
		Username: "envd", PasswordFile: filepath.Join(dir, "password"), CAFile: filepath.Join(dir, "ca.pem"),
	}}
	must(t, os.WriteFile(s.Settings.PasswordFile, []byte(Password+"\n"), 0o600))
	certificate := certify(t, s.Settings.CAFile)
	server := smtp.NewServer(smtp.BackendFunc(s.greet))
	server.EnableSMTPUTF8 = true
	server.ErrorLog = log.New(io.Discard, "", 0)
	server.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		for Mood(s.mood.Load()) == Stalling {
			time.Sleep(5 * time.Millisecond)
		}
		return certificate, nil
	}}
	if mode == mail.ImplicitTLS {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		s.Become(Accepting)
		_, _ = server.Close(), listener.Close()
	})
	return s
}

// Table is Settings as a [mail] table, to which more keys can be added.
func (s *Server) Table() string {
	m := s.Settings
	return fmt.Sprintf("[mail]\nserver = %q\nfrom = %q\nto = %q\ntls = %q\nhelo = %q\nusername = %q\npassword_file = %q\nca_file = %q\n",
		m.Server, m.From, m.To, m.TLS, m.HELO, m.Username, m.PasswordFile, m.CAFile)
}

// Become changes the server's mood.
func (s *Server) Become(m Mood) { s.mood.Store(int32(m)) }

// Mails returns what has been accepted, oldest first.
func (s *Server) Mails() []Mail {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.mails)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func certify(t testing.TB, path string) *tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

func (s *Server) greet(c *smtp.Conn) (smtp.Session, error) {
	if c.Hostname() == "localhost" {
		return nil, errors.New("need a fully qualified name")
	}
	return &session{server: s}, nil
}

type session struct {
	server *Server
	known  bool
	utf8   bool
	to     []string
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }
func (*session) Logout() error            { return nil }
func (s *session) Reset()                 { s.to = nil }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.known = user == "envd" && password == Password; !s.known {
			return &smtp.SMTPError{Code: 535, Message: password + " is wrong"} // As indiscreet as a server can be.
		}
		return nil
	}), nil
}

func (s *session) Mail(_ string, options *smtp.MailOptions) error {
	s.utf8 = options.UTF8
	if !s.known {
		return smtp.ErrAuthRequired
	}
	if Mood(s.server.mood.Load()) == Refusing {
		return errors.New("try again later")
	}
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if strings.HasPrefix(to, "gone") {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	if strings.HasPrefix(to, "closing") {
		return &smtp.SMTPError{Code: 421, Message: "shutting down"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	if Mood(s.server.mood.Load()) == Rejecting {
		return &smtp.SMTPError{Code: 554, Message: "looks like spam"}
	}
	m, err := Parse(bytes.NewReader(data))
	if err == nil {
		m.To, m.UTF8 = s.to, s.utf8
		s.server.mutex.Lock()
		defer s.server.mutex.Unlock()
		s.server.mails = append(s.server.mails, m)
	}
	return err
}
