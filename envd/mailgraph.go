package envd

import (
	"bytes"
	"context"
	"os"
	"strings"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/config"
	"homeostat/envd/internal/notify"
	"homeostat/envd/internal/store"
	"homeostat/graph"
	"homeostat/internal/evidence"
	"homeostat/internal/statedir"
	"homeostat/learn"
)

const (
	// A mail's graph shows mailPoints samples before the trouble, and at most maxMailPoints in all.
	mailPoints    = 180
	maxMailPoints = 3000
)

// pointSource gives the samples of a concern's observable between two times, or none.
type pointSource func(ctx context.Context, c alert.Concern, from, to time.Time) []graph.Point

// newOrigin describes this host to the destinations. dirs may be zero.
func newOrigin(settings *config.Config, dirs statedir.Dirs, points pointSource) notify.Origin {
	o := notify.Origin{Zone: settings.Alerts.Zone, Command: envdCommand(dirs)}
	if o.Host, _ = os.Hostname(); dirs.Daemon != "" {
		o.Evidence = evidence.In(dirs.Daemon)
	}
	interval := settings.Interval
	o.Graph = func(ctx context.Context, c alert.Concern, until time.Time) []byte {
		from := until.Add(-min(until.Sub(c.Since).Abs()+mailPoints*interval, maxMailPoints*interval))
		s := graph.Series{
			Name: c.Name, Unit: string(c.Unit), Source: o.Host, Zone: o.Zone, Points: points(ctx, c, from, until),
			Incidents: []graph.Incident{{From: c.Since, To: until}},
		}
		if c.Cause == alert.Limit {
			s.Limit = &c.Reference
		}
		var png bytes.Buffer
		if len(s.Points) == 0 || graph.Small(&png, s) != nil {
			return nil
		}
		return png.Bytes()
	}
	return o
}

// envdCommand is what a reader of the mail types to reach this daemon.
func envdCommand(dirs statedir.Dirs) string {
	if root, ok := strings.CutSuffix(dirs.Daemon, "/envd"); ok && dirs == statedir.Under(root) {
		return "envd --state-dir '" + strings.ReplaceAll(root, "'", `'\''`) + "'"
	}
	if statedir.IsSystemUser(os.Geteuid()) {
		return "sudo envd"
	}
	return "envd"
}

// mailGraph reads history as any client does, so that a sender never holds up the loop. It runs beside it.
func (d *daemon) mailGraph(ctx context.Context, c alert.Concern, from, to time.Time) (points []graph.Point) {
	if d.requests == nil {
		return nil
	}
	s := d.requests.newSession()
	state, err := s.model(c.Name)
	if err != nil {
		return nil
	}
	var settings learn.Settings
	_ = s.inLoop(func() error { // If the loop has stopped, no history is read either.
		if series := d.series[c.Name]; series != nil {
			settings = series.rules.Learning
		}
		return nil
	})
	model, err := learn.Restore(state, settings)
	for q := (request{Names: []string{c.Name}, After: from, Through: to}); err == nil && !q.After.IsZero() && q.After.Before(to); {
		var end pageEnd
		end, err = s.page(ctx, q, func(batch store.Series) error {
			for i, t := range batch.Times {
				points = append(points, bandPoint(model, time.UnixMilli(t), batch.Values[i]))
			}
			return nil
		})
		q.After = end.Through
	}
	return points
}

func bandPoint(model *learn.Model, t time.Time, value float64) graph.Point {
	p := graph.Point{Time: t, Value: value}
	if band := model.Expect(t); band.Known && model.Samples() >= learn.WarmUp {
		p.Expected, p.Below, p.Above, p.Level = band.Expected, band.Below, band.Above, learn.Normal
	}
	return p
}
