package alert

import (
	"fmt"
	"strings"
	"time"
)

// maxListed bounds the concerns or entries in a notice. The rest are counted.
const maxListed = 40

// Severity is Critical for an incident with a fixed limit in it, and otherwise Warning.
type Severity string

// The severities.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
)

// Kind is the reason for a notice.
type Kind string

// The kinds of notice.
const (
	Opened Kind = "opened"
	// Escalated is a warning in which a limit has been passed.
	Escalated Kind = "escalated"
	// Grew is news that came after the first notice, and would have earned a mail by itself.
	Grew Kind = "grew"
	// Eased is a critical incident whose limits have ended, and which goes on as a warning.
	Eased     Kind = "eased"
	Reminder  Kind = "reminder"
	Recovered Kind = "recovered"
	// Daily lists lesser anomalies, and Held the notices that a cap or a full outbox kept back.
	Daily Kind = "daily"
	Held  Kind = "held"
	Test  Kind = "test"
)

// Notice is one thing to tell people.
type Notice struct {
	// ID is unique on the host.
	ID       string    `json:"id"`
	Kind     Kind      `json:"kind"`
	Time     time.Time `json:"time"`
	Severity Severity  `json:"severity"`
	// Capped is true for a notice that is not mailed, but listed in a later one of kind Held.
	Capped bool `json:"capped,omitempty"`

	// Incident is empty in a digest. Title is the headline of its latest notice that had news,
	// and Escalated whether it was a warning before it was critical. A digest of both severities counts as escalated.
	Incident  string    `json:"incident,omitempty"`
	Start     time.Time `json:"start,omitzero"`
	Title     string    `json:"title,omitempty"`
	Escalated bool      `json:"escalated,omitempty"`
	// Concerns have the gravest first.
	Concerns []Concern `json:"concerns,omitempty"`
	Entries  []Entry   `json:"entries,omitempty"`
	// More counts the concerns or entries that are left out.
	More int `json:"more,omitempty"`
}

// Entry is a line of a digest.
type Entry struct {
	Time time.Time `json:"time"`
	Text string    `json:"text"`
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
	names := map[string]bool{} // An observable may be both past a limit and anomalous.
	for _, c := range n.Concerns {
		names[c.Name] = true
	}
	switch others := len(names) + n.More - 1; {
	case n.Kind == Daily:
		return fmt.Sprintf("daily digest of lesser anomalies (%d)", len(n.Entries)+n.More)
	case len(n.Concerns) == 0:
		return fmt.Sprintf("digest of alerts that were held back (%d)", len(n.Entries)+n.More)
	case others > 0:
		return fmt.Sprintf("%s, and %d more", n.Concerns[0].Headline(), others)
	}
	return n.Concerns[0].Headline()
}

// Fold adds a notice to one of kind Held, which may be the zero Notice. The newest entries are kept.
func Fold(held, n Notice) Notice {
	if held.Kind != Held {
		held = Notice{Kind: Held, Severity: n.Severity}
	}
	held.ID, held.Time = "held-"+strings.TrimPrefix(n.ID, "held-"), n.Time
	if n.Escalated || n.Kind == Eased || n.Severity != held.Severity {
		held.Severity, held.Escalated = Critical, true
	}
	if n.Kind == Held {
		held.Entries, held.More = append(held.Entries, n.Entries...), held.More+n.More
	} else {
		held.Entries = append(held.Entries, Entry{n.Time, fmt.Sprintf("%s, %s: %s", n.Severity, n.Kind, n.Headline())})
	}
	excess := max(0, len(held.Entries)-maxListed)
	held.Entries, held.More = held.Entries[excess:], held.More+excess
	return held
}
