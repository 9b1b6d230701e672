package notify

import (
	"context"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/alert/outbox"
)

// Webhook is the [webhook] table. It is a Notify that takes every notice.
type Webhook struct{ Endpoint }

// Destinations implements Table.
func (w Webhook) Destinations(o Origin) []Destination {
	if !w.inUse() {
		return nil
	}
	return []Destination{{Name: "webhook", Kind: w.kind(), Deliver: func(ctx context.Context, item outbox.Item) ([]string, error) {
		return w.send(ctx, o, item)
	}}}
}

// document is a notice as JSON, for a webhook or a command.
type document struct {
	Version int    `json:"version"`
	Host    string `json:"host"`
	// Text is the key that Slack and its like show.
	Text    string `json:"text"`
	Details string `json:"details"`
	alert.Notice
}

func (o Origin) document(ctx context.Context, n alert.Notice) document {
	l := o.compose(ctx, n)
	return document{1, o.Host, l.subject, l.text(), n}
}
