package revision

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/runlog/page"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

const (
	maxFileBytes = 16 << 20
	// maxLogBytes is some 25,000 switches, or 200 steps of a rollout that pin 2,000 hosts each.
	maxLogBytes = 8 << 20
	// maxTrail is how many times in a row one can roll back.
	maxTrail = 10
	// maxRefusals keeps a script that tries again and again from crowding out the changes.
	maxRefusals = 1000
)

// Why is the account of a change that goes into the log.
type Why struct {
	// By is a user, or something like "rollout NAME".
	By     string `json:"by"`
	Reason string `json:"reason,omitempty"`
	// Back marks a return to an earlier revision, so that Rollback will not return to the one it leaves.
	Back bool `json:"back,omitempty"`
	// Force permits the change outside the maintenance windows.
	Force bool `json:"-"`
	// Unchecked says that the policy was not checked.
	Unchecked bool `json:"unchecked,omitempty"`
}

// Entry is a change, or the refusal of one.
type Entry struct {
	Time time.Time `json:"time"`
	// Selection is whole: it held from Time until the next entry that is not Refused.
	Selection
	// Subjects has the first line of each commit's message.
	Subjects map[string]string `json:"subjects,omitempty"`
	Why
	// Forced and Refused are for changes asked for outside the maintenance windows.
	Forced  bool `json:"forced,omitempty"`
	Refused bool `json:"refused,omitempty"`
}

// changeLog is stored as one file, so that no crash can part a change from its entry in the log.
type changeLog struct {
	Current Selection `json:"current"`
	// Trail has the commits that were live before, and not rolled back. The latest is last.
	Trail []string `json:"trail,omitempty"`
	Log   []Entry  `json:"log"`
}

func (l *changeLog) valid() bool { return allIDs(l.Current.Commits()) && allIDs(l.Trail) }

// add logs an entry and, unless it is Refused, makes its selection the current one.
func (l *changeLog) add(e Entry) {
	if !e.Refused {
		l.follow(e.Live, e.Back)
		l.Current = e.Selection
	}
	l.Log = append(l.Log, e)
	l.trim()
}

func (l *changeLog) follow(live string, back bool) {
	if live == l.Current.Live || l.Current.Live == "" {
		return
	}
	if !back {
		l.Trail = append(l.Trail, l.Current.Live)
		l.Trail = l.Trail[max(0, len(l.Trail)-maxTrail):]
		return
	}
	for i, commit := range slices.Backward(l.Trail) {
		if commit == live {
			l.Trail = l.Trail[:i]
			return
		}
	}
}

// trim drops the oldest entries, but never the newest.
func (l *changeLog) trim() {
	var kept []Entry
	size, refusals := 0, 0
	for _, e := range slices.Backward(l.Log) {
		if e.Refused {
			if refusals++; refusals > maxRefusals {
				continue
			}
		}
		data, _ := json.Marshal(e) // If this fails, so will writing the log.
		if size += len(data); size > maxLogBytes && len(kept) > 0 {
			break
		}
		kept = append(kept, e)
	}
	slices.Reverse(kept)
	l.Log = kept
}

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
