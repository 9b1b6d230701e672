package mail_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/internal/mail"
	"homeostat/internal/mail/mailtest"
)

func hello(to ...string) mail.Message { return mail.Message{To: to, Subject: "hello", Text: ".\nbody"} }

func TestTextFromTheHostAddsNoHeaderOverEitherKindOfTLS(t *testing.T) {
	for _, mode := range []string{mail.StartTLS, mail.ImplicitTLS} {
		server := mailtest.Start(t, mode)
		const hostile = "é\r\nBcc: thief@example.org\r\n\r\n"
		m := hello("Ops <ops@example.org>")
		m.Subject, m.ID, m.Thread = hostile, hostile, "x"+hostile
		_, err := mail.Send(t.Context(), server.Settings, m)
		require.NoError(t, err)
		got := server.Mails()[0]
		require.Equal(t, []string{"ops@example.org"}, got.To)
		require.Empty(t, got.Header.Get("Bcc"))
		require.Contains(t, got.Subject, "thief")
		require.Contains(t, got.Parts["text/plain"], ".\r\nbody")
	}
}

func TestFailuresNameTheirStageAndRemedyButNotThePassword(t *testing.T) {
	server := mailtest.Start(t, mail.StartTLS)
	wrong := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(wrong, []byte("hunter2"), 0o600))
	for want, spoil := range map[string]func(*mail.Settings){
		"set mail.helo":                     func(s *mail.Settings) { s.HELO = "localhost" },
		"mail.ca_file":                      func(s *mail.Settings) { s.CAFile = "" },
		"authentication as envd.*password]": func(s *mail.Settings) { s.PasswordFile = wrong },
		"wants mail.username":               func(s *mail.Settings) { s.Username = "" },
		"mail.tls suits the port":           func(s *mail.Settings) { s.TLS = mail.ImplicitTLS },
	} {
		settings := server.Settings
		spoil(&settings)
		_, err := mail.Send(t.Context(), settings, hello("ops@example.org"))
		require.Regexp(t, want, err)
		require.NotContains(t, err.Error(), "hunter2")
		require.NotErrorIs(t, err, mail.ErrRecipient)
	}
	require.Empty(t, server.Mails())
}

func TestPasswordFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	server := mailtest.Start(t, mail.StartTLS)
	require.NoError(t, os.WriteFile(server.Settings.PasswordFile, []byte("\ufeff"+mailtest.Password+" \r\n\r\n"), 0o600))
	_, err := mail.Send(t.Context(), server.Settings, hello("ops@example.org"))
	require.NoError(t, err)
}

func TestRefusedRecipientCostsTheOthersNothingAndRetryDoesNotRepeat(t *testing.T) {
	server := mailtest.Start(t, mail.StartTLS)
	m := hello("gone@example.org", "ops@example.org")
	for range 2 {
		reached, err := mail.Send(t.Context(), server.Settings, m)
		require.ErrorContains(t, err, "gone@example.org: 550")
		require.ErrorIs(t, err, mail.ErrRecipient)
		m.Reached = append(m.Reached, reached...)
	}
	require.Equal(t, []string{"ops@example.org"}, m.Reached)
	require.Len(t, server.Mails(), 1)
}

func TestSendmailGetsRecipientsAsArgumentsAndItsComplaintIsReported(t *testing.T) {
	program := filepath.Join(t.TempDir(), "sendmail")
	script := "#!/bin/sh\necho \"$@\" >\"$0.args\"\ncat >\"$0.mail\"\n[ \"$5\" = ops@example.org ] || { echo unknown user >&2; exit 67; }\n"
	require.NoError(t, os.WriteFile(program, []byte(script), 0o700))
	settings := mail.Settings{Sendmail: program, From: "envd@example.org"}
	_, err := mail.Send(t.Context(), settings, hello("ops@example.org"))
	require.NoError(t, err)
	arguments, _ := os.ReadFile(program + ".args")
	require.Equal(t, "-i -f envd@example.org -- ops@example.org\n", string(arguments))
	message, _ := os.ReadFile(program + ".mail")
	require.Contains(t, string(message), "Subject: hello\n")
	_, err = mail.Send(t.Context(), settings, hello("other@example.org"))
	require.ErrorContains(t, err, "exit status 67: unknown user")
	require.ErrorIs(t, err, mail.ErrRecipient)
}

func TestEnvelopeKeepsQuotesAndAsksForUTF8OnlyForAnAddressThatNeedsIt(t *testing.T) {
	server := mailtest.Start(t, mail.StartTLS)
	for _, to := range []string{`Zoë <"night shift"@example.org>`, "zoë@example.org"} {
		m := hello(to)
		m.Subject, m.Text = "47 °C", "47 °C"
		_, err := mail.Send(t.Context(), server.Settings, m)
		require.NoError(t, err)
	}
	got := server.Mails()
	require.Equal(t, []string{"night shift@example.org"}, got[0].To)
	require.False(t, got[0].UTF8)
	require.True(t, got[1].UTF8)
}

func TestServerThatShutsDownIsNotTakenForABadAddress(t *testing.T) {
	server := mailtest.Start(t, mail.StartTLS)
	reached, err := mail.Send(t.Context(), server.Settings, hello("ops@example.org", "closing@example.org"))
	require.ErrorContains(t, err, "421")
	require.NotErrorIs(t, err, mail.ErrRecipient)
	require.Empty(t, reached)
}
