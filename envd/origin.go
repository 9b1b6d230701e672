package envd

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"homeostat/envd/config"
	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/notify"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/archive"
	"homeostat/envd/query"
	"homeostat/graph"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/state/statedir"
	"homeostat/internal/units"
	"homeostat/learn"
)

const (
	// A mail's graph shows mailPoints samples before the trouble, and at most maxMailPoints in all.
	mailPoints    = 180
	maxMailPoints = 3000
)

// pointSource gives the samples of a concern's observable between two times, or none.
type pointSource func(ctx context.Context, c evidence.Concern, from, to time.Time) []graph.Point

// origin describes this host to the destinations. Their senders use it beside the loop.
func (d *daemon) origin() notify.Origin {
	o := newOrigin(d.config, d.dirs, d.recentPoints)
	o.Episode = d.recorder.Episode
	return o
}

// newOrigin leaves out the evidence. dirs may be zero.
func newOrigin(settings *config.Config, dirs statedir.Dirs, points pointSource) notify.Origin {
	o := notify.Origin{Zone: settings.Alerts.Zone, Command: envdCommand(dirs)}
	o.Host, _ = os.Hostname()
	interval := settings.Interval
	o.Graph = func(ctx context.Context, c evidence.Concern, until time.Time) []byte {
		from := until.Add(-min(until.Sub(c.Since).Abs()+mailPoints*interval, maxMailPoints*interval))
		s := graph.Series{
			Name: c.Name, Unit: string(c.Unit), Source: o.Host, Zone: o.Zone, Points: points(ctx, c, from, until),
			Incidents: []graph.Incident{{From: c.Since, To: until}},
		}
		if c.Cause == evidence.Limit {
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

func (d *daemon) recentPoints(ctx context.Context, c evidence.Concern, from, to time.Time) (points []graph.Point) {
	// A graph that cannot be read whole shows what could.
	_ = d.archive.Read(ctx, []string{c.Name}, from, to, func(page archive.Page) error {
		for _, h := range page.Series {
			for i, t := range h.Times {
				points = append(points, graph.Point{Time: time.UnixMilli(t), Value: h.Values[i]})
			}
		}
		return nil
	})
	times := make([]time.Time, len(points))
	for i, p := range points {
		times[i] = p.Time
	}
	bands, _ := d.archive.Expect(c.Name, times)
	for i, band := range bands {
		if p := &points[i]; band.Known {
			p.Expected, p.Below, p.Above, p.Level = band.Expected, band.Below, band.Above, learn.Normal
		}
	}
	return points
}

// Delivery is how a test alert fared at one destination.
type Delivery struct {
	Destination string `json:"destination"`
	// Recipients are the addresses that mail reached.
	Recipients []string `json:"recipients,omitempty"`
	Error      string   `json:"error,omitempty"`
}

// SendTestAlert sends an invented incident to every destination, once, as the daemon would.
func SendTestAlert(ctx context.Context, settings *config.Config, now time.Time) ([]Delivery, error) {
	destinations := settings.Alerts.Destinations.Destinations(newOrigin(settings, statedir.Dirs{}, inventedHistory))
	if len(destinations) == 0 {
		return nil, query.BadInput("alerts go nowhere; add [mail], [webhook] or [alertmanager] to %s", settings.File())
	}
	concern := evidence.Concern{
		Name: "cpu", Cause: evidence.Anomaly, Unit: units.Percent, Direction: learn.High.String(), Since: now.Add(-10 * time.Minute),
		Value: 92, Peak: 92, Reference: 20, Reason: "a real alert says here how rare this is for the time of the week.",
	}
	id := fmt.Sprint("test-", now.UnixMilli())
	notice := alert.Notice{ID: id + "-1", Incident: id, Kind: alert.Test, Severity: evidence.Warning, Time: now, Start: concern.Since, Concerns: []evidence.Concern{concern}}
	deliveries := make([]Delivery, len(destinations))
	for i, to := range destinations {
		reached, err := to.Deliver(ctx, outbox.Item{Notice: notice})
		if deliveries[i] = (Delivery{Destination: to.Name, Recipients: reached}); err != nil {
			deliveries[i].Error = err.Error()
		}
	}
	return deliveries, nil
}

func inventedHistory(_ context.Context, c evidence.Concern, from, to time.Time) (points []graph.Point) {
	for t := from; !t.After(to); t = t.Add(to.Sub(from) / mailPoints) {
		p := graph.Point{Time: t, Value: c.Reference + 3*math.Sin(float64(len(points)*len(points))), Expected: c.Reference, Below: 3, Above: 3, Level: learn.Normal}
		if !t.Before(c.Since) {
			p.Value, p.Level = c.Peak, learn.Anomalous
		}
		points = append(points, p)
	}
	return points
}
