// Package alert turns an incident's updates into notices for people, within an hourly cap, and adds a daily
// digest. It is pure. Below it, notify words and delivers notices, outbox queues them, and silence puts them off.
package alert

import (
	"fmt"
	"strings"
	"time"

	"homeostat/envd/internal/incident"
	"homeostat/internal/exchange/evidence"
)

// maxEntries bounds the lines of a digest. The rest are counted.
const maxEntries = 40

// The kinds of notice that are no update of an incident.
const (
	// Daily lists lesser anomalies, and Held the notices that a cap or a full outbox kept back.
	Daily incident.Kind = "daily"
	Held  incident.Kind = "held"
	Test  incident.Kind = "test"
)

// Notice is one thing to tell people.
type Notice struct {
	// ID is unique on the host.
	ID       string            `json:"id"`
	Kind     incident.Kind     `json:"kind"`
	Time     time.Time         `json:"time"`
	Severity evidence.Severity `json:"severity"`
	// Capped is true for a notice that is not mailed, but listed in a later one of kind Held.
	Capped bool `json:"capped,omitempty"`
	// Closes is true if it is the last of its incident that the destination takes, so that a pager's is resolved.
	Closes bool `json:"closes,omitempty"`
	// Incident is empty in a digest. Title and Escalated are as in incident.Update.
	// A digest of both severities counts as escalated.
	Incident  string    `json:"incident,omitempty"`
	Start     time.Time `json:"start,omitzero"`
	Title     string    `json:"title,omitempty"`
	Escalated bool      `json:"escalated,omitempty"`
	// Summary says how the trouble began, if the host was anomalous.
	Summary string `json:"summary,omitempty"`
	// Concerns have the likeliest cause first, and what is over last.
	Concerns []evidence.Concern `json:"concerns,omitempty"`
	Entries  []Entry            `json:"entries,omitempty"`
	// More counts the concerns or entries that are left out.
	More int `json:"more,omitempty"`
}

// Entry is a line of a digest.
type Entry struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// About returns the notice of an update.
func About(u incident.Update) Notice {
	return Notice{
		ID: fmt.Sprintf("%s-%d", u.ID, u.Number), Kind: u.Kind, Time: u.Last, Severity: u.Severity,
		Incident: u.ID, Start: u.Start, Title: u.Title, Escalated: u.Escalated, Summary: u.Summary, Concerns: u.Concerns, More: u.More,
	}
}

// Thread is the ID of the first notice of the incident, or nothing for a digest.
func (n Notice) Thread() string {
	if n.Incident == "" {
		return ""
	}
	return n.Incident + "-1"
}

// Headline says what and how much, in one line.
func (n Notice) Headline() string {
	switch {
	case n.Kind == Daily:
		return fmt.Sprintf("daily digest of lesser anomalies (%d)", len(n.Entries)+n.More)
	case len(n.Concerns) == 0:
		return fmt.Sprintf("digest of alerts that were held back (%d)", len(n.Entries)+n.More)
	}
	return evidence.Headline(n.Concerns, n.More)
}

// Fold adds a notice to one of kind Held, which may be the zero Notice. The newest entries are kept.
func Fold(held, n Notice) Notice {
	if held.Kind != Held {
		held = Notice{Kind: Held, Severity: n.Severity}
	}
	held.ID, held.Time = "held-"+strings.TrimPrefix(n.ID, "held-"), n.Time
	if n.Escalated || n.Kind == incident.Eased || n.Severity != held.Severity {
		held.Severity, held.Escalated = evidence.Critical, true
	}
	if n.Kind == Held {
		held.Entries, held.More = append(held.Entries, n.Entries...), held.More+n.More
	} else {
		held.Entries = append(held.Entries, Entry{n.Time, fmt.Sprintf("%s, %s: %s", n.Severity, n.Kind, n.Headline())})
	}
	excess := max(0, len(held.Entries)-maxEntries)
	held.Entries, held.More = held.Entries[excess:], held.More+excess
	return held
}
