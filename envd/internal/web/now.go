package web

import (
	"errors"
	"io/fs"
	"net/http"
	"time"

	"homeostat/envd/lookback"
	"homeostat/internal/exchange/feed"
	"homeostat/learn"
)

// Now is the latest sample, and what the page must know to show it.
type Now struct {
	Host      string    `json:"host"`
	Simulated bool      `json:"simulated"`
	Time      time.Time `json:"time"`
	// Oldest is the start of history.
	Oldest          time.Time `json:"oldest,omitzero"`
	Fresh           bool      `json:"fresh"`
	IntervalSeconds float64   `json:"interval_seconds"`
	Verdict         feed.Host `json:"verdict"`
	// Observables are in the order of status.
	Observables []lookback.Observable `json:"observables"`
	Diagnostics []feed.Diagnostic     `json:"notices"`
	// Zone is where the week is counted. The page tells all times in it.
	Zone *time.Location `json:"-"`
}

// offset is a zone's distance from UTC from one moment on. A browser knows no zone called "Local".
type offset struct {
	From    int64  `json:"from"`
	Seconds int    `json:"seconds"`
	Name    string `json:"name"`
}

func (s *Server) now(*http.Request) (any, error) {
	now := s.site.Source.Now()
	from := now.Time.AddDate(-1, 0, 0)
	if !now.Oldest.IsZero() && now.Oldest.Before(from) {
		from = now.Oldest.Add(-maxSpan)
	}
	return struct {
		Now
		Offsets []offset `json:"offsets"`
		WarmUp  int      `json:"warm_up"`
	}{now, offsets(from.In(now.Zone), now.Time.Add(maxSpan)), learn.WarmUp}, nil
}

func offsets(from, to time.Time) (list []offset) {
	for t := from; !t.IsZero() && t.Before(to); _, t = t.ZoneBounds() {
		name, seconds := t.Zone()
		list = append(list, offset{t.UnixMilli(), seconds, name})
	}
	return list
}

// moment is the host at the latest sample that is no later than a time, or at its first.
func (s *Server) moment(r *http.Request) (any, error) {
	at, err := parseTime(r, "at")
	if err != nil {
		return nil, err
	}
	zone := s.site.Source.Now().Zone
	m, err := s.site.Past.At(r.Context(), at.In(zone))
	if errors.Is(err, lookback.ErrNoSample) && !m.Next.IsZero() {
		return s.site.Past.At(r.Context(), m.Next.In(zone))
	}
	if errors.Is(err, lookback.ErrNoSample) {
		return nil, fs.ErrNotExist
	}
	return m, err
}

// span ranks what was unusual between two times, and lists what changed.
func (s *Server) span(r *http.Request) (any, error) {
	from, to, err := parseSpan(r)
	if err != nil {
		return nil, err
	}
	return s.site.Past.Between(r.Context(), from, to)
}
