package alert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
)

// Policy is what a user may change about how much is sent.
type Policy struct {
	// MaxPerHour caps the mails of each severity about one observable, so that no trouble crowds out another.
	MaxPerHour int
	// DigestAt is the daily digest's time on the wall clock, after midnight. If negative there is none.
	DigestAt time.Duration
}

// DefaultPolicy is the policy of a host with no [alerts] table.
func DefaultPolicy() Policy { return Policy{MaxPerHour: 6, DigestAt: 8 * time.Hour} }

// Limiter remembers what was sent lately, and what waits for a digest. Its zero value is ready, and it
// survives a trip through JSON.
type Limiter struct {
	Caps   map[string]*quota `json:"caps,omitempty"`
	Digest digest            `json:"digest"`
}

// Whole is false for a limiter that was decoded with a null cap, and cannot be used.
func (l *Limiter) Whole() bool { return !slices.Contains(slices.Collect(maps.Values(l.Caps)), nil) }

// quota is one severity's mail about one observable in the last hour, and what its cap has kept back.
type quota struct {
	Sent []time.Time `json:"sent,omitempty"`
	Held Notice      `json:"held,omitzero"`
}

// digest keeps each observable's worst lesser anomaly since the last daily mail.
type digest struct {
	// Day is the date of the latest time at which a digest was due.
	Day    string   `json:"day"`
	Lesser []lesser `json:"lesser,omitempty"`
}

type lesser struct {
	evidence.Concern
	Times int `json:"times"`
}

// Step returns the notices of one round. now is in the zone whose wall clock the digest follows.
func (l *Limiter) Step(p Policy, now time.Time, outcome incident.Outcome) (notices []Notice) {
	for _, key := range slices.Sorted(maps.Keys(l.Caps)) {
		q := l.Caps[key]
		q.Sent = slices.DeleteFunc(q.Sent, func(sent time.Time) bool { return now.Sub(sent).Abs() >= time.Hour })
		if held := q.Held; held.Kind == Held && len(q.Sent) < p.MaxPerHour {
			q.Held, held.Time = Notice{}, now
			notices = append(notices, q.count(p, held))
		} else if len(q.Sent) == 0 {
			delete(l.Caps, key)
		}
	}
	for _, u := range outcome.Updates {
		notices = append(notices, l.quotaOf(u).count(p, About(u)))
	}
	for _, c := range outcome.Lesser {
		l.Digest.add(c)
	}
	return append(notices, l.Digest.due(p, now)...)
}

// quotaOf goes by the observable that an incident is named for. News of another within it is counted for that.
func (l *Limiter) quotaOf(u incident.Update) *quota {
	name, _ := evidence.ObservableOf(u.ID)
	if u.Kind == incident.Grew || u.Kind == incident.Escalated {
		name = u.Concerns[0].Name
	}
	key := string(u.Severity) + " " + name
	if u.Kind == incident.Eased { // Held among the warnings, it could arrive after the incident is critical again.
		key = string(evidence.Critical) + " " + name
	}
	if l.Caps == nil {
		l.Caps = map[string]*quota{}
	}
	l.Caps[key] = cmp.Or(l.Caps[key], &quota{})
	return l.Caps[key]
}

// count marks a notice as capped if this hour has had its share.
func (q *quota) count(p Policy, n Notice) Notice {
	if n.Capped = len(q.Sent) >= p.MaxPerHour; n.Capped {
		q.Held = Fold(q.Held, n)
	} else {
		q.Sent = append(q.Sent, n.Time)
	}
	return n
}

// HeldBack counts the notices that wait for room under the hourly cap.
func (l *Limiter) HeldBack() (count int) {
	for _, q := range l.Caps {
		count += len(q.Held.Entries) + q.Held.More
	}
	return count
}

func (d *digest) add(c evidence.Concern) {
	i := slices.IndexFunc(d.Lesser, func(l lesser) bool { return l.Name == c.Name })
	if i < 0 {
		d.Lesser = append(d.Lesser, lesser{c, 1})
	} else if d.Lesser[i].Times++; c.Score > d.Lesser[i].Score {
		d.Lesser[i].Concern = c
	}
}

// due returns the daily digest, once a day, if it has anything to say.
func (d *digest) due(p Policy, now time.Time) []Notice {
	wall := time.Date(now.Year(), now.Month(), now.Day(), now.Hour(), now.Minute(), 0, 0, time.UTC)
	day := wall.Add(-p.DigestAt).Format(time.DateOnly)
	if day == d.Day {
		return nil
	}
	all := d.Lesser
	if *d = (digest{Day: day}); len(all) == 0 || p.DigestAt < 0 {
		return nil
	}
	slices.SortFunc(all, func(a, b lesser) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Name, b.Name)) })
	n := Notice{ID: "daily-" + now.Format("20060102-150405"), Kind: Daily, Time: now, Severity: evidence.Warning, More: max(0, len(all)-maxEntries)}
	for _, l := range all[:len(all)-n.More] {
		text := l.Headline()
		if l.Times > 1 {
			text += fmt.Sprintf(" (the worst of %d)", l.Times)
		}
		n.Entries = append(n.Entries, Entry{l.Since, text})
	}
	return []Notice{n}
}
