package schedule

import (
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
