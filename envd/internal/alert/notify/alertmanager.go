package notify

import (
	"context"
	"net/url"
	"strings"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
)

const (
	// refreshEvery is how often Alertmanager, which keeps alerts only in memory, is told of open incidents.
	refreshEvery = time.Minute
	// alertLife is how long an alert fires unrefreshed, so that a stopped daemon does not look like a recovery.
	alertLife = 24 * time.Hour
	testLife  = 5 * time.Minute

	alertsPath = "/api/v2/alerts"
)

// postableAlert is an alert in Alertmanager's API v2.
type postableAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

// Alertmanager is the [alertmanager] table.
type Alertmanager struct{ Endpoint }

// Destinations implements Table.
func (a Alertmanager) Destinations(o Origin) []Destination {
	if !a.inUse() {
		return nil
	}
	return []Destination{{Name: "alertmanager", RefreshEvery: refreshEvery, Deliver: func(ctx context.Context, item outbox.Item) ([]string, error) {
		return nil, o.alertmanager(ctx, a.Endpoint, item.Notice)
	}}}
}

func (o Origin) alertmanager(ctx context.Context, e Endpoint, n alert.Notice) error {
	if n.Incident == "" { // What a full outbox folded is over, or is refreshed anyway.
		return nil
	}
	address, err := e.address()
	if err != nil {
		return err
	}
	if u, err := url.Parse(address); err == nil { // Otherwise request says what is wrong.
		u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), alertsPath) + alertsPath
		address = u.String()
	}
	o.Past = nil // This is sent each minute.
	l := o.compose(ctx, n)
	serverTime, err := e.request(ctx, address, o.postable(n, l, n.Time))
	// Alertmanager takes an end that is still ahead of its own clock for a firing alert's, and keeps
	// the later of the two that it has been given. So from a host that is ahead, nothing has ended yet.
	ends := n.Kind == incident.Recovered || n.Kind == incident.Escalated || n.Kind == incident.Eased
	if err == nil && ends && !serverTime.IsZero() && n.Time.After(serverTime) {
		_, err = e.request(ctx, address, o.postable(n, l, serverTime))
	}
	return err
}

// postable gives the alerts for a notice. Those that it ends, end at ended.
func (o Origin) postable(n alert.Notice, l letter, ended time.Time) []postableAlert {
	until := func(severity evidence.Severity, end time.Time) postableAlert {
		start := n.Start
		if end.Before(start) { // Alertmanager would refuse it.
			start = end
		}
		return postableAlert{
			Labels:      map[string]string{"alertname": "HomeostatIncident", "instance": o.Host, "incident": n.Incident, "severity": string(severity)},
			Annotations: map[string]string{"summary": l.title, "description": l.text()},
			StartsAt:    start, EndsAt: end,
		}
	}
	firing := until(n.Severity, n.Time.Add(alertLife))
	switch n.Kind {
	case incident.Recovered:
		return []postableAlert{until(n.Severity, ended)}
	case alert.Test:
		return []postableAlert{until(n.Severity, n.Time.Add(testLife))}
	case incident.Escalated: // Labels are identity, so the warning is another alert, and ends here.
		return []postableAlert{firing, until(evidence.Warning, ended)}
	case incident.Eased:
		return []postableAlert{firing, until(evidence.Critical, ended)}
	}
	return []postableAlert{firing}
}
