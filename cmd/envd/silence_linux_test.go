package main

import (
	"errors"
	"image/png"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"homeostat/envd/query"
	"homeostat/internal/mail"
	"homeostat/internal/mail/mailtest"
	"homeostat/internal/testutil/testenv"
)

func (s *site) alertCommand(args ...string) *exec.Cmd {
	return exec.Command(s.bin, append([]string{"--state-dir", s.state}, args...)...)
}

func (s *site) says(code int, args ...string) string {
	cmd := s.alertCommand(args...)
	out, err := cmd.CombinedOutput()
	require.Equal(s.t, code, cmd.ProcessState.ExitCode(), "%v: %s", err, out)
	return string(out)
}

func TestJobsSilenceEndsWhenKilledAndTheMailHasItsGraph(t *testing.T) {
	t.Parallel()
	server := mailtest.Start(t, mail.StartTLS)
	// Only the dial may cause mail, however full this machine's disks are.
	s := newSite(t, server.Table()+"[observable.'*free*']\noff = true\n[observable.dial]\nlimit_above = 50")
	s.start()
	require.Contains(t, s.says(2, "silence", "--for", "1h", "dail"), "did you mean dial?")
	require.Contains(t, s.says(2, "silence", "--for", "1h", "dial_high_anomalous"), "a class, so did you mean dial?")
	require.Contains(t, s.says(2, "silence", "--for", "1h", "xylophone"), "`envd status --all` lists them")
	s.says(7, "silence", "dial", "--", "sh", "-c", "exit 7")
	s.says(137, "silence", "dial", "--", "sh", "-c", "kill -9 $$")
	id, _, _ := strings.Cut(s.says(0, "silence", "--for", "2h"), " ")
	require.Contains(t, s.says(0, "silence", "--list"), "the whole host until")
	s.says(0, "silence", "--cancel", id)
	require.Contains(t, s.says(0, "silence", "--list"), "Nothing is silenced")

	job := s.alertCommand("silence", "dial", "--", "cat")
	input, err := job.StdinPipe()
	require.NoError(t, errors.Join(err, job.Start()))
	defer input.Close()
	testenv.Eventually(t, "the silence", func() bool { return strings.Contains(s.says(0, "silence", "--list"), "while cat runs") })
	awaitSamples := func(count int64) {
		until := dialSamples(s.status()) + count
		s.await("more samples", func(status query.Status) bool { return dialSamples(status) >= until })
	}
	awaitSamples(2)
	s.write("dial", "99")
	awaitSamples(6)
	require.Contains(t, s.says(2, "ack"), "no incident is open")
	require.Equal(t, "No incident is open.\n", s.says(0, "ack", "--list"))
	require.NoError(t, job.Process.Kill())
	require.Error(t, job.Wait())

	testenv.Eventually(t, "the mail", func() bool { return len(server.Mails()) > 0 })
	got := server.Mails()[0]
	require.Contains(t, got.Subject, "CRITICAL: dial at 99, over the limit of 50")
	require.Contains(t, got.Parts["text/html"], `src="cid:history.png"`)
	_, err = png.Decode(strings.NewReader(got.Parts["<history.png>"]))
	require.NoError(t, err)
	require.NoError(t, s.end(syscall.SIGTERM))
	mailed := regexp.MustCompile(`\S+Z-dial`).FindString(got.Parts["text/plain"])
	require.Contains(t, s.says(0, "show", mailed), "dial_high_limit")
	require.Contains(t, s.says(2, "show", "20200101-0000-1"), "is not kept")
	require.Contains(t, s.says(0, "show"), mailed+"  ")
	require.Regexp(t, "^"+mailed+"  critical  dial at 99, over the limit of 50\n$", s.says(0, "ack", "--list"))
	require.Contains(t, s.says(0, "ack", mailed), mailed)
	require.Contains(t, s.says(0, "ack", "--list", "--json"), `"acknowledged": true`)
	require.Contains(t, s.says(0, "ack", "dial"), "no reminders")
	require.Contains(t, s.says(0, "__complete", "show", "di"), "\ndial\n")
	s.start()
	awaitSamples(6)
	require.Len(t, server.Mails(), 1)
}

func TestTestAlertSendsOrExplainsAndCheckConfigNamesTheLine(t *testing.T) {
	t.Parallel()
	server := mailtest.Start(t, mail.StartTLS)
	s := newSite(t, server.Table())
	settings := s.files + "/envd.toml"
	require.Contains(t, s.says(0, "test-alert", "--config", settings), "accepted for ops@example.org")
	require.Contains(t, server.Mails()[0].Subject, "TEST")
	server.Become(mailtest.Refusing)
	require.Contains(t, s.says(1, "test-alert", "--config", settings), "try again later")
	for text, want := range map[string]string{
		"[mail]\nserver = 'relay'\nto = ['a@example.org']":         ":2: mail.server: use a host and a port",
		"[mail]\npassword = 'hunter2'":                             `did you mean "password_file"?`,
		"[[maintenance]]\nwhen = 'Sunday.Hr2'":                     `did you mean "Hr02"?`,
		"\n[alerts]\nremind_every = 'often'":                       ":3: alerts.remind_every",
		"[webhook]\nurl = 'hunter2'":                               ":2: webhook.url",
		strings.Replace(server.Table(), "/password", "/absent", 1): "mail.password_file",
	} {
		s.write("envd.toml", text)
		out := s.says(2, "check-config", "--config", settings)
		require.Contains(t, out, want)
		require.NotContains(t, out, "hunter2")
	}
	s.write("envd.toml", "")
	require.Contains(t, s.says(2, "test-alert", "--config", settings), "alerts go nowhere")
}
