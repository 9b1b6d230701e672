package reports

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/page"
)

// FailurePeriod is a time in which an object was wrong on a host, by that host's clock.
type FailurePeriod struct {
	Host string `json:"host"`
	runlog.FailurePeriod
}

// Wrongs answers which hosts had something wrong, and for how long.
type Wrongs struct {
	// Hosts counts those that were asked about, and Affected those that have a failure period.
	Hosts    int `json:"host_count"`
	Affected int `json:"affected"`
	// Periods are by host, and then in the order in which they were first recorded.
	Periods []FailurePeriod `json:"wrong"`
	// Unknown names the hosts of which the hub has no records, or none from as early as was asked.
	Unknown []string `json:"not_covered"`
}

// Wrong puts a question to each host's records. Those that cannot be read are told to warn.
func (s *Store) Wrong(hosts []Host, q runlog.Question, warn func(error)) Wrongs {
	w := Wrongs{Hosts: len(hosts), Periods: []FailurePeriod{}, Unknown: []string{}}
	for _, h := range hosts {
		answer, err := runlog.Ask(q, func(visit func(runlog.Record)) error { return s.Records(h.Fingerprint, visit) })
		if err != nil {
			warn(fmt.Errorf("%s: %w", h.Name, err))
		}
		if limit := cmp.Or(q.Since, q.Until); answer.Oldest.IsZero() || !limit.IsZero() && answer.Oldest.After(limit) {
			w.Unknown = append(w.Unknown, h.Name)
		}
		if len(answer.Wrong) > 0 {
			w.Affected++
		}
		for _, period := range answer.Wrong {
			w.Periods = append(w.Periods, FailurePeriod{h.Name, period})
		}
	}
	return w
}

// Text is a table of the failure periods.
func (w Wrongs) Text() string {
	var p writer
	rows := [][]string{{"HOST", "FOR", "FROM", "UNTIL", "WHAT"}}
	var still []string
	for _, s := range w.Periods {
		until := fmt.Sprintf("%s %s", page.Moment(s.Time), s.End)
		if s.End == "" {
			until, still = page.Moment(s.Time)+" still wrong", append(still, s.Host)
		}
		rows = append(rows, []string{s.Host, s.length(), page.Moment(s.Since), until, s.What()})
	}
	if len(w.Periods) > 0 {
		p.table(rows)
	}
	p.Linef("Wrong on %d of %s, and still wrong on %d.", w.Affected, page.Count(w.Hosts, "host"), len(slices.Compact(still)))
	if len(w.Unknown) > 0 {
		p.Linef("The records do not cover the whole time for %s.", someOf(w.Unknown))
	}
	return p.String()
}

// length gives the bounds that runs can tell: the object went wrong between two of them.
func (s FailurePeriod) length() string {
	least := length(time.Duration(s.Seconds * float64(time.Second)))
	switch {
	case s.End == "" || s.End == runlog.Unwatched || s.LastRight.IsZero() && s.Seconds > 0:
		return least + " or more"
	case s.LastRight.IsZero():
		return "unknown"
	case s.Seconds == 0:
		return "at most " + length(s.Time.Sub(s.LastRight))
	}
	return least + " to " + length(s.Time.Sub(s.LastRight))
}
