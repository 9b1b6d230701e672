package alert

import (
	"fmt"
	"slices"
	"time"
)

// quota is one severity's mail in the last hour, and what its cap has kept back.
type quota struct {
	Sent []time.Time `json:"sent,omitempty"`
	Held Notice      `json:"held,omitzero"`
}

// send passes a notice on, marked as capped if its severity has had its share of this hour.
func (t *turn) send(n Notice) {
	severity := n.Severity
	if n.Kind == Eased { // Held among the warnings, it could arrive after the incident is critical again.
		severity = Critical
	}
	q := t.Caps[severity]
	if q == nil {
		q = &quota{}
		t.Caps[severity] = q
	}
	if n.Capped = len(q.Sent) >= t.policy.MaxPerHour; n.Capped {
		q.Held = Fold(q.Held, n)
	} else {
		q.Sent = append(q.Sent, n.Time)
	}
	t.Notices = append(t.Notices, n)
}

// releaseCaps sends what was held back, as one digest, once there is room for a mail.
func (t *turn) releaseCaps() {
	for _, severity := range []Severity{Critical, Warning} {
		q := t.Caps[severity]
		if q == nil {
			continue
		}
		q.Sent = slices.DeleteFunc(q.Sent, func(sent time.Time) bool { return t.round.Time.Sub(sent).Abs() >= time.Hour })
		if held := q.Held; held.Kind == Held && len(q.Sent) < t.policy.MaxPerHour {
			q.Held, held.Time = Notice{}, t.round.Time
			t.send(held)
		}
	}
}

// HeldBack counts the notices that wait for room under the hourly cap.
func (s *State) HeldBack() (count int) {
	for _, q := range s.Caps {
		count += len(q.Held.Entries) + q.Held.More
	}
	return count
}

// digest keeps each observable's worst lesser anomaly since the last daily mail.
type digest struct {
	// Day is the date of the latest time at which a digest was due.
	Day    string   `json:"day"`
	Lesser []lesser `json:"lesser,omitempty"`
}

type lesser struct {
	Concern
	Times int `json:"times"`
}

func (d *digest) add(c Concern) {
	i := slices.IndexFunc(d.Lesser, func(l lesser) bool { return l.Name == c.Name })
	if i < 0 {
		d.Lesser = append(d.Lesser, lesser{c, 1})
	} else if d.Lesser[i].Times++; c.Score > d.Lesser[i].Score {
		d.Lesser[i].Concern = c
	}
}

func (t *turn) dailyDigest() {
	now, d := t.round.Time, &t.Digest
	wall := time.Date(now.Year(), now.Month(), now.Day(), now.Hour(), now.Minute(), 0, 0, time.UTC)
	day := wall.Add(-t.policy.DigestAt).Format(time.DateOnly)
	if day == d.Day {
		return
	}
	all := d.Lesser
	if *d = (digest{Day: day}); len(all) == 0 || t.policy.DigestAt < 0 {
		return
	}
	slices.SortFunc(all, func(a, b lesser) int { return strangestFirst(a.Concern, b.Concern) })
	n := Notice{ID: "daily-" + now.Format("20060102-150405"), Kind: Daily, Time: now, Severity: Warning, More: max(0, len(all)-maxListed)}
	for _, l := range all[:len(all)-n.More] {
		text := l.Headline()
		if l.Times > 1 {
			text += fmt.Sprintf(" (the worst of %d)", l.Times)
		}
		n.Entries = append(n.Entries, Entry{l.Since, text})
	}
	t.Notices = append(t.Notices, n)
}
