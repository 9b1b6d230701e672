package query

import (
	"context"
	"errors"
	"time"

	"homeostat/envd/lookback"
	"homeostat/internal/state/statedir"
)

// MomentAt returns the host as it was at a time that the user gave. A time that cannot be had is an InputError.
func MomentAt(ctx context.Context, dirs statedir.Dirs, t, now time.Time) (lookback.Moment, error) {
	if err := checkPast(t, now); err != nil {
		return lookback.Moment{}, err
	}
	m, err := lookback.Folder(dirs.Daemon).At(ctx, t)
	if errors.Is(err, lookback.ErrNoSample) && !m.Next.IsZero() {
		return m, BadInput("history begins at %s", m.Next.Local().Format(time.DateTime))
	}
	return m, err
}

func checkPast(t, now time.Time) error {
	if t.Sub(now) > time.Minute {
		return BadInput("%s is still to come; for last night, write \"yesterday %s\"", t.Local().Format(time.DateTime), t.Local().Format("15:04"))
	}
	return nil
}

// StatusAt is the status that the daemon published at a time, without its notices.
func StatusAt(ctx context.Context, dirs statedir.Dirs, t, now time.Time) (Status, error) {
	m, err := MomentAt(ctx, dirs, t, now)
	if err != nil {
		return Status{}, err
	}
	s := StatusOf(m.Feed(), m.Time)
	s.Fresh, s.AgeSeconds, s.Past = false, now.Sub(m.Time).Seconds(), &PastStatus{Asked: t, Missed: m.Misses(t), Judged: m.Judged}
	return s, nil
}

// PastStatus says how well a stored sample answers for the time that was asked.
type PastStatus struct {
	Asked time.Time `json:"asked"`
	// Missed is true if there was no sample then, so that the status is an older one.
	Missed bool `json:"missed"`
	// Judged is false if only values were kept.
	Judged bool `json:"judged"`
}

// Review says what stood out in a range. That ends now, and is a day long, unless it says otherwise.
func Review(ctx context.Context, dirs statedir.Dirs, r Range, now time.Time) (lookback.Span, error) {
	if r.To.IsZero() {
		r.To = now
	}
	if r.From.IsZero() {
		r.From = r.To.Add(-24 * time.Hour)
	}
	if err := checkPast(r.From, now); err != nil {
		return lookback.Span{}, err
	}
	if err := r.check(); err != nil {
		return lookback.Span{}, err
	}
	return lookback.Folder(dirs.Daemon).Between(ctx, r.From, r.To)
}
