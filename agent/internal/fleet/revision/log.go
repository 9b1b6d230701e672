package revision

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/runlog/page"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

// Log returns the changes and refusals, oldest first.
func (s *Store) Log() ([]Entry, error) {
	l, err := s.read()
	return l.Log, err
}

// Period is an entry with its end.
type Period struct {
	Entry
	// Until is zero for the selection that still holds, and for a refusal.
	Until time.Time `json:"until,omitzero"`
}

// Question selects a part of the log. The zero value asks for all of it.
type Question struct {
	// Host narrows each selection to what that host was offered, and leaves out what did not change it.
	Host string
	// Since and Until select the periods that touch that span. They are equal to ask about one moment.
	Since, Until time.Time
}

// Periods answers a question about the log, oldest first.
func Periods(log []Entry, q Question) []Period {
	periods, open := []Period{}, -1
	for _, e := range log {
		if q.Host != "" {
			commit := e.For(q.Host)
			if e.Refused || open >= 0 && periods[open].Live == commit {
				continue
			}
			e.Selection, e.Subjects = e.Everywhere(commit), map[string]string{commit: e.Subjects[commit]}
		}
		if !e.Refused {
			if open >= 0 {
				periods[open].Until = e.Time
			}
			open = len(periods)
		}
		periods = append(periods, Period{Entry: e})
	}
	return slices.DeleteFunc(periods, func(p Period) bool {
		ended := p.Refused && p.Time.Before(q.Since) || !p.Until.IsZero() && !p.Until.After(q.Since)
		return ended || !q.Until.IsZero() && p.Time.Truncate(time.Second).After(q.Until) // People ask with the times that Text shows.
	})
}

// Describe gives a commit's short id and its subject, safe for a terminal.
func Describe(commit, subject string) string {
	return plaintext.Safe(strings.TrimSpace(Short(commit) + " " + subject))
}

// Text writes a period for people, in now's time zone.
func (p Period) Text(now time.Time) string {
	length := "until now"
	switch {
	case p.Refused:
		length = "refused"
	case !p.Until.IsZero():
		length = "for " + units.FormatDuration(max(0, p.Until.Sub(p.Time)).Round(time.Second))
	}
	text := fmt.Sprintf("%s  %-11s  %s\n", p.Time.In(now.Location()).Format(time.DateTime), length, Describe(p.Live, p.Subjects[p.Live]))
	for _, commit := range slices.Sorted(maps.Keys(p.Pinned)) {
		text += fmt.Sprintf("    but on %s: %s\n", plaintext.Safe(page.Some(p.Pinned[commit], 5)), Describe(commit, p.Subjects[commit]))
	}
	return text + "    " + plaintext.Safe(p.account()) + "\n"
}

func (e Entry) account() string {
	text := "by " + e.By
	if e.Back {
		text = "rollback " + text
	}
	switch {
	case e.Forced:
		text += ", forced outside the maintenance windows"
	case e.Refused:
		text += ", outside the maintenance windows"
	}
	if e.Unchecked {
		text += ", unchecked"
	}
	if e.Reason != "" {
		text += ": " + e.Reason
	}
	return text
}
