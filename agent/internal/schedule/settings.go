package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/lang/policy"
	"homeostat/agent/internal/rule"
	"homeostat/internal/class/classexpr"
	"homeostat/internal/class/timeclass"
	"homeostat/internal/mail"
)

const (
	defaultSchedule = "Min00_05"
	defaultMaxLines = 100
	maxSplay        = 24 * time.Hour
)

// settings are what a policy's control section tells the scheduler.
type settings struct {
	schedule []*classexpr.Expr
	splay    time.Duration
	// mail is not Configured if none is to be sent.
	mail     mail.Settings
	maxLines int
}

// control returns the members of a control variable.
type control func(name string) []rule.Value

// settingsReader collects the mistakes in settings. They are warnings, and a default stands in,
// since a slip in a mail address must not stop a host from being kept in order.
type settingsReader struct {
	control  control
	problems []rule.Problem
}

func readSettings(c control, host string) (settings, []rule.Problem) {
	r := settingsReader{control: c}
	s := settings{schedule: r.schedule(), splay: r.splay(), maxLines: r.maxLines()}
	if s.maxLines > 0 {
		s.mail = r.mail(host)
	}
	return s, r.problems
}

func (r *settingsReader) warn(v rule.Value, problem, remedy string) {
	r.problems = append(r.problems, rule.Problem{Place: v.Place, Problem: problem, Remedy: remedy, Warning: true})
}

// value joins the members of a variable, since a colon in one, as in host:25, may have cut it.
func (r *settingsReader) value(name, separator string) (v rule.Value) {
	var texts []string
	for _, member := range r.control(name) {
		v, texts = member, append(texts, member.Text)
	}
	v.Text = strings.TrimSpace(strings.Join(texts, separator))
	return v
}

func (r *settingsReader) schedule() (members []*classexpr.Expr) {
	for _, v := range r.control("schedule") {
		expr, err := classexpr.Parse(v.Text)
		if err != nil {
			r.warn(v, fmt.Sprintf("schedule: %q is left out: %v", v.Text, err), "use classes such as Min00_05 or Hr03.Min30_35")
			continue
		}
		for _, class := range expr.Classes() {
			if meant, ok := timeclass.Meant(class.Name); ok && meant != class.Name {
				remedy := "use classes such as Min00_05 or Hr03.Min30_35"
				if meant != "" {
					remedy = "did you mean " + meant + "?"
				}
				r.warn(v, "schedule: "+class.Name+" is not a time class", remedy)
			}
		}
		members = append(members, expr)
	}
	if len(members) == 0 {
		hourly, _ := classexpr.Parse(defaultSchedule)
		members = append(members, hourly)
	}
	return members
}

func (r *settingsReader) splay() time.Duration {
	v := r.value("SplayTime", " ")
	minutes, err := strconv.ParseFloat(cmp.Or(v.Text, "0"), 64)
	if err == nil && minutes >= 0 && minutes <= maxSplay.Minutes() {
		return time.Duration(minutes * float64(time.Minute))
	}
	r.warn(v, fmt.Sprintf("SplayTime %q is left out", v.Text), fmt.Sprintf("give minutes, from 0 to %.0f", maxSplay.Minutes()))
	return 0
}

func (r *settingsReader) maxLines() int {
	v := r.value("EmailMaxLines", " ")
	if strings.EqualFold(v.Text, "inf") {
		return math.MaxInt
	}
	if lines, err := strconv.Atoi(v.Text); err == nil && lines >= 0 {
		return lines
	}
	if v.Text != "" {
		r.warn(v, fmt.Sprintf("EmailMaxLines %q is left out", v.Text), "give a number of lines, 0 for no mail, or inf")
	}
	return defaultMaxLines
}

func (r *settingsReader) mail(host string) mail.Settings {
	server, to := r.value("smtpserver", ":"), r.value("EmailTo", ",")
	if to.Text != "" && server.Text == "" {
		r.warn(to, "no mail is sent, since there is no smtpserver", "add smtpserver = ( localhost )")
	}
	if to.Text == "" {
		to = r.value("sysadm", ",")
	}
	if server.Text == "" {
		return mail.Settings{}
	}
	domain := cmp.Or(r.value("domain", "").Text, host)
	s := mail.Settings{
		From:         address(cmp.Or(r.value("EmailFrom", " ").Text, "envagent@"+host), domain),
		TLS:          strings.ToLower(r.value("SmtpTLS", " ").Text),
		CAFile:       r.value("SmtpCAFile", ":").Text,
		Username:     r.value("SmtpUser", ":").Text,
		PasswordFile: r.value("SmtpPasswordFile", ":").Text,
	}
	for name := range strings.FieldsFuncSeq(to.Text, func(c rune) bool { return c == ',' || c == ' ' }) {
		s.To = append(s.To, address(name, domain))
	}
	setServer(&s, server.Text)
	problems := s.Problems()
	if len(s.To) == 0 {
		r.warn(server, "no mail is sent, since there is no EmailTo or sysadm", "add EmailTo = ( ops@example.org )")
		return mail.Settings{}
	}
	if len(problems) == 0 {
		return s
	}
	names := strings.NewReplacer("password_file", "SmtpPasswordFile", "username", "SmtpUser")
	variables := map[string]string{"to": "EmailTo", "from": "EmailFrom", "tls": "SmtpTLS", "ca_file": "SmtpCAFile", "server": "smtpserver"}
	for _, key := range slices.Sorted(maps.Keys(problems)) {
		r.warn(server, "no mail is sent, because of "+cmp.Or(variables[key], names.Replace(key)), names.Replace(problems[key].Error()))
	}
	return mail.Settings{}
}

// address completes a user's name, such as root.
func address(name, domain string) string {
	if strings.Contains(name, "@") {
		return name
	}
	return name + "@" + domain
}

// setServer reads smtpserver: a host, a host and port, or the path of a sendmail program.
func setServer(s *mail.Settings, server string) {
	if filepath.IsAbs(server) {
		s.Sendmail = server
		return
	}
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		host, port = strings.Trim(server, "[]"), "25"
	}
	s.Server = net.JoinHostPort(host, port)
	// A relay on this host seldom has a certificate, and needs none.
	local := host == "localhost" || net.ParseIP(host).IsLoopback()
	if local && port != "465" && s.TLS == "" && s.CAFile == "" {
		s.TLS = mail.NoTLS
	}
}

// Check returns warnings about the scheduler's settings, and executes nothing. It has none if any
// of them is known only in a run, since they depend on one another.
func Check(src *policy.Source, env policy.Env, host string) []rule.Problem {
	list, pending := policy.Preview(src, env).List, false
	_, problems := readSettings(func(name string) []rule.Value {
		values := list(name)
		pending = pending || slices.ContainsFunc(values, func(v rule.Value) bool { return v.Pending })
		return values
	}, host)
	if pending {
		return nil
	}
	return problems
}
