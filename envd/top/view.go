// Package top is `envd top`: the host at one moment, live or past, in a terminal.
package top

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"homeostat/envd/lookback"
	"homeostat/envd/query"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
)

// View is a moment, and how it is shown.
type View struct {
	dirs statedir.Dirs
	past lookback.Folder
	now  func() time.Time

	// Moment is the latest while live is true. status is then what the daemon last published.
	Moment lookback.Moment
	live   bool
	status query.Status
	// charts are those of the moment's small graphs, or nil until they are needed.
	charts       map[string]lookback.Chart
	chartColumns int
	// private is true if history cannot be read.
	private bool

	pane   pane
	order  order
	filter string
	scroll int
	// message stands in place of the keys until one is pressed.
	message string
	prompt  *prompt
}

// Open shows the sample at a time, or with a zero time follows the latest.
func Open(ctx context.Context, dirs statedir.Dirs, at time.Time, now func() time.Time) (*View, error) {
	v := &View{dirs: dirs, past: lookback.Folder(dirs.Daemon), now: now}
	if at.IsZero() {
		return v, v.follow(ctx)
	}
	return v, v.goTo(ctx, at)
}

// Stale reports whether the view is of the latest sample, and no daemon stands behind that.
func (v *View) Stale() bool { return v.live && !v.status.Fresh }

// follow shows the latest sample. The feed has it even on a full disk, and for a user who may not read history.
func (v *View) follow(ctx context.Context) error {
	status, err := query.ReadStatus(v.dirs, v.now())
	if err == nil && v.live && status.Time.Equal(v.status.Time) {
		v.status = status
		return nil
	}
	var m lookback.Moment
	if !status.Fresh { // After a reboot, or in a copy, history is ahead of the feed.
		var pastErr error
		if m, pastErr = v.past.At(ctx, v.now()); pastErr != nil && status.Time.IsZero() {
			return errors.Join(err, pastErr)
		}
	}
	if !m.Time.After(status.Time) {
		m = v.past.Latest(ctx, feed.Feed{Time: status.Time, IntervalSeconds: status.IntervalSeconds, Host: status.Host, Observables: status.Observables})
	}
	v.Moment, v.status, v.live, v.charts = m, status, true, nil
	return nil
}

func (v *View) goTo(ctx context.Context, t time.Time) error {
	m, err := query.MomentAt(ctx, v.dirs, t, v.now())
	if err != nil {
		return err
	}
	v.Moment, v.live, v.charts = m, false, nil
	if m.Misses(t) {
		v.message = fmt.Sprintf("No sample is stored for %s; this is the one before.", t.Local().Format(time.DateTime))
	}
	return nil
}

// move goes to the sample so far ahead or back, and to the next one at least. Beyond the newest, the view is live.
func (v *View) move(ctx context.Context, by time.Duration) error {
	from := &v.Moment
	t := from.Time.Add(by)
	if by > 0 {
		if v.live || from.Next.IsZero() || t.After(v.now()) {
			return v.follow(ctx)
		}
		if t.Before(from.Next) {
			t = from.Next
		}
	}
	m, err := v.past.At(ctx, t)
	if errors.Is(err, lookback.ErrNoSample) && !m.Next.IsZero() {
		v.message = "This is the oldest sample."
		m, err = v.past.At(ctx, m.Next)
	}
	if err == nil {
		v.Moment, v.live, v.charts = m, false, nil
	}
	return err
}

// toIncident goes to the start of the incident before or after the moment.
func (v *View) toIncident(ctx context.Context, back bool) error {
	incidents, err := v.past.Incidents()
	if err != nil {
		return err
	}
	side, word := 1, "later"
	if back {
		side, word = -1, "earlier"
		slices.Reverse(incidents)
	}
	i := slices.IndexFunc(incidents, func(i evidence.Incident) bool { return i.Start.Compare(v.Moment.Time) == side })
	if i < 0 {
		return fmt.Errorf("no %s incident is kept", word)
	}
	v.message = "Incident: " + incidents[i].Story()
	return v.goTo(ctx, incidents[i].Start)
}

// graphSpan is an hour, unless that would leave columns without a sample.
func (v *View) graphSpan(columns int) time.Duration {
	return max(time.Hour, time.Duration(float64(columns)*v.Moment.IntervalSeconds*float64(time.Second)))
}

func (v *View) loadCharts(ctx context.Context, columns int) {
	if v.charts != nil && v.chartColumns == columns {
		return
	}
	names := make([]string, len(v.Moment.Observables))
	for i := range names {
		names[i] = v.Moment.Observables[i].Name
	}
	var err error
	v.charts, err = v.past.Charts(ctx, names, v.Moment.Time.Add(-v.graphSpan(columns)), v.Moment.Time, columns)
	v.chartColumns, v.private = columns, err != nil
}
