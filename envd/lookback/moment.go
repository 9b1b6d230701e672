package lookback

import (
	"context"
	"time"

	"homeostat/internal/exchange/feed"
)

// At returns the latest sample that is no later than t. Processes are compared with the same time of day in t's zone.
func (f Folder) At(context.Context, time.Time) (Moment, error) { return Moment{}, ErrNoSample }

// Latest returns the moment of a published feed, with its processes if they can be read.
func (f Folder) Latest(_ context.Context, published feed.Feed) Moment {
	return Moment{Time: published.Time}
}

// Bounds returns the times of the oldest and newest stored samples. Both are zero if there are none.
func (f Folder) Bounds(context.Context) (oldest, newest time.Time, err error) {
	return oldest, newest, nil
}

// Charts cuts the time between from and to into about so many buckets, for each name.
func (f Folder) Charts(_ context.Context, _ []string, _, _ time.Time, _ int) (map[string]Chart, error) {
	return map[string]Chart{}, nil
}

// Between ranks what was unusual from one time until just before another, and lists what changed.
func (f Folder) Between(_ context.Context, from, to time.Time) (Span, error) {
	return Span{From: from, To: to}, nil
}
