package series

import (
	"slices"
	"time"
)

// Period is a stretch of time that stays in history but is not learned.
type Period struct {
	// From is inclusive, To exclusive.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Observables are the names that it applies to. None means all.
	Observables []string `json:"observables,omitempty"`
	Reason      string   `json:"reason"`
}

// The reasons for a period.
const (
	Forgotten = "forgotten"
	Reboot    = "reboot"
	Silence   = "silence"
	// Accepted is a moment, at which the user made the present level normal.
	Accepted = "accepted"
)

// Periods is never changed once handed out, so any goroutine may use it.
type Periods []Period

// At returns the periods that hold at t.
func (ps Periods) At(t time.Time) (holding Periods) {
	for _, p := range ps {
		if !t.Before(p.From) && t.Before(p.To) {
			holding = append(holding, p)
		}
	}
	return holding
}

// Cover reports whether any of the periods applies to the observable.
func (ps Periods) Cover(name string) bool {
	for i := range ps {
		if len(ps[i].Observables) == 0 || slices.Contains(ps[i].Observables, name) {
			return true
		}
	}
	return false
}

// HasReboot reports whether any of the periods is the time just after a boot.
func (ps Periods) HasReboot() bool {
	return slices.ContainsFunc(ps, func(p Period) bool { return p.Reason == Reboot })
}
