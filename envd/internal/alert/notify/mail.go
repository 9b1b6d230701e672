package notify

import (
	"context"
	"slices"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/outbox"
	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/mail"
)

// Mail is the [mail] table.
type Mail struct{ mail.Settings }

// Destinations implements Table.
func (m Mail) Destinations(o Origin) []Destination {
	if !m.Configured() {
		return nil
	}
	return []Destination{{Name: "mail", Filter: alert.Filter{Digests: true}, Deliver: func(ctx context.Context, item outbox.Item) ([]string, error) {
		return m.send(ctx, o, item)
	}}}
}

// recipients of an incident whose severity has changed include those who were told of it before. A test goes to all.
func recipients(s mail.Settings, n alert.Notice) (to []string) {
	orDefault := func(list []string) []string {
		if list == nil {
			return s.To
		}
		return list
	}
	if n.Severity == evidence.Critical || n.Kind == incident.Eased || n.Kind == alert.Test {
		to = append(to, orDefault(s.CriticalTo)...)
	}
	if n.Severity == evidence.Warning || n.Escalated {
		to = append(to, orDefault(s.WarningTo)...)
	}
	slices.Sort(to)
	return slices.Compact(to)
}

func (m Mail) send(ctx context.Context, o Origin, item outbox.Item) ([]string, error) {
	n := item.Notice
	message := mail.Message{To: recipients(m.Settings, n), Reached: item.Reached, ID: n.ID, Thread: n.Thread(), Date: n.Time.In(o.Zone)}
	if len(message.To) == 0 {
		return nil, nil
	}
	l, image := o.compose(ctx, n), ""
	if i := slices.IndexFunc(n.Concerns, func(c evidence.Concern) bool { return c.Cause != evidence.DeadSensor }); i >= 0 {
		if png := o.Graph(ctx, n.Concerns[i], n.Time); png != nil {
			image = "history.png"
			message.Images = []mail.Image{{Name: image, PNG: png}}
		}
	}
	message.Subject, message.Text, message.HTML = l.subject, l.text(), l.html(image)
	return mail.Send(ctx, m.Settings, message)
}
