package notify

import (
	"cmp"
	"context"
	"errors"
	"time"

	"homeostat/internal/units"
)

// Heartbeat is the [heartbeat] table: a URL that is fetched while all is well, so that its silence is the alarm.
type Heartbeat struct {
	Endpoint
	Every string `toml:"every"`
}

// Period is the least time between two beats, or zero if there are none.
func (h Heartbeat) Period() time.Duration {
	if !h.inUse() {
		return 0
	}
	period, _ := units.ParseDuration(cmp.Or(h.Every, "1m"))
	return period
}

// Problems implements Table.
func (h Heartbeat) Problems() map[string]error {
	problems := h.Endpoint.Problems()
	if h.Every != "" && h.Period() <= 0 {
		problems["every"] = errors.New(`give a url, and a duration such as "5m"`)
	}
	return problems
}

// Destinations implements Table. A heartbeat takes no notice.
func (Heartbeat) Destinations(Origin) []Destination { return nil }

// Beat fetches the URL once.
func (h Heartbeat) Beat(ctx context.Context) error {
	address, err := h.address()
	if err == nil {
		_, err = h.request(ctx, address, nil)
	}
	return err
}
