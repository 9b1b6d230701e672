package schedule

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"homeostat/internal/mail"
	"homeostat/internal/mail/mailtest"
)

func TestMailFailuresNameThePolicysSettings(t *testing.T) {
	server, missing := mailtest.Start(t, mail.StartTLS), t.TempDir()+"/mail.server"
	for want, spoil := range map[string]func(*mail.Settings){
		"check smtpserver":                  func(s *mail.Settings) { s.Server = "127.0.0.1:no port" },
		"give this host a full name":        func(s *mail.Settings) { s.HELO = "localhost" },
		"in smtpserver.* in SmtpCAFile":     func(s *mail.Settings) { s.CAFile = "" },
		"EmailFrom.* SmtpUser or a full":    func(s *mail.Settings) { s.Username = "" },
		"SmtpTLS suits":                     func(s *mail.Settings) { s.TLS = mail.ImplicitTLS },
		"^SmtpPasswordFile: .*/mail.server": func(s *mail.Settings) { s.PasswordFile = missing },
	} {
		settings := server.Settings
		spoil(&settings)
		_, err := SendMail(t.Context(), settings, mail.Message{To: []string{"ops@example.org"}, ID: "1", Text: "hello"})
		assert.Regexp(t, want, err)
	}
}
