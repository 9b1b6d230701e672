package envd

import (
	"cmp"
	"context"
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
	"homeostat/envd/internal/diagnostics"
	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/mail"
)

const (
	// alertSaveEvery is how often the incidents' counters are saved while there is nothing to say.
	alertSaveEvery = 15 * time.Minute
	// refusalShown is how long status tells of a notice that was given up, once later ones get through.
	refusalShown = 24 * time.Hour
	// heartbeatRetry is the longest wait after a beat that failed, so that one lost request does not look like a dead host.
	heartbeatRetry = time.Minute
)

// alerter reads the silences, and hands the notices of each round to the outbox. It belongs to the loop.
type alerter struct {
	d     *daemon
	box   *outbox.Box
	state outbox.State
	// destinations are those of the settings that are connected.
	connected    *config.Config
	destinations []destination
	heart        heart
	// silenced reports whether an observable or sensor is so at this sample.
	silenced func(name string) bool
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
	scopes = append(scopes, settings.Alerts.OpenWindows(now)...)
	var named []string
	for _, s := range scopes {
		named = append(named, cmp.Or(strings.Join(s.Observables, ", "), "the whole host"))
	}
	slices.Sort(named)
	a.d.board.RemarkIf(len(named) > 0, "silence", "no alerts for "+strings.Join(slices.Compact(named), "; ")+
		"; `envd silence --list` has the silences, and "+cmp.Or(settings.Path, "envd.toml")+" the maintenance windows")
	wishes.Silenced = silence.Covering(scopes)
	a.silenced = wishes.Silenced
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
	var addresses []outbox.Address
	for _, to := range a.connected.Alerts.Destinations.Destinations(a.d.origin()) {
		a.destinations, deliverers[to.Name] = append(a.destinations, destination{Destination: to}), to.Deliver
		addresses = append(addresses, outbox.Address{Name: to.Name, Kind: to.Kind})
	}
	a.box.Follow(a.state, addresses)
	a.untilSave = 0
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
	board.RemarkIf(held > 0 && slices.ContainsFunc(a.destinations, func(to destination) bool { return to.Digests }),
		"mail cap", fmt.Sprintf("alerts.max_per_hour is reached, and holds back %d for a digest", held))

	queued, open := map[string][]alert.Notice{}, a.state.Open(now)
	// A destination that is new hears of what is open, but not during a silence.
	unsilenced := slices.DeleteFunc(slices.Clone(open), func(u incident.Update) bool {
		return a.silenced != nil && !slices.ContainsFunc(u.Concerns, func(c evidence.Concern) bool { return !a.silenced(c.Subject()) })
	})
	for i := range a.destinations {
		to := &a.destinations[i]
		list := a.state.Route(to.Name, to.Filter, notices, unsilenced)
		to.untilRefresh -= round.Interval
		if waiting, _ := a.box.Backlog(to.Name); to.RefreshEvery > 0 && to.untilRefresh <= 0 && waiting+len(list) == 0 {
			for _, u := range open {
				list, to.untilRefresh = append(list, alert.About(u)), to.RefreshEvery
			}
		}
		if len(list) > 0 {
			queued[to.Name] = list
		}
	}
	a.state.Prune(open)
	if a.untilSave -= round.Interval; len(queued)+len(notices)+len(round.Updates) > 0 || round.Joined || a.untilSave <= 0 {
		board.Fault("incidents", "their state is not being kept", a.box.Put(a.state, queued))
		a.untilSave = alertSaveEvery
	}
	a.save()
	delivering := true
	for _, to := range a.destinations {
		delivering = a.report(to.Name, now) && delivering
	}
	sampling := slices.ContainsFunc(round.Series, func(s *pipeline.Series) bool { return s.Known })
	a.heart.beat(settings.Destinations.Heartbeat, round.Interval, sampling && delivering, board)
}

// report shows in status how a destination fares, and returns false if that is badly.
func (a *alerter) report(destination string, now time.Time) (working bool) {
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
	return err == nil && !refusal.Standing
}

func (a *alerter) save() {
	a.d.board.Fault("outbox", "not being saved; alerts are still sent, but a restart may repeat them", a.d.archive.WithReserve(a.box.Save))
}

func (a *alerter) close() {
	a.heart.stop()
	if a.box.Close(); a.connected != nil && a.d.archive.Held() {
		a.d.board.Fault("incidents", "their state is not being kept", a.box.Put(a.state, nil))
		a.save()
	}
}

// heart fetches the heartbeat's URL beside the loop, one request at a time.
type heart struct {
	// untilNext counts sampling time.
	untilNext time.Duration
	// result is nil unless a request is under way.
	result chan error
	cancel context.CancelFunc
}

func (h *heart) beat(to notify.Heartbeat, elapsed time.Duration, healthy bool, board *diagnostics.Board) {
	select {
	case err := <-h.result:
		h.result = nil
		h.cancel()
		if board.Fault("heartbeat", "its URL could not be fetched", err); err != nil {
			h.untilNext = min(h.untilNext, heartbeatRetry)
		}
	default:
	}
	// A reload may have shortened the period.
	if h.untilNext = min(h.untilNext, to.Period()) - elapsed; to.Period() == 0 {
		board.Remark("heartbeat", "")
	} else if healthy && h.untilNext <= 0 && h.result == nil {
		ctx, cancel := context.WithCancel(context.Background())
		result := make(chan error, 1)
		h.untilNext, h.result, h.cancel = to.Period(), result, cancel
		go func() { result <- to.Beat(ctx) }()
	}
}

func (h *heart) stop() {
	if h.result != nil {
		h.cancel()
		<-h.result
		h.result = nil
	}
}
