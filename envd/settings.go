package envd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"homeostat/envd/internal/config"
)

// Settings are envd.toml and the flags that override it, checked.
type Settings struct {
	// path and interval are as given, to be applied again on reload.
	path     string
	interval time.Duration
	config   *config.Config
	// listen, unless empty, overrides the file's, and outlasts a reload.
	listen string
}

// SettingsError is one thing that is wrong in a settings file.
type SettingsError = config.SettingsError

// SettingsErrors takes apart an error of LoadSettings or Check.
func SettingsErrors(err error) []SettingsError { return config.SettingsErrors(err) }

// LoadSettings reads the file at path, or with an empty path the default one, which need not
// exist. An interval other than zero overrides the file's.
func LoadSettings(path string, interval time.Duration) (Settings, error) {
	c, err := config.Load(path)
	if err != nil {
		return Settings{}, err
	}
	if interval != 0 {
		if err := config.CheckInterval(interval); err != nil {
			return Settings{}, fmt.Errorf("--interval: %w", err)
		}
		c.Interval = interval
	}
	return Settings{path: path, interval: interval, config: c}, nil
}

// DefaultSettings are those of a host with no settings file.
func DefaultSettings() (Settings, error) {
	c, err := config.Parse("", nil)
	return Settings{config: c}, err
}

// File returns the settings file, and whether it exists.
func (s Settings) File() (path string, exists bool) {
	if s.config.Path == "" {
		return config.DefaultPath(), false
	}
	return s.config.Path, true
}

// Check tries the files and programs that the settings name, as this user. Warnings are for what the
// daemon can start with, and what may come right by itself.
func (s Settings) Check(ctx context.Context) (warnings, errs error) {
	warnings, errs = s.config.TryMeasures(ctx)
	if err := s.config.Exposure; err != nil {
		warnings = errors.Join(fmt.Errorf("settings can run commands, and %w", err), warnings)
	}
	to := s.config.Alerts.Destinations
	errs = errors.Join(errs, to.Mail.CheckFiles())
	if _, err := to.Webhook.Token(); err != nil {
		errs = errors.Join(errs, fmt.Errorf("webhook.%w", err))
	}
	if _, err := to.Alertmanager.Token(); err != nil {
		errs = errors.Join(errs, fmt.Errorf("alertmanager.%w", err))
	}
	return warnings, errs
}

// Ports returns the services that the user has named, with their ports.
func (s Settings) Ports() map[string]uint16 { return maps.Clone(s.config.Sensors.Ports) }

// reload puts the settings file in force, or keeps the old settings and says why.
func (d *daemon) reload() {
	next, err := LoadSettings(d.settings.path, d.settings.interval)
	if err == nil {
		err = d.host.Reconfigure(next.config.Sensors)
	}
	d.notices.fault("settings", "not reloaded, so the old ones stay in force", err)
	if err == nil {
		d.config, d.history.Retention = next.config, next.config.Retention
		d.reconfigure()
		d.remarkOnSettingsFile()
		d.logf("settings reloaded")
	}
	d.republish()
}

func (d *daemon) remarkOnSettingsFile() {
	d.notices.warn("settings file", "warning: settings can run commands, and others can change them", d.config.Exposure)
}

// reconfigure applies changed settings to every series.
func (d *daemon) reconfigure() {
	refold := d.rebuild != nil
	for _, s := range d.series {
		calendar := s.calendar
		s.configure(d.config)
		refold = refold || s.calendar != calendar
	}
	if refold {
		d.relearn("the settings have changed")
	}
}
