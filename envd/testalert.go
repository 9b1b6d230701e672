package envd

import (
	"context"
	"fmt"
	"math"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/notify"
	"homeostat/envd/internal/outbox"
	"homeostat/graph"
	"homeostat/internal/statedir"
	"homeostat/internal/units"
	"homeostat/learn"
)

// Delivery is how a test alert fared at one destination.
type Delivery struct {
	Destination string `json:"destination"`
	// Recipients are the addresses that mail reached.
	Recipients []string `json:"recipients,omitempty"`
	Error      string   `json:"error,omitempty"`
}

// SendTestAlert sends an invented incident to every destination, once, as the daemon would.
func (s Settings) SendTestAlert(ctx context.Context, now time.Time) ([]Delivery, error) {
	if !s.config.Alerts.Destinations.Configured() {
		path, _ := s.File()
		return nil, badInput("alerts go nowhere; add [mail], [webhook] or [alertmanager] to %s", path)
	}
	concern := alert.Concern{
		Name: "cpu", Cause: alert.Anomaly, Unit: units.Percent, Direction: learn.High.String(), Since: now.Add(-10 * time.Minute),
		Value: 92, Peak: 92, Reference: 20, Reason: "a real alert says here how rare this is for the time of the week.",
	}
	id := fmt.Sprint("test-", now.UnixMilli())
	notice := alert.Notice{ID: id + "-1", Incident: id, Kind: alert.Test, Severity: alert.Warning, Time: now, Start: concern.Since, Concerns: []alert.Concern{concern}}
	origin := newOrigin(s.config, statedir.Dirs{}, inventedHistory)
	var deliveries []Delivery
	for _, name := range notify.Names() {
		if deliver := s.config.Alerts.Destinations.Deliverer(name, origin); deliver != nil {
			reached, err := deliver(ctx, outbox.Item{Notice: notice})
			d := Delivery{Destination: name, Recipients: reached}
			if err != nil {
				d.Error = err.Error()
			}
			deliveries = append(deliveries, d)
		}
	}
	return deliveries, nil
}

func inventedHistory(_ context.Context, c alert.Concern, from, to time.Time) (points []graph.Point) {
	for t := from; !t.After(to); t = t.Add(to.Sub(from) / mailPoints) {
		p := graph.Point{Time: t, Value: c.Reference + 3*math.Sin(float64(len(points)*len(points))), Expected: c.Reference, Below: 3, Above: 3, Level: learn.Normal}
		if !t.Before(c.Since) {
			p.Value, p.Level = c.Peak, learn.Anomalous
		}
		points = append(points, p)
	}
	return points
}
