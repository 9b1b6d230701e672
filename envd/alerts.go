package envd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/config"
	"homeostat/envd/internal/notify"
	"homeostat/envd/internal/outbox"
	"homeostat/envd/internal/silence"
	"homeostat/internal/feed"
	"homeostat/internal/mail"
	"homeostat/learn"
	"homeostat/sensors"
)

// alertSaveEvery is how often the rule's counters are saved while it has nothing to say.
const alertSaveEvery = 15 * time.Minute

// alerter runs the host's rule on each sample, and hands its notices to the outbox. It belongs to the loop.
type alerter struct {
	box   *outbox.Box
	state alert.State
	// connected are the settings that the outbox delivers by.
	connected *config.Config
	// round is the sample under way.
	round                   alert.Round
	untilSave, untilRefresh time.Duration
}

// beginRound comes before judging. The outbox is opened only once there is somewhere to send to.
func (d *daemon) beginRound(now time.Time, health []sensors.Health) {
	hush := d.readSilences(now)
	if d.alerts == nil {
		if !d.config.Alerts.Destinations.Configured() {
			return
		}
		box, state, err := outbox.Open(d.dirs.Daemon)
		state.Resume()
		if d.alerts = (&alerter{box: box, state: state}); err != nil {
			d.notices.warn("outbox file", "unreadable, and set aside, so open incidents are told again", err)
		}
	}
	a, before := d.alerts, d.alerts.connected
	if a.connected != d.config {
		a.connected = d.config
		origin := newOrigin(d.config, d.dirs, d.mailGraph)
		for _, name := range notify.Names() {
			a.box.Connect(name, d.config.Alerts.Destinations.Deliverer(name, origin))
		}
	}
	a.round = alert.Round{
		Time: now.In(d.config.Alerts.Zone), Interval: d.config.Interval, Observations: a.round.Observations[:0],
		Silenced: hush.covers, Acknowledged: d.acknowledged(hush.acknowledgements),
		Retired: func(name string) bool { return retired(name, before, d.config) },
	}
	for _, h := range health {
		a.round.Sensors = append(a.round.Sensors, alert.Sensor{Name: h.Sensor, Problem: h.Problem})
	}
}

// retired reports whether an observable, or a measure's sensor, is switched off, or is a measure that a
// reload has just removed. before is nil at the start.
func retired(name string, before, now *config.Config) bool {
	name = strings.TrimPrefix(name, "measure ")
	measures := func(c *config.Config) bool {
		return c != nil && slices.ContainsFunc(c.Sensors.Measures, func(m sensors.Measure) bool { return m.Name == name })
	}
	return now.RulesFor(sensors.Observable{Name: name}).Off || measures(before) && !measures(now)
}

// acknowledged gives the incidents of these acknowledgements, and deletes those whose incident is over.
func (d *daemon) acknowledged(acknowledgements []silence.Silence) (incidents []string) {
	for _, s := range acknowledgements {
		if slices.ContainsFunc(d.alerts.state.Open(s.Since), func(n alert.Notice) bool { return n.Incident == s.Incident }) {
			incidents = append(incidents, s.Incident)
		} else {
			_ = silence.In(d.dirs.Daemon).Remove(s.ID) // It is tried again at the next sample.
		}
	}
	return incidents
}

// observe adds a series to the round, if there is one.
func (a *alerter) observe(s *series, v learn.Verdict, reason string) {
	if a == nil {
		return
	}
	o := alert.Observation{
		Name: s.reading.Name, Unit: s.reading.Unit, Unknown: !s.known(), Verdict: v, Reason: reason, Learned: s.model.Learned(),
		HarmlessHigh: s.rules.Harmless.High, HarmlessLow: s.rules.Harmless.Low,
	}
	side, limit := s.checkLimits()
	switch o.Limit, o.Verdict.Value = limit, s.reading.Value; side {
	case feed.Low:
		o.Past = learn.Low
	case feed.High:
		o.Past = learn.High
	}
	a.round.Observations = append(a.round.Observations, o)
}

// endRound decides and queues. It comes after evidence is recorded, so that a mail finds its culprits.
func (d *daemon) endRound() {
	a := d.alerts
	if a == nil {
		return
	}
	outcome := a.state.Step(d.config.Alerts.Policy, a.round)
	notices := outcome.Notices
	joined := slices.ContainsFunc(outcome.Decisions, func(d alert.Decision) bool { return d.Reason == alert.Joined })
	for _, n := range notices {
		d.logf("alert %s, %s, %s: %s", n.ID, n.Severity, n.Kind, n.Headline())
	}
	held := ""
	if count := a.state.HeldBack(); count > 0 && d.config.Alerts.Destinations.Has(notify.Mail) {
		held = fmt.Sprintf("alerts.max_per_hour is reached, and holds back %d for a digest", count)
	}
	d.notices.remark("mail cap", held)
	queued := d.route(notices)
	a.untilSave -= a.round.Interval
	if len(queued) > 0 || len(notices) > 0 || joined || a.untilSave <= 0 {
		d.notices.fault("rule", "its state is not being kept", a.box.Put(&a.state, queued))
		a.untilSave = alertSaveEvery
	}
	d.saveOutbox()
	for _, name := range notify.Names() {
		d.reportDelivery(name)
	}
}

// refusalShown is how long status tells of a notice that was given up, once later ones get through.
const refusalShown = 24 * time.Hour

func (d *daemon) reportDelivery(destination string) {
	waiting, err := d.alerts.box.Backlog(destination)
	refusal := d.alerts.box.Refused(destination)
	given := fmt.Sprintf("%d refused for good, and not sent again", refusal.Count)
	switch {
	case errors.Is(err, mail.ErrDenied):
		d.notices.fault(destination, fmt.Sprintf("%d waiting in the outbox for a reload, the next notice or an hour", waiting), err)
	case err != nil:
		d.notices.fault(destination, fmt.Sprintf("%d waiting in the outbox, to be tried again", waiting), err)
	case refusal.Standing:
		d.notices.fault(destination, given, refusal.Err)
	case d.alerts.round.Time.Sub(refusal.Time) < refusalShown:
		d.notices.warn(destination, given, refusal.Err)
	default:
		d.notices.remark(destination, "")
	}
}

// route gives each configured destination the notices that it takes.
func (d *daemon) route(notices []alert.Notice) map[string][]alert.Notice {
	a, queued := d.alerts, map[string][]alert.Notice{}
	configured := d.config.Alerts.Destinations.Has
	for _, name := range notify.Names() {
		for _, n := range notices {
			if configured(name) && notify.Wants(name, n) {
				queued[name] = append(queued[name], n)
			}
		}
	}
	a.untilRefresh -= a.round.Interval
	if waiting, _ := a.box.Backlog(notify.Alertmanager); configured(notify.Alertmanager) && a.untilRefresh <= 0 && waiting+len(notices) == 0 {
		if open := a.state.Open(a.round.Time); len(open) > 0 {
			queued[notify.Alertmanager], a.untilRefresh = open, notify.RefreshEvery
		}
	}
	return queued
}

func (d *daemon) saveOutbox() {
	d.notices.fault("outbox", "not being saved; alerts are still sent, but a restart may repeat them", d.folder.WithReserve(d.alerts.box.Save))
}

func (d *daemon) closeAlerts() {
	if a := d.alerts; a != nil {
		a.box.Close()
		if d.folder.Held() {
			d.notices.fault("rule", "its state is not being kept", a.box.Put(&a.state, nil))
			d.saveOutbox()
		}
		d.alerts = nil
	}
}
