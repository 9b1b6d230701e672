package feed

import (
	"slices"
	"time"

	"homeostat/internal/series"
)

// Account is a feed in short, as a host tells it to others: what the daemon has been watching,
// since when, and its latest anomalies. It holds no value. Its times are by the host's clock.
// The zero Account is that of a host without a daemon.
type Account struct {
	// Sampled is the time of the daemon's latest sample.
	Sampled time.Time `json:"sampled,omitzero"`
	Fresh   bool      `json:"fresh,omitempty"`
	// Anomalous are the anomalous and limit classes in force, such as cpu_high_anomalous and diskfree_low_limit.
	// Anomalies that do not set any_anomalous are left out.
	Anomalous []string `json:"anomalous,omitempty"`
	Groups    []Group  `json:"groups,omitempty"`
}

// maxAccounted is the number of observables beyond which an account, to stay small, tells only whether each service is up.
const maxAccounted = 1024

// Group is the observables of which the same can be said. On most hosts nearly all are in one.
type Group struct {
	Names []string `json:"names"`
	// Blind is Learning or Unknown if they are not being judged, and otherwise empty.
	Blind string `json:"blind,omitempty"`
	Watch Watch  `json:"watch,omitzero"`
}

// Account sums up the feed as it stands at now.
func (f Feed) Account(now time.Time) Account {
	account := Account{Sampled: f.Time, Fresh: f.Fresh(now)}
	age := f.Age(now)
	if f.HostAnomalous(now) {
		account.Anomalous = []string{HostAnomalous}
	}
	watched := f.Observables
	if f.Host.Level != "" && !slices.ContainsFunc(watched, func(o Observable) bool { return o.Name == WholeHost }) {
		watched = append(slices.Clip(watched), Observable{Name: WholeHost, Level: f.Host.Level, Watch: f.Host.Watch})
	}
	for _, o := range watched {
		for _, class := range o.Classes {
			name, _ := ParseClass(class.Name)
			if name.Any(&o) != "" && f.inForce(class, account.Fresh, age) {
				account.Anomalous = append(account.Anomalous, name.String())
			}
		}
		if o.Kind == series.Service && len(f.Observables) > maxAccounted && o.Name != series.ServiceUp+"_"+o.Label {
			continue
		}
		blind := ""
		if o.Level == Learning {
			blind = Learning
		} else if f.Time.Sub(o.Watch.Until) > freshFor(f.IntervalSeconds) {
			blind = Unknown
		}
		i := slices.IndexFunc(account.Groups, func(g Group) bool { return g.Blind == blind && g.Watch.equal(o.Watch) })
		if i < 0 {
			i, account.Groups = len(account.Groups), append(account.Groups, Group{Blind: blind, Watch: o.Watch})
		}
		account.Groups[i].Names = append(account.Groups[i].Names, o.Name)
	}
	slices.Sort(account.Anomalous)
	account.Anomalous = slices.Compact(account.Anomalous)
	return account
}

func (w Watch) equal(other Watch) bool {
	return w.Since.Equal(other.Since) && w.Until.Equal(other.Until) && w.Anomaly.equal(other.Anomaly) && w.Breach.equal(other.Breach)
}

func (a Anomaly) equal(b Anomaly) bool {
	return a.Direction == b.Direction && a.First.Equal(b.First) && a.Last.Equal(b.Last) && a.Over == b.Over
}
