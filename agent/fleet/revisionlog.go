package fleet

import (
	"strings"
	"time"

	"homeostat/agent/internal/fleet/identity"
	"homeostat/agent/internal/fleet/revision"
	"homeostat/internal/state/statedir"
)

// RevisionLogOptions say which part of a hub's log to look at.
type RevisionLogOptions struct {
	Dirs statedir.Dirs
	// Host, unless empty, is the name or fingerprint of the one host to tell of.
	Host string
	// Since and Until are zero for no limit.
	Since, Until time.Time
	Warn         func(message string)
}

// RevisionLogReport is which revision was live when.
type RevisionLogReport struct {
	// Oldest is the time of the first entry that is kept.
	Oldest  time.Time         `json:"oldest,omitzero"`
	Periods []revision.Period `json:"periods"`
}

// Text is the report in lines that are safe for a terminal, oldest first.
func (r RevisionLogReport) Text(now time.Time) string {
	switch {
	case r.Oldest.IsZero():
		return revision.ErrNoneLive.Error() + "\n"
	case len(r.Periods) == 0:
		return "no revision is known for that time; the log begins at " + r.Oldest.In(now.Location()).Format(time.DateTime) + "\n"
	}
	var text strings.Builder
	for _, period := range r.Periods {
		text.WriteString(period.Text(now))
	}
	return text.String()
}

// RevisionLog reads a hub's log, and writes nothing.
func RevisionLog(o RevisionLogOptions) (RevisionLogReport, error) {
	store := hubRevisions(o.Dirs)
	log, err := store.Log()
	if err == nil && len(log) == 0 {
		_, err = store.Settings()
	}
	if err != nil {
		return RevisionLogReport{}, err
	}
	if o.Host != "" {
		if host, err := identity.Open(o.Dirs).Find(o.Host); err == nil {
			o.Host = host.Name
		} else { // It may have been a host once.
			o.Warn(err.Error())
		}
	}
	report := RevisionLogReport{Periods: revision.Periods(log, revision.Question{Host: o.Host, Since: o.Since, Until: o.Until})}
	if len(log) > 0 {
		report.Oldest = log[0].Time
	}
	return report, nil
}
