package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/notify"
	"homeostat/envd/internal/silence"
)

// Alerts say what is worth telling, to whom, and when not to.
type Alerts struct {
	Policy       alert.Policy
	Destinations notify.Settings
	Windows      []silence.Window
	// Zone is that of the windows, the digest and the times in a mail.
	Zone *time.Location
}

type alertsTable struct {
	LearnFirst   string   `toml:"learn_first"`
	Strength     *float64 `toml:"strength"`
	RecoverAfter string   `toml:"recover_after"`
	RemindEvery  string   `toml:"remind_every"`
	DeadAfter    string   `toml:"dead_after"`
	MaxPerHour   *int64   `toml:"max_per_hour"`
	DigestAt     string   `toml:"digest_at"`
}

type maintenanceTable struct {
	When          string   `toml:"when"`
	Observables   []string `toml:"observables"`
	PauseLearning bool     `toml:"pause_learning"`
}

func (s *source) alerts(f *file, zone *time.Location) Alerts {
	a := Alerts{Policy: s.policy(f.Alerts), Destinations: notify.Settings{Mail: f.Mail, Webhook: f.Webhook, Alertmanager: f.Alertmanager}, Zone: zone}
	problems := f.Mail.Problems()
	for _, key := range slices.Sorted(maps.Keys(problems)) {
		s.check(problems[key], "mail", key)
	}
	for table, endpoint := range map[string]notify.Endpoint{notify.Webhook: f.Webhook, notify.Alertmanager: f.Alertmanager} {
		s.check(endpoint.CheckURL(), table, "url")
		if endpoint.TokenFile != "" && !filepath.IsAbs(endpoint.TokenFile) {
			s.check(errors.New("give the absolute path of a file"), table, "token_file")
		}
	}
	for i, table := range f.Maintenance {
		window, err := table.window()
		if a.Windows = append(a.Windows, window); err != nil {
			s.add(s.line(i, "maintenance"), "maintenance: "+err.Error())
		}
	}
	return a
}

func (t maintenanceTable) window() (silence.Window, error) {
	scope := silence.Scope{PauseLearning: t.PauseLearning}
	for _, pattern := range t.Observables {
		if _, err := path.Match(pattern, ""); err != nil {
			return silence.Window{}, fmt.Errorf(`%q is not a name or a glob such as "diskfree*"`, pattern)
		}
		scope.Observables = append(scope.Observables, strings.ToLower(pattern))
	}
	if t.When == "" {
		return silence.Window{}, errors.New(`say when, as in when = "Sunday.(Hr02|Hr03)"`)
	}
	return silence.NewWindow(t.When, scope)
}

func (s *source) policy(t alertsTable) alert.Policy {
	const off = "off"
	p := alert.DefaultPolicy()
	p.LearnFirst = s.duration("alerts.learn_first", t.LearnFirst, p.LearnFirst, 0)
	p.RecoverAfter = s.duration("alerts.recover_after", t.RecoverAfter, p.RecoverAfter, 0)
	p.DeadAfter = s.duration("alerts.dead_after", t.DeadAfter, p.DeadAfter, time.Second)
	if t.RemindEvery == off {
		p.RemindEvery = 0
	} else {
		p.RemindEvery = s.duration("alerts.remind_every", t.RemindEvery, p.RemindEvery, time.Second)
	}
	if p.Strength = *cmp.Or(t.Strength, &p.Strength); !(p.Strength > 0) {
		s.check(fmt.Errorf("use a number over zero; the default is %v", alert.DefaultPolicy().Strength), "alerts", "strength")
	}
	if t.MaxPerHour != nil {
		if p.MaxPerHour = int(*t.MaxPerHour); *t.MaxPerHour < 1 || *t.MaxPerHour > 1000 {
			s.check(errors.New("use 1 to 1000"), "alerts", "max_per_hour")
		}
	}
	switch at, err := time.Parse("15:04", t.DigestAt); {
	case t.DigestAt == "":
	case t.DigestAt == off:
		p.DigestAt = -1
	case err != nil:
		s.check(fmt.Errorf(`%q is not a time of day such as "08:00", or "off"`, t.DigestAt), "alerts", "digest_at")
	default:
		p.DigestAt = time.Duration(at.Hour())*time.Hour + time.Duration(at.Minute())*time.Minute
	}
	return p
}
