package query

import (
	"cmp"
	"context"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/notify"
	"homeostat/envd/internal/pipeline"
)

// AlertTrial is what would have been sent over stored history.
type AlertTrial struct {
	// From and To bound the history that was tried. Both are zero if there was none.
	From    time.Time    `json:"from"`
	To      time.Time    `json:"to"`
	Notices []TriedAlert `json:"notices"`
}

// TriedAlert is one notice, and the destinations that would have got it.
type TriedAlert struct {
	alert.Notice
	Text         string   `json:"text"`
	Destinations []string `json:"destinations"`
}

// BacktestAlerts judges history from its start, and reports the notices of the range. settings, unless nil, stand in for
// the daemon's, so that a draft can be tried. History knows nothing of past silences, acknowledgements or failing sensors.
func (a *Archive) BacktestAlerts(ctx context.Context, within Range, settings *config.Config) (AlertTrial, error) {
	trial := AlertTrial{Notices: []TriedAlert{}}
	if err := within.check(); err != nil {
		return trial, err
	}
	if settings != nil {
		a.config = settings
	}
	var limiter alert.Limiter
	var router alert.Router
	destinations := a.config.Alerts.Destinations.Destinations(notify.Origin{})
	_, err := a.replay(ctx, nil, within.To, false, func(round *pipeline.Round) {
		notices, open := limiter.Step(a.config.Alerts.Limits, round.Time.In(a.config.Alerts.Zone), round.Outcome), round.Open()
		var tried []TriedAlert
		note := func(n alert.Notice) *TriedAlert {
			for i := range tried {
				if tried[i].ID == n.ID {
					return &tried[i]
				}
			}
			tried = append(tried, TriedAlert{n, n.Headline(), []string{}})
			return &tried[len(tried)-1]
		}
		for _, n := range notices {
			note(n)
		}
		for _, to := range destinations {
			for _, n := range router.Route(to.Name, to.Filter, notices, open) {
				t := note(n)
				t.Destinations = append(t.Destinations, to.Name)
			}
		}
		if router.Prune(open); !round.Time.Before(within.From) {
			trial.From, trial.To, trial.Notices = cmp.Or(trial.From, round.Time), round.Time, append(trial.Notices, tried...)
		}
	})
	return trial, err
}
