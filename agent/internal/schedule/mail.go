package schedule

import (
	"context"
	"strings"

	"homeostat/agent/internal/rule"
	"homeostat/internal/mail"
)

// MailSettings reads smtpserver, EmailTo and their like, for mail other than a run's. list gives the
// members of a control variable. The problems are warnings, and leave the settings unconfigured.
func MailSettings(list func(name string) []rule.Value, host string) (mail.Settings, []rule.Problem) {
	r := settingsReader{control: list}
	settings := r.mail(host)
	return settings, r.problems
}

// SendMail is mail.Send, with errors that name settings as a policy does. A policy cannot set the greeting.
func SendMail(ctx context.Context, s mail.Settings, m mail.Message) (reached []string, err error) {
	reached, err = mail.Send(ctx, s, m)
	return reached, mail.Reword(err, strings.NewReplacer(
		"mail.server", "smtpserver", "mail.from", "EmailFrom", `mail.tls = "none"`, "SmtpTLS = ( none )", "mail.tls", "SmtpTLS",
		"mail.ca_file", "SmtpCAFile", "mail.username", "SmtpUser", "mail.password_file", "SmtpPasswordFile",
		"set mail.helo to this host's full name", "give this host a full name", "another mail.helo", "a full host name",
	))
}
