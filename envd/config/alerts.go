package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/notify"
	"homeostat/envd/internal/alert/silence"
	"homeostat/envd/internal/incident"
	"homeostat/internal/series"
	"homeostat/learn"
)

// Alerts say what is worth telling, to whom, and when not to.
type Alerts struct {
	Host         learn.HostSettings
	Incidents    incident.Policy
	Limits       alert.Policy
	Destinations notify.Settings
	Windows      []silence.Window
	// Zone is that of the windows, the digest and the times in a mail.
	Zone *time.Location
}

// OpenWindows returns what the maintenance windows silence at a time.
func (a Alerts) OpenWindows(t time.Time) (scopes []silence.Scope) {
	for _, w := range a.Windows {
		if w.OpenAt(t.In(a.Zone)) {
			scopes = append(scopes, w.Scope)
		}
	}
	return scopes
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
	a := Alerts{Destinations: f.Settings, Zone: zone}
	a.Incidents, a.Limits = s.policies(f.Alerts, zone)
	if a.Host.Strength = *cmp.Or(f.Alerts.Strength, new(float64(learn.DefaultStrength))); !(a.Host.Strength > 0) {
		s.check(fmt.Errorf("use a number over zero; the default is %v", learn.DefaultStrength), "alerts", "strength")
	}
	for place, table := range f.Tables {
		problems := table.Problems()
		for _, key := range slices.Sorted(maps.Keys(problems)) {
			line := s.line(place.Index, place.Name)
			if place.Index == 0 {
				line = cmp.Or(s.line(0, place.Name, key), line)
			}
			s.add(line, place.Name+"."+key+": "+problems[key].Error())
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
		if err := series.CheckGlob(pattern); err != nil {
			return silence.Window{}, err
		}
		scope.Observables = append(scope.Observables, strings.ToLower(pattern))
	}
	if t.When == "" {
		return silence.Window{}, errors.New(`say when, as in when = "Sunday.(Hr02|Hr03)"`)
	}
	return silence.NewWindow(t.When, scope)
}

func (s *source) policies(t alertsTable, zone *time.Location) (incident.Policy, alert.Policy) {
	const off = "off"
	p, limits := incident.DefaultPolicy(zone), alert.DefaultPolicy()
	p.LearnFirst = s.duration("alerts.learn_first", t.LearnFirst, p.LearnFirst, 0)
	if t.LearnFirst != "" {
		p.BackupsFirst = p.LearnFirst
	}
	p.RecoverAfter = s.duration("alerts.recover_after", t.RecoverAfter, p.RecoverAfter, 0)
	p.DeadAfter = s.duration("alerts.dead_after", t.DeadAfter, p.DeadAfter, time.Second)
	if t.RemindEvery == off {
		p.RemindEvery = 0
	} else {
		p.RemindEvery = s.duration("alerts.remind_every", t.RemindEvery, p.RemindEvery, time.Second)
	}
	if t.MaxPerHour != nil {
		if limits.MaxPerHour = int(*t.MaxPerHour); *t.MaxPerHour < 1 || *t.MaxPerHour > 1000 {
			s.check(errors.New("use 1 to 1000"), "alerts", "max_per_hour")
		}
	}
	switch at, err := time.Parse("15:04", t.DigestAt); {
	case t.DigestAt == "":
	case t.DigestAt == off:
		limits.DigestAt = -1
	case err != nil:
		s.check(fmt.Errorf(`%q is not a time of day such as "08:00", or "off"`, t.DigestAt), "alerts", "digest_at")
	default:
		limits.DigestAt = time.Duration(at.Hour())*time.Hour + time.Duration(at.Minute())*time.Minute
	}
	return p, limits
}
