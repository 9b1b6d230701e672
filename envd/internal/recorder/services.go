package recorder

import (
	"cmp"
	"math"
	"slices"

	"homeostat/envd/internal/incident"
	"homeostat/envd/internal/pipeline"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/series"
	"homeostat/learn"
)

const maxServices = 3

// shares gives, for a resource of the host, the family in which each service has its share of it.
var shares = map[series.Resource]string{
	series.CPU: series.ServiceCPU, series.Memory: series.ServiceMemory, series.DiskIO: series.ServiceIO,
	series.Processes: series.ServiceTasks, series.RootProcesses: series.ServiceTasks, series.OtherProcesses: series.ServiceTasks,
	series.Tasks: series.ServiceTasks, series.Descriptors: series.ServiceFDs,
}

// noteServices gives an episode of the host the services that have departed most from their own normal, which
// the one that is always biggest has not. It looks at each new peak, and until it has found some.
func noteServices(e *incident.Episode, round *pipeline.Round) {
	// A service that is busy on one disk says nothing of another.
	if kind := e.Series.Subject.Kind; kind != "" && kind != series.Job || !e.Last.Equal(round.Time) || len(e.Services) > 0 && !e.Peak.Time.Equal(round.Time) {
		return
	}
	// Shares of one resource are compared by amount. With no such resource, only strangeness can be.
	family := shares[e.Series.Resource]
	departure := func(s *pipeline.Series) float64 {
		if family == "" {
			return s.Verdict.Score
		}
		return math.Abs(s.Value - s.Verdict.Expected)
	}
	var departed []*pipeline.Series
	for _, s := range round.Series {
		if s.Subject.Kind == series.Service && explains(s, e, family) {
			departed = append(departed, s)
		}
	}
	slices.SortStableFunc(departed, func(a, b *pipeline.Series) int { return cmp.Compare(departure(b), departure(a)) })
	var found []evidence.Service
	for _, s := range departed {
		if len(found) < maxServices && !slices.ContainsFunc(found, func(f evidence.Service) bool { return f.Name == s.Subject.Name }) {
			found = append(found, evidence.Service{Name: s.Subject.Name, Observable: s.Name, Unit: s.Unit, Value: s.Value, Expected: s.Verdict.Expected})
		}
	}
	if len(found) > 0 {
		e.Services, e.Revision = found, e.Revision+1
	}
}

func explains(s *pipeline.Series, e *incident.Episode, family string) bool {
	direction := s.Verdict.Direction.String()
	switch {
	case family == "":
		return s.Verdict.Level == learn.Anomalous && !s.Ignored.Has(direction)
	case s.Family != family || s.Verdict.Level < learn.Dev2:
		return false
	}
	return direction == e.Direction || e.Series.Resource == series.Memory // Some series count what is used, and some what is free.
}
