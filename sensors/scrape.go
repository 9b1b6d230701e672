package sensors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/sensors/internal/measure"
	"homeostat/sensors/internal/scrape"
	"homeostat/sensors/internal/sensing"
)

// maxJobName leaves room in a series' name for the metric's.
const maxJobName = 40

// Scrape is a Prometheus endpoint whose metrics are learned.
type Scrape struct {
	// Name begins the names of its observables.
	Name string `toml:"name"`
	URL  string `toml:"url"`
	// Metrics holds names or globs of those to take; empty means all but a runtime's own.
	Metrics []string `toml:"metrics"`
	// Timeout is a duration such as "5s".
	Timeout string `toml:"timeout"`
}

// plan checks the scrape and builds its sensor.
func (s Scrape) plan() (plan, []error) {
	endpoint, err := measure.NewEndpoint(s.URL)
	if err != nil {
		err = fmt.Errorf("url %w", err)
	}
	timeout, timeoutErr := parseTimeout(s.Timeout)
	problems := []error{feed.ValidName(s.Name), err, timeoutErr}
	if len(s.Name) > maxJobName {
		problems = append(problems, fmt.Errorf("the name is longer than %d characters; shorten it", maxJobName))
	}
	for _, glob := range s.Metrics {
		if series.CheckGlob(glob) != nil {
			problems = append(problems, fmt.Errorf(`metrics: %.70q is not a name or a glob such as "http_*"`, glob))
		}
	}
	return plan{
		name: "scrape " + s.Name, definition: fmt.Sprintf("%#v", s), timeout: timeout, measure: measure.Up(s.Name).Name,
		external: true, sensor: scrape.New(s.Name, endpoint, slices.Clone(s.Metrics)),
	}, slices.DeleteFunc(problems, func(err error) bool { return err == nil })
}

// Try says why the endpoint cannot be learned now, or returns nil.
func (s Scrape) Try(ctx context.Context, off series.Globs) error {
	p, _ := s.plan() // The settings have been checked.
	return p.try(ctx, off)
}

// try reads a probe or a scrape once, unless it is switched off, and returns what is wrong.
func (p plan) try(ctx context.Context, off series.Globs) error {
	if !p.wanted(off) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(p.timeout, defaultTimeout))
	defer cancel()
	report, err := p.sensor.Read(ctx, sensing.Round{Off: off, Now: time.Now})
	remarks := slices.Concat(report.Problems, report.Notes)
	if report.Detail != "" {
		remarks = append(remarks, report.Detail)
	}
	for _, reading := range report.Readings {
		remarks = append(remarks, reading.Details...)
	}
	if len(remarks) > 0 {
		return errors.New(sentence(remarks))
	}
	return err
}
