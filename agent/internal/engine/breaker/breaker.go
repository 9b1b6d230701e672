// Package breaker keeps a countermeasure from feeding on itself. A command or signal that answers
// an anomaly runs once for each incident and culprit, and its rule is suspended when it has run too often in
// an hour.
package breaker

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/runlog/page"
	"homeostat/agent/internal/state"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/state/statefile"
)

// Limit runs within Window suspend a rule, until an administrator resumes it.
const (
	Limit  = 3
	Window = time.Hour
	// AddressLimit is for a rule against addresses. A unit or a process that keeps coming back may be the rule's own
	// doing, while attackers come in numbers, and must not be able to disarm it with three.
	AddressLimit = 30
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
		case slices.Contains(feed.HostClasses(), cause), ok && class.Direction != "":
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
	// Culprit is the ID of what it is aimed at, or empty. Address is true if that is one.
	Culprit string
	Address bool
	// Past is true if the causes are only held, and the latest sample shows none of them.
	Past bool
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
	// Answer is for its runs without a culprit, and Culprits for the others.
	Answer
	Culprits map[string]Answer `json:"culprits,omitempty"`
	// Runs are its latest runs, oldest first.
	Runs      []time.Time `json:"runs"`
	Suspended time.Time   `json:"suspended,omitzero"`
}

// Answer is what a rule has done in an incident.
type Answer struct {
	// Causes are those of its runs that have not been seen to end.
	Causes []string `json:"causes,omitempty"`
	// Again is zero, unless the run failed or was taken back and so is not used up. It is when the next is worth starting.
	Again time.Time `json:"again,omitzero"`
}

func (e Entry) answer(culprit string) Answer {
	if culprit == "" {
		return e.Answer
	}
	return e.Culprits[culprit]
}

func (e Entry) with(culprit string, a Answer) Entry {
	switch {
	case culprit == "":
		e.Answer = a
	case len(a.Causes) == 0:
		delete(e.Culprits, culprit)
	case e.Culprits == nil:
		e.Culprits = map[string]Answer{culprit: a}
	default:
		e.Culprits[culprit] = a
	}
	return e
}

// answers lists them by culprit.
func (e Entry) answers() map[string]Answer {
	all := map[string]Answer{"": e.Answer}
	maps.Copy(all, e.Culprits)
	return all
}

// admit decides, and returns the entry as it is if the rule then runs.
func (e Entry) admit(r Request, now time.Time) (Entry, Decision) {
	if !e.Suspended.IsZero() {
		return e, Decision{Reason: "suspended", Suspended: true, Warning: e.suspension()}
	}
	earlier := e.answer(r.Culprit)
	again := len(earlier.Causes) > 0 && !unrelated(earlier.Causes, r.Causes)
	switch {
	case again && !r.Repeat && earlier.Again.IsZero() && r.Culprit != "":
		return e, Decision{Reason: "already ran against " + r.Culprit + " in this incident"}
	case again && !r.Repeat && earlier.Again.IsZero():
		return e, Decision{Reason: "already ran for this incident of " + strings.Join(earlier.Causes, ", ")}
	case r.Past && (again || r.Culprit != ""):
		return e, Decision{Reason: strings.Join(r.Causes, ", ") + " is only held, and its cause has gone"}
	}
	next := e.with(r.Culprit, Answer{Causes: slices.Compact(slices.Sorted(slices.Values(slices.Concat(earlier.Causes, r.Causes))))})
	next.Name, next.Runs = r.Name, append(e.recent(now), now)
	if len(next.Runs) < Limit || r.Address && len(next.Runs) < AddressLimit {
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
		e.Name, e.Suspended.Local().Format("2006-01-02 15:04"), max(Limit, len(e.Runs)))
}

const maxNameBytes = 300

// Breaker is the record of countermeasures, which agents running at once share.
type Breaker struct {
	Dirs statedir.Dirs
	// DryRun gives the same answers, and records nothing.
	DryRun bool
}

// entries are found by a hash of Request.Key.
type entries map[string]Entry

func (l Breaker) file() state.File[entries] {
	return state.File[entries]{Dirs: l.Dirs, Name: "restraint.json", Version: 1, MaxBytes: 8 << 20}
}

// Admit decides whether a rule may act, and if so counts the run before it happens. Call it once
// for a rule, just before its first command or signal.
//
// A run that cannot be recorded is allowed, with a Warning: a full disk may be the very thing that
// the rule is there to cure.
func (l Breaker) Admit(r Request, now time.Time) (Decision, error) {
	if len(r.Causes) == 0 {
		return Decision{Allowed: true}, nil
	}
	r.Name = page.Clip(r.Name, maxNameBytes)
	key := hashOf(r.Key)
	var decision Decision
	warning, err := l.update(func(all entries) bool {
		all[key], decision = all[key].admit(r, now)
		return decision.Allowed
	})
	if warning != nil {
		decision.Warning = strings.TrimPrefix(decision.Warning+"; "+warning.Error(), "; ")
	}
	return decision, err
}

func hashOf(key string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(key))) }

// Release lets a rule act again in this incident, since its run failed or has been taken back. The run still counts
// toward its suspension. again is when the scheduler should try.
func (l Breaker) Release(key, culprit string, again time.Time) error {
	return errors.Join(l.update(func(all entries) bool {
		e := all[hashOf(key)]
		a := e.answer(culprit)
		if a.Again = again; len(a.Causes) > 0 {
			all[hashOf(key)] = e.with(culprit, a)
		}
		return len(a.Causes) > 0
	}))
}

// Pending returns the culprits that rules have answered in incidents that go on. It also returns a word, new each
// time, for each released rule that is due and has a cause in the latest sample. Admit tells of a file that cannot be read.
func (l Breaker) Pending(current Holds, now time.Time) (answered, due []string) {
	all, _ := l.file().Load()
	for key, e := range all {
		for culprit, a := range e.answers() {
			switch {
			case a.Again.IsZero() && culprit != "":
				answered = append(answered, culprit)
			case !a.Again.IsZero() && !now.Before(a.Again) && e.Suspended.IsZero() && !Past(a.Causes, current):
				due = append(due, fmt.Sprint(key, culprit, a.Again.UnixNano()))
			}
		}
	}
	return answered, due
}

// Past reports whether the latest sample shows none of the causes. current has only the classes that it set.
func Past(causes []string, current Holds) bool {
	return !slices.ContainsFunc(causes, func(cause string) bool {
		class, negated := strings.CutPrefix(cause, "!")
		if !negated {
			return current(class)
		}
		name, _ := feed.ParseClass(class)
		return slices.ContainsFunc(feed.PossibleClasses(name.Observable), func(other string) bool {
			parsed, _ := feed.ParseClass(other)
			return parsed.Direction != "" && current(other)
		})
	})
}

// Observe ends the incidents whose causes have all ended. Call it at the start of each run, with
// the time at which the classes were read. It writes only if one has ended.
// Its error should be shown, and need not stop the run.
func (l Breaker) Observe(ended Ended, now time.Time) error {
	if all, err := l.file().Read(); errors.Is(err, fs.ErrNotExist) || err == nil && !all.observe(ended, now) {
		return nil
	}
	return errors.Join(l.update(func(all entries) bool { return all.observe(ended, now) }))
}

func (all entries) observe(ended Ended, now time.Time) (changed bool) {
	for key, e := range all {
		if len(e.Runs) > 0 && now.Before(e.Runs[len(e.Runs)-1]) && len(e.recent(now)) > 0 {
			continue // The rule has run since these classes were read.
		}
		for culprit, a := range e.answers() {
			before := len(a.Causes)
			a.Causes = slices.DeleteFunc(a.Causes, ended)
			e, changed = e.with(culprit, a), changed || len(a.Causes) < before
		}
		if all[key] = e; len(e.Causes)+len(e.Culprits) == 0 && e.Suspended.IsZero() && len(e.recent(now)) == 0 {
			delete(all, key)
			changed = true
		}
	}
	return changed
}

// Suspended lists the suspended rules, oldest first.
func (l Breaker) Suspended() ([]Entry, error) {
	all, err := l.file().Load()
	return all.suspended(), err
}

// Resume forgets the suspended rules' runs, so that they may act again, and returns those rules.
func (l Breaker) Resume() (resumed []Entry, err error) {
	err = errors.Join(l.update(func(all entries) bool {
		resumed = all.suspended()
		maps.DeleteFunc(all, func(_ string, e Entry) bool { return !e.Suspended.IsZero() })
		return len(resumed) > 0
	}))
	return resumed, err
}

func (all entries) suspended() []Entry {
	list := slices.DeleteFunc(slices.Collect(maps.Values(all)), func(e Entry) bool { return e.Suspended.IsZero() })
	slices.SortFunc(list, func(a, b Entry) int {
		return cmp.Or(a.Suspended.Compare(b.Suspended), cmp.Compare(a.Name, b.Name))
	})
	return list
}

// update stores what change makes of the entries, if it reports a change. With an error, change
// was not called; with a warning it was, but the record was damaged or could not be stored.
func (l Breaker) update(change func(entries) bool) (warning, err error) {
	file := l.file()
	if !l.DryRun {
		unlock, err := state.Lock(l.Dirs)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	all, err := file.Read()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		all = entries{}
	case errors.Is(err, statefile.ErrDamaged):
		all, warning = entries{}, fmt.Errorf("%w, so countermeasures are counted afresh", err)
	case err != nil:
		return nil, err
	}
	if changed := change(all); l.DryRun || !changed && warning == nil {
		return warning, nil
	}
	if err := file.Write(all); err != nil {
		return fmt.Errorf("the count of countermeasures is not up to date: %w", err), nil
	}
	return warning, nil
}
