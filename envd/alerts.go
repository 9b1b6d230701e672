package envd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/notify"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/alert/silence"
	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/mail"
)

const (
	// alertSaveEvery is how often the incidents' counters are saved while there is nothing to say.
	alertSaveEvery = 15 * time.Minute
	// refusalShown is how long status tells of a notice that was given up, once later ones get through.
	refusalShown = 24 * time.Hour
)

// alerter reads the silences, and hands the notices of each round to the outbox. It belongs to the loop.
type alerter struct {
	d     *daemon
	box   *outbox.Box
	state outbox.State
	// destinations are those of the settings that are connected.
	connected    *config.Config
	destinations []destination
	// untilSave counts sampling time.
	untilSave time.Duration
}

type destination struct {
	notify.Destination
	untilRefresh time.Duration
}

func newAlerter(d *daemon) *alerter {
	box, state, err := outbox.Open(d.dirs.Daemon)
	d.board.Warn("outbox file", "unreadable, and set aside, so open incidents are told again", err)
	return &alerter{d: d, box: box, state: state}
}

// wishes finds the silences that are in force, shows them in status, and deletes acknowledgements whose incident is over.
func (a *alerter) wishes(now time.Time) (scopes []silence.Scope, wishes incident.Wishes) {
	folder, settings := silence.In(a.d.dirs.Daemon), a.d.config
	silences, err := folder.Sweep(now)
	a.d.board.Fault("silences", "some are not in force", err)
	for _, s := range silences {
		switch {
		case s.Incident == "":
			scopes = append(scopes, s.Scope)
		case slices.ContainsFunc(a.state.Open(now), func(u incident.Update) bool { return u.ID == s.Incident }):
			wishes.Acknowledged = append(wishes.Acknowledged, s.Incident)
		default:
			_ = folder.Remove(s.ID) // It is tried again at the next sample.
		}
	}
	for _, w := range settings.Alerts.Windows {
		if w.OpenAt(now.In(settings.Alerts.Zone)) {
			scopes = append(scopes, w.Scope)
		}
	}
	var named []string
	for _, s := range scopes {
		named = append(named, cmp.Or(strings.Join(s.Observables, ", "), "the whole host"))
	}
	slices.Sort(named)
	a.d.board.RemarkIf(len(named) > 0, "silence", "no alerts for "+strings.Join(slices.Compact(named), "; ")+
		"; `envd silence --list` has the silences, and "+cmp.Or(settings.Path, "envd.toml")+" the maintenance windows")
	wishes.Silenced = func(name string) bool {
		return slices.ContainsFunc(scopes, func(s silence.Scope) bool { return s.Covers(name) })
	}
	return scopes, wishes
}

// connect follows the settings.
func (a *alerter) connect() {
	if a.connected == a.d.config {
		return
	}
	for _, old := range a.destinations {
		a.d.board.Remark(old.Name, "")
	}
	a.connected, a.destinations = a.d.config, nil
	deliverers := map[string]outbox.Deliver{}
	for _, to := range a.connected.Alerts.Destinations.Destinations(a.d.origin()) {
		a.destinations, deliverers[to.Name] = append(a.destinations, destination{Destination: to}), to.Deliver
	}
	a.box.Connect(deliverers)
}

func (a *alerter) observe(round *pipeline.Round) {
	a.connect()
	board, settings := a.d.board, a.connected.Alerts
	now := round.Time.In(settings.Zone)
	var notices []alert.Notice
	if len(a.destinations) > 0 { // What nobody was sent uses up no cap.
		notices = a.state.Limiter.Step(settings.Limits, now, round.Outcome)
	}
	for _, n := range notices {
		board.Logf("alert %s, %s, %s: %s", n.ID, n.Severity, n.Kind, n.Headline())
	}
	held := a.state.HeldBack()
	board.RemarkIf(held > 0 && slices.ContainsFunc(a.destinations, func(to destination) bool { return to.ForPeople }),
		"mail cap", fmt.Sprintf("alerts.max_per_hour is reached, and holds back %d for a digest", held))

	queued := map[string][]alert.Notice{}
	for i := range a.destinations {
		to := &a.destinations[i]
		if list := a.route(to, now, round.Interval, notices); len(list) > 0 || !a.box.Knows(to.Name) {
			queued[to.Name] = list
		}
	}
	if a.untilSave -= round.Interval; len(queued)+len(notices)+len(round.Updates) > 0 || round.Joined || a.untilSave <= 0 {
		board.Fault("incidents", "their state is not being kept", a.box.Put(a.state, queued))
		a.untilSave = alertSaveEvery
	}
	a.save()
	for _, to := range a.destinations {
		a.report(to.Name, now)
	}
}

// route returns the notices that a destination takes in this round. One that is new is told of the open incidents.
func (a *alerter) route(to *destination, now time.Time, elapsed time.Duration, notices []alert.Notice) (list []alert.Notice) {
	waiting, _ := a.box.Backlog(to.Name)
	to.untilRefresh -= elapsed
	refresh := to.RefreshEvery > 0 && to.untilRefresh <= 0 && waiting+len(notices) == 0
	if isNew := !a.box.Knows(to.Name); isNew || refresh {
		for _, u := range a.state.Open(now) {
			if isNew {
				u.Kind = incident.Opened
			}
			if !slices.ContainsFunc(notices, func(n alert.Notice) bool { return n.Incident == u.ID }) {
				list, to.untilRefresh = append(list, alert.About(u)), to.RefreshEvery
			}
		}
	}
	for _, n := range notices {
		if to.Wants(n) {
			list = append(list, n)
		}
	}
	return list
}

func (a *alerter) report(destination string, now time.Time) {
	waiting, err := a.box.Backlog(destination)
	refusal := a.box.Refused(destination)
	given := fmt.Sprintf("%d refused for good, and not sent again", refusal.Count)
	switch board := a.d.board; {
	case errors.Is(err, mail.ErrDenied):
		board.Fault(destination, fmt.Sprintf("%d waiting in the outbox for a reload, the next notice or an hour", waiting), err)
	case err != nil:
		board.Fault(destination, fmt.Sprintf("%d waiting in the outbox, to be tried again", waiting), err)
	case refusal.Standing:
		board.Fault(destination, given, refusal.Err)
	case now.Sub(refusal.Time) < refusalShown:
		board.Warn(destination, given, refusal.Err)
	default:
		board.Remark(destination, "")
	}
}

func (a *alerter) save() {
	a.d.board.Fault("outbox", "not being saved; alerts are still sent, but a restart may repeat them", a.d.archive.WithReserve(a.box.Save))
}

func (a *alerter) close() {
	if a.box.Close(); a.connected != nil && a.d.archive.Held() {
		a.d.board.Fault("incidents", "their state is not being kept", a.box.Put(a.state, nil))
		a.save()
	}
}
