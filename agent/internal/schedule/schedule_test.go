package schedule

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/mail"
	"homeostat/internal/mail/mailtest"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
)

var midnight = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

// settingsOf reads pairs such as "schedule=Hr03 Hr04".
func settingsOf(pairs ...string) (settings, string) {
	s, problems := readSettings(func(name string) (values []rule.Value) {
		for _, pair := range pairs {
			if list, ok := strings.CutPrefix(pair, name+"="); ok {
				for text := range strings.FieldsSeq(list) {
					values = append(values, rule.Value{Text: text})
				}
			}
		}
		return values
	}, "web1")
	return s, describe(problems)
}

// startsInADay returns the times at which runs start.
func startsInADay(delay time.Duration, pairs ...string) (starts []string) {
	var l loaded
	l.settings, _ = settingsOf(pairs...)
	var table timetable
	for now := midnight; now.Day() == midnight.Day(); now = now.Add(time.Minute) {
		s := Scheduler{Config: Config{Env: func() policy.Env { return policy.Env{Classes: append(timeclass.At(now), "any")} }}}
		if s.scheduled(&l) {
			table.plan(now, delay)
		}
		table.startDue(now, func() bool { starts = append(starts, now.Format("15:04")); return true })
	}
	return starts
}

func TestTimetable(t *testing.T) {
	assert.Len(t, startsInADay(0), 24)
	assert.Len(t, startsInADay(0, "schedule=any"), 24*12)
	assert.Equal(t, []string{"03:30", "22:07"}, startsInADay(0, "schedule=Hr03.Min30_35 Monday.Hr22.Min07 Sunday"))
	assert.Equal(t, []string{"03:17", "03:22", "03:27"}, startsInADay(17*time.Minute, "schedule=Hr03.Q1"), "a long splay loses no run")
}

func TestRunThatCannotStartStaysDue(t *testing.T) {
	var table timetable
	table.plan(midnight, 0)
	offers := 0
	for _, accept := range []bool{false, true, true} {
		table.startDue(midnight, func() bool { offers++; return accept })
	}
	assert.Equal(t, 2, offers)
	table.plan(midnight.AddDate(-1, 0, 0), 0)
	assert.Len(t, table.waiting, 1, "a clock that is set back stops nothing")
}

func TestOnsetsAreAnsweredOnceAndNotInABurst(t *testing.T) {
	var seen onsets
	var runs []string
	for tick, present := range []string{"a", "a b c", "a b", "a b", "a b", "", "a"} {
		seen.note(strings.Fields(present))
		seen.startDue(midnight.Add(time.Duration(tick)*pollInterval), func(anomalies []string) bool {
			runs = append(runs, fmt.Sprint(tick, anomalies))
			return true
		})
	}
	assert.Equal(t, []string{"0 [a]", "2 [b]", "6 [a]"}, runs)
}

func TestAnomalies(t *testing.T) {
	named := []string{"cpu_high_dev2", "www_in_normal", "entropy_www_in_low", "envd_fresh"}
	with := func(set ...string) []string {
		return anomalies(named, func(class string) bool { return slices.Contains(set, class) })
	}
	assert.Empty(t, with("envd_fresh", "www_in_normal", "mem_high_dev2"))
	assert.Empty(t, with("envd_stale"))
	assert.Equal(t, []string{"!www_in_normal", "cpu_high_dev2", "entropy_www_in_low"}, with("envd_fresh", "cpu_high_dev2", "entropy_www_in_low"))
}

func TestMailSettings(t *testing.T) {
	for _, c := range []struct {
		pairs   []string
		want    mail.Settings
		warning string
	}{
		{pairs: []string{"sysadm=root"}},
		{pairs: []string{"sysadm=root", "smtpserver=localhost", "EmailMaxLines=0"}},
		{pairs: []string{"smtpserver=localhost"}, warning: "no EmailTo"},
		{pairs: []string{"smtpserver=localhost", "EmailTo=a@@b"}, warning: "because of EmailTo"},
		{pairs: []string{"smtpserver=mx", "EmailTo=a@b", "SmtpUser=me"}, warning: "give SmtpPasswordFile"},
		{
			pairs: []string{"sysadm=root", "smtpserver=localhost", "domain=example.org"},
			want:  mail.Settings{Server: "localhost:25", TLS: mail.NoTLS, From: "envagent@web1", To: []string{"root@example.org"}},
		},
		{
			pairs: []string{"sysadm=root", "EmailTo=a@b,c@d e@f", "smtpserver=mx:587", "EmailFrom=x@y"},
			want:  mail.Settings{Server: "mx:587", From: "x@y", To: []string{"a@b", "c@d", "e@f"}},
		},
		{
			pairs: []string{"sysadm=root", "smtpserver=/usr/sbin/sendmail"},
			want:  mail.Settings{Sendmail: "/usr/sbin/sendmail", From: "envagent@web1", To: []string{"root@web1"}},
		},
	} {
		s, warnings := settingsOf(c.pairs...)
		assert.Equal(t, c.want, s.mail, c.pairs)
		assert.Contains(t, warnings, c.warning, c.pairs)
		assert.Equal(t, c.warning == "", warnings == "", c.pairs)
	}
	s, _ := settingsOf("EmailMaxLines=inf")
	assert.Equal(t, math.MaxInt, s.maxLines)
}

func TestPostOutlastsTheServerAndTheDisk(t *testing.T) {
	server, now := mailtest.Start(t, mail.StartTLS), midnight
	// A file where the state folder should be lets nothing be written, even by root.
	blocked := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(blocked, nil, 0o600))
	p := mailer{dirs: statedir.Under(blocked), name: "outbox.json", now: func() time.Time { return now }}
	submit := func(output string) string {
		now = now.Add(time.Second)
		status, err := p.submit(t.Context(), server.Settings, output, compose(Run{Time: now, Output: output}, "web1", 10))
		require.Error(t, err)
		return status
	}
	server.Become(mailtest.Refusing)
	for i := range maxMessages + 5 {
		assert.Equal(t, "queued", submit(fmt.Sprintln("news", i)))
	}
	server.Become(mailtest.Accepting)
	now = now.Add(time.Minute)
	assert.Equal(t, "unchanged", submit("news 24\n"))
	mails := server.Mails()
	require.Len(t, mails, maxMessages)
	assert.Contains(t, mails[0].Parts["text/plain"], "news 5")
}

func TestRefusedRecipientGivesTheOthersNoCopies(t *testing.T) {
	server, now := mailtest.Start(t, mail.StartTLS), midnight
	s := server.Settings
	s.To = append(s.To, "gone@example.org")
	p := mailer{dirs: statedir.Under(t.TempDir()), name: "outbox.json", now: func() time.Time { return now }}
	_, err := p.submit(t.Context(), s, "news\n", compose(Run{Time: now, Output: "news\n"}, "web1", 10))
	require.ErrorIs(t, err, mail.ErrRecipient)
	require.ErrorContains(t, err, "refused for good")
	require.NoError(t, p.retry(t.Context(), s), "a permanent refusal is not tried again")
	assert.Len(t, server.Mails(), 1)
}

func TestRefusedLoginIsTriedHourly(t *testing.T) {
	server, now := mailtest.Start(t, mail.StartTLS), midnight
	wrong := server.Settings
	wrong.Username = "stranger"
	p := mailer{dirs: statedir.Under(t.TempDir()), name: "outbox.json", now: func() time.Time { return now }}
	_, err := p.submit(t.Context(), wrong, "news\n", compose(Run{Time: now, Output: "news\n"}, "web1", 10))
	require.ErrorIs(t, err, mail.ErrDenied)
	now = now.Add(59 * time.Minute)
	require.ErrorIs(t, p.retry(t.Context(), server.Settings), mail.ErrDenied)
	assert.Empty(t, server.Mails())
	now = now.Add(time.Minute)
	require.NoError(t, p.retry(t.Context(), server.Settings))
	assert.Len(t, server.Mails(), 1)
}

func TestOutputIsBoundedAndSafe(t *testing.T) {
	printed := plaintext.Capped{Limit: maxOutputBytes}
	_, _ = printed.Write([]byte("\x1b[2J\n"))
	_, _ = printed.Write([]byte(strings.Repeat("x", 2*maxOutputBytes)))
	assert.Less(t, len(outputText(printed)), maxOutputBytes+100)
	assert.NotContains(t, outputText(printed), "\x1b")
	assert.Contains(t, compose(Run{Output: outputText(printed)}, "web1", math.MaxInt).Text, "1 of 3 lines")

	dirs := statedir.Under(t.TempDir())
	var paths []string
	for i := range 4 {
		path, err := keepOutput(dirs, midnight.Add(time.Duration(i)*time.Hour), "12345")
		require.NoError(t, err)
		paths = append(paths, path)
	}
	folder := filepath.Dir(paths[0])
	require.NoError(t, os.WriteFile(folder+"/0-notes", nil, 0o600))
	left := func(count int, bytes int64) []string {
		require.NoError(t, prune(folder, count, bytes))
		names, _ := filepath.Glob(folder + "/*.txt")
		return names
	}
	assert.Equal(t, paths[1:], left(3, 100))
	assert.Equal(t, paths[2:], left(3, 10))
	assert.FileExists(t, folder+"/0-notes")
}
