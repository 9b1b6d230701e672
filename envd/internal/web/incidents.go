package web

import (
	"errors"
	"io/fs"
	"net/http"
	"time"

	"homeostat/internal/exchange/evidence"
)

// episode is the stored one, with the few words that name its culprit.
type episode struct {
	evidence.Episode
	Culprit string `json:"culprit"`
}

// incident is the stored one, in the words of `envd show`.
type incident struct {
	evidence.Incident
	Headline string    `json:"headline"`
	Concerns []concern `json:"concerns"`
	Actions  []action  `json:"actions"`
}

type action struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

type concern struct {
	evidence.Concern
	Headline string `json:"headline"`
}

func worded(i evidence.Incident, zone *time.Location) incident {
	w := incident{Incident: i, Headline: i.Story(), Concerns: []concern{}}
	for _, c := range evidence.Distinct(i.Concerns) {
		w.Concerns = append(w.Concerns, concern{c, c.Headline()})
	}
	for _, a := range i.Actions {
		w.Actions = append(w.Actions, action{a.Time, a.Text(zone)})
	}
	return w
}

// records are oldest first.
type records struct {
	Incidents []incident `json:"incidents"`
	Episodes  []episode  `json:"episodes"`
}

// incidents lists all that are kept, without their evidence. The daemon logs those that are damaged.
func (s *Server) incidents(r *http.Request) (any, error) {
	all := records{[]incident{}, []episode{}}
	incidents, err := s.site.Past.Incidents()
	if err != nil {
		return nil, err
	}
	zone := s.site.Source.Now().Zone
	for _, i := range incidents {
		all.Incidents = append(all.Incidents, worded(i, zone))
	}
	folder := evidence.Episodes(string(s.site.Past))
	ids, err := folder.IDs()
	for _, id := range ids {
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		if e, err := folder.Read(id); err == nil {
			culprit := e.Culprit()
			e.Traffic, e.Processes, e.Services, e.Details, e.Repairs = nil, nil, nil, nil, nil
			all.Episodes = append(all.Episodes, episode{e, culprit})
		}
	}
	return all, err
}

// incident answers with one incident and the episodes of its concerns, or else with the episode that has the ID.
func (s *Server) incident(r *http.Request) (any, error) {
	id, folder := r.URL.Query().Get("id"), evidence.Episodes(string(s.site.Past))
	i, err := evidence.Incidents(string(s.site.Past)).Read(id)
	if errors.Is(err, fs.ErrNotExist) {
		e, err := folder.Read(id)
		return records{[]incident{}, []episode{{e, e.Culprit()}}}, err
	}
	found := records{[]incident{worded(i, s.site.Source.Now().Zone)}, []episode{}}
	for _, c := range found.Incidents[0].Concerns {
		if e, err := folder.Read(c.Episode); err == nil { // Episodes may be pruned before their incident.
			found.Episodes = append(found.Episodes, episode{e, e.Culprit()})
		}
	}
	return found, err
}
