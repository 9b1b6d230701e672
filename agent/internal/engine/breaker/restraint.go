// Package breaker keeps a countermeasure from feeding on itself. A command or signal that answers
// an anomaly runs once for each incident, and its rule is suspended when it has run three times in
// an hour.
package breaker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
)

// Limit runs within Window suspend a rule, until an administrator resumes it.
const (
	Limit  = 3
	Window = time.Hour
)

// Holds says whether a class of the feed is set. It is asked in lower case.
type Holds func(class string) bool

// Causes picks, from the feed's classes that a guard depends on, those that make this moment an
// incident: an anomaly class that is set, or X_normal when it is not, which is given as "!X_normal".
// A rule with no causes, such as a backup that waits for quiet, is no countermeasure.
func Causes(named []string, holds Holds) []string {
	var causes []string
	for _, name := range named {
		cause := strings.ToLower(name)
		class, ok := feed.ParseClass(cause)
		switch {
		case cause == feed.AnyAnomalous, cause == feed.AnyLimit, ok && class.Direction != "":
		case ok && class.Kind == feed.Normal:
			cause = "!" + cause
		default:
			continue
		}
		if lasts(cause, holds) {
			causes = append(causes, cause)
		}
	}
	slices.Sort(causes)
	return slices.Compact(causes)
}

func lasts(cause string, holds Holds) bool {
	class, negated := strings.CutPrefix(cause, "!")
	return holds(class) != negated
}

// Request is a rule that is about to run a command or send a signal.
type Request struct {
	// Key is the same for the same rule in every run. It must not hold values that vary with the feed.
	Key string
	// Name is for people, as in `shellcommands "/bin/systemctl restart web"`.
	Name string
	// Causes come from Causes. With none, the rule is always allowed.
	Causes []string
	// Repeat lets the rule run again within one incident. Limit still applies.
	Repeat bool
}

// Decision is the answer to a Request.
type Decision struct {
	Allowed bool
	// Reason says why not.
	Reason string
	// Suspended is true if the rule is refused for having reached Limit.
	Suspended bool
	// Warning must always be shown: the rule is suspended, or this run suspends it, or its record was lost.
	Warning string
}

// Entry is what is remembered of one rule.
type Entry struct {
	Name string `json:"rule"`
	// Causes are those of its runs that have not been seen to end.
	Causes []string `json:"causes,omitempty"`
	// Runs are its latest runs, oldest first.
	Runs      []time.Time `json:"runs"`
	Suspended time.Time   `json:"suspended,omitzero"`
}

// admit decides, and returns the entry as it is if the rule then runs.
func (e Entry) admit(r Request, now time.Time) (Entry, Decision) {
	if !e.Suspended.IsZero() {
		return e, Decision{Reason: "suspended", Suspended: true, Warning: e.suspension()}
	}
	if len(e.Causes) > 0 && !r.Repeat && !unrelated(e.Causes, r.Causes) {
		return e, Decision{Reason: "already ran for this incident of " + strings.Join(e.Causes, ", ")}
	}
	causes := slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Causes, r.Causes))))
	next := Entry{Name: r.Name, Causes: causes, Runs: append(e.recent(now), now)}
	if len(next.Runs) < Limit {
		return next, Decision{Allowed: true}
	}
	next.Suspended = now
	return next, Decision{Allowed: true, Warning: next.suspension()}
}

// recent returns the runs within Window of now, on either side, since the clock may have been set back.
func (e Entry) recent(now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(e.Runs), func(run time.Time) bool { return now.Sub(run).Abs() >= Window })
}

func (e Entry) suspension() string {
	return fmt.Sprintf("%s is suspended since %s, after %d runs in an hour; find the cause, then run `envagent pause --resume-rules`",
		e.Name, e.Suspended.Local().Format("2006-01-02 15:04"), Limit)
}
