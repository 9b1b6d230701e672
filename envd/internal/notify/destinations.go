package notify

import (
	"context"
	"slices"
	"strings"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/outbox"
	"homeostat/internal/evidence"
	"homeostat/internal/mail"
)

// The destinations, named as their tables in the settings are.
const (
	Mail         = "mail"
	Webhook      = "webhook"
	Alertmanager = "alertmanager"
)

const (
	// maxEvidence is how many observables of an incident have their culprits shown.
	maxEvidence = 3
	// lookPatience is how long a notice waits for a look at processes that is under way.
	lookPatience = 5 * time.Second
)

// Names lists the destinations.
func Names() []string { return []string{Mail, Webhook, Alertmanager} }

// Settings say where notices go. The zero value sends nothing.
type Settings struct {
	Mail                  mail.Settings
	Webhook, Alertmanager Endpoint
}

// Configured reports whether notices go anywhere.
func (s Settings) Configured() bool {
	return slices.ContainsFunc(Names(), s.Has)
}

// Has reports whether one destination is configured.
func (s Settings) Has(destination string) bool { return s.Deliverer(destination, Origin{}) != nil }

// Origin is the host that notices come from.
type Origin struct {
	Host string
	Zone *time.Location
	// Command is how to call envd there, as a shell would read it.
	Command string
	// Evidence may be empty.
	Evidence evidence.Folder
	// Graph draws a concern's recent history as a PNG. It returns nil if it cannot.
	Graph func(ctx context.Context, c alert.Concern, until time.Time) []byte
}

// Wants reports whether a destination takes a notice. Caps and digests are for people, so only mail has them.
func Wants(destination string, n alert.Notice) bool {
	if destination == Mail {
		return !n.Capped
	}
	return n.Incident != ""
}

// Deliverer returns the way to a destination, or nil if it is not configured.
func (s Settings) Deliverer(destination string, o Origin) outbox.Deliver {
	switch {
	case destination == Mail && s.Mail.Configured():
		return func(ctx context.Context, item outbox.Item) ([]string, error) { return o.mail(ctx, s.Mail, item) }
	case destination == Webhook && s.Webhook.URL != "":
		return func(ctx context.Context, item outbox.Item) ([]string, error) {
			return nil, o.webhook(ctx, s.Webhook, item.Notice)
		}
	case destination == Alertmanager && s.Alertmanager.URL != "":
		return func(ctx context.Context, item outbox.Item) ([]string, error) {
			return nil, o.alertmanager(ctx, s.Alertmanager, item.Notice)
		}
	}
	return nil
}

// recipients of an incident whose severity has changed include those who were told of it before. A test goes to all.
func recipients(s mail.Settings, n alert.Notice) (to []string) {
	orDefault := func(list []string) []string {
		if list == nil {
			return s.To
		}
		return list
	}
	if n.Severity == alert.Critical || n.Kind == alert.Eased || n.Kind == alert.Test {
		to = append(to, orDefault(s.CriticalTo)...)
	}
	if n.Severity == alert.Warning || n.Escalated {
		to = append(to, orDefault(s.WarningTo)...)
	}
	slices.Sort(to)
	return slices.Compact(to)
}

func (o Origin) mail(ctx context.Context, s mail.Settings, item outbox.Item) ([]string, error) {
	n := item.Notice
	m := mail.Message{To: recipients(s, n), Reached: item.Reached, ID: n.ID, Thread: n.Thread(), Date: n.Time.In(o.Zone)}
	if len(m.To) == 0 {
		return nil, nil
	}
	l, image := compose(n, o, o.culprits(ctx, n)), ""
	if i := slices.IndexFunc(n.Concerns, func(c alert.Concern) bool { return c.Cause != alert.DeadSensor }); i >= 0 {
		if png := o.Graph(ctx, n.Concerns[i], n.Time); png != nil {
			image = "history.png"
			m.Images = []mail.Image{{Name: image, PNG: png}}
		}
	}
	m.Subject, m.Text, m.HTML = l.subject, l.text(), l.html(image)
	return mail.Send(ctx, s, m)
}

// culprits gives the evidence for the gravest concerns that have any.
func (o Origin) culprits(ctx context.Context, n alert.Notice) (blocks []string) {
	if o.Evidence == "" || n.Kind == alert.Recovered {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	for i, c := range n.Concerns {
		if slices.ContainsFunc(n.Concerns[:i], func(earlier alert.Concern) bool { return earlier.Name == c.Name }) {
			continue
		}
		found := o.evidenceFor(c, n.Time)
		for found != nil && found.Looking && ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)
			found = o.evidenceFor(c, n.Time)
		}
		if found != nil && (found.Traffic != nil || found.Processes != nil || len(found.Repairs) > 0) {
			// The first paragraph has the peak and the reason, which the notice gives already.
			_, tables, _ := strings.Cut(found.Text(), "\n\n")
			if blocks = append(blocks, "Behind "+c.Name+":\n\n"+strings.TrimSpace(tables)); len(blocks) == maxEvidence {
				break
			}
		}
	}
	return blocks
}

// evidenceFor gives the record that best explains a concern at a time. A notice goes out without one that cannot be read.
func (o Origin) evidenceFor(c alert.Concern, at time.Time) *evidence.Incident {
	all, _, _ := o.Evidence.List(c.Name)
	return evidence.Telling(slices.DeleteFunc(all, func(i evidence.Incident) bool {
		return i.Start.After(at) || !i.End.IsZero() && i.End.Before(c.Since)
	}), at)
}
