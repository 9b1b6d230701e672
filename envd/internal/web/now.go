package web

import (
	"net/http"
	"time"

	"homeostat/internal/exchange/evidence"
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
	Observables []Observable      `json:"observables"`
	Diagnostics []feed.Diagnostic `json:"notices"`
	// Zone is where the week is counted. The page tells all times in it.
	Zone *time.Location `json:"-"`
}

// Observable is a verdict and what it is about.
type Observable struct {
	feed.Observable
	Description string `json:"description"`
}

// offset is a zone's distance from UTC from one moment on. A browser knows no zone called "Local".
type offset struct {
	From    int64  `json:"from"`
	Seconds int    `json:"seconds"`
	Name    string `json:"name"`
}

func (s *Server) now(*http.Request) (any, error) {
	now := s.site.Source.Now()
	return struct {
		Now
		Offsets []offset `json:"offsets"`
		WarmUp  int      `json:"warm_up"`
	}{now, offsets(now.Time.AddDate(-1, 0, 0).In(now.Zone), now.Time.Add(maxSpan)), learn.WarmUp}, nil
}

func offsets(from, to time.Time) (list []offset) {
	for t := from; !t.IsZero() && t.Before(to); _, t = t.ZoneBounds() {
		name, seconds := t.Zone()
		list = append(list, offset{t.UnixMilli(), seconds, name})
	}
	return list
}

// incident is the stored one, with the few words that name its cause.
type incident struct {
	evidence.Episode
	Culprit string `json:"culprit"`
}

// incidents lists all that are kept, oldest first, without their evidence.
func (s *Server) incidents(r *http.Request) (any, error) {
	ids, err := s.site.Evidence.IDs()
	list := make([]incident, 0, len(ids))
	for _, id := range ids {
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		if i, err := s.site.Evidence.Read(id); err == nil { // The daemon logs those that are damaged.
			culprit := i.Culprit()
			i.Traffic, i.Processes, i.Services, i.Details, i.Repairs = nil, nil, nil, nil, nil
			list = append(list, incident{i, culprit})
		}
	}
	return list, err
}

func (s *Server) incident(r *http.Request) (any, error) {
	i, err := s.site.Evidence.Read(r.URL.Query().Get("id"))
	return incident{i, i.Culprit()}, err
}
