// Package scrape turns a Prometheus endpoint's metrics into series.
package scrape

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	dto "github.com/prometheus/client_model/go"

	"homeostat/internal/series"
	"homeostat/sensors/internal/measure"
	"homeostat/sensors/internal/sensing"
)

// MaxSeries is the most that one endpoint may give.
const MaxSeries = 200

// Sensor scrapes one endpoint.
type Sensor struct {
	job      series.Subject
	endpoint measure.Endpoint
	metrics  series.Globs
	// streams are those of the latest answer that could be used, by selector.
	streams map[string]*stream
	// last is what goes unknown when there is no such answer.
	last []series.Observable
}

// New returns the sensor of a job. With no metrics it takes all but the unwanted.
func New(name string, endpoint measure.Endpoint, metrics series.Globs) *Sensor {
	return &Sensor{job: series.Subject{Kind: series.Job, Name: name}, endpoint: endpoint, metrics: metrics}
}

func (s *Sensor) up() series.Observable {
	up := measure.Up(s.job.Name)
	up.Family, up.Subject = "up", s.job
	return up
}

// Observables implements sensing.Sensor.
func (s *Sensor) Observables() []series.Observable {
	return []series.Observable{s.up(), {Name: s.job.Name + "_*"}}
}

// Read implements sensing.Sensor. A server that does not answer is down. One whose answer cannot be used is up, with a problem.
func (s *Sensor) Read(ctx context.Context, round sensing.Round) (sensing.Report, error) {
	var report sensing.Report
	var readings []series.Reading
	families, err := s.fetch(ctx)
	if err == nil {
		readings, err = s.convert(families, round)
	}
	if err == nil {
		s.last = s.last[:0]
		for _, r := range readings {
			s.last = append(s.last, r.Observable)
		}
		report.Readings = readings
		if report.Add(s.up().Is(1)); len(readings) == 0 {
			report.Notef("the endpoint has no metric that is chosen")
		}
		return report, nil
	}
	for _, o := range s.last {
		report.Add(o.Unknown())
	}
	if unusable, ok := errors.AsType[sensing.ReadError](err); ok {
		report.Problems, report.Detail = []string{unusable.Summary}, unusable.Cause.Error()
		report.Add(s.up().Is(1))
	} else {
		report.Add(s.up().Is(0).With(measure.Explain(err)))
	}
	return report, nil
}

func (s *Sensor) fetch(ctx context.Context) (map[string]*dto.MetricFamily, error) {
	response, err := s.endpoint.Get(ctx, "text/plain;version=0.0.4,*/*;q=0.1")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, sensing.Failf("the endpoint redirects to another address", "that is not followed; give it as the url")
	}
	return parse(response.Body, s.metrics)
}

// convert gives the readings of all metrics, or of none if they are too many.
func (s *Sensor) convert(families map[string]*dto.MetricFamily, round sensing.Round) ([]series.Reading, error) {
	c := converter{job: s.job, now: round.Now(), before: s.streams, streams: map[string]*stream{}, names: map[string]bool{s.up().Name: true}}
	for _, old := range s.streams {
		for _, o := range old.observables {
			c.names[o.Name] = true
		}
	}
	sizes := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(families)) {
		earlier := len(c.readings)
		c.addFamily(families[name])
		wanted := slices.DeleteFunc(c.readings[earlier:], func(r series.Reading) bool { return round.Off.Has(r.Name) })
		c.readings, sizes[name] = c.readings[:earlier+len(wanted)], len(wanted)
	}
	if len(c.readings) > MaxSeries {
		return nil, tooMany(fmt.Sprintf("the metrics make more than %d series", MaxSeries), sizes)
	}
	s.streams = c.streams
	return c.readings, nil
}
