package notify

import (
	"context"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/outbox"
)

// Webhook is the [webhook] table. It is sent the notice itself, as JSON.
type Webhook struct{ Endpoint }

// Destinations implements Table.
func (w Webhook) Destinations(o Origin) []Destination {
	if w.URL == "" {
		return nil
	}
	return []Destination{{Name: "webhook", Deliver: func(ctx context.Context, item outbox.Item) ([]string, error) {
		l := compose(item.Notice, o, o.culprits(ctx, item.Notice))
		_, err := w.post(ctx, struct {
			Version int    `json:"version"`
			Host    string `json:"host"`
			// Text is the key that chat services show.
			Text    string `json:"text"`
			Details string `json:"details"`
			alert.Notice
		}{1, o.Host, l.subject, l.text(), item.Notice})
		return nil, err
	}}}
}
