package revision

import (
	"encoding/json"
	"slices"
	"time"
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
