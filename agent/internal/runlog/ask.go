package runlog

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"homeostat/agent/internal/host/safefs"
	"homeostat/agent/internal/state/backup"
)

// Question selects a part of one host's history. The zero value asks for all of it.
type Question struct {
	Since, Until time.Time
	// Paths, unless empty, select the objects that are or lie below any of them.
	Paths []string
}

// Answer is the runs that a Question selects, and the failure periods in which things were wrong.
type Answer struct {
	// Oldest is the start of the first run that is known. Nothing can be said of the time before.
	Oldest time.Time `json:"oldest,omitzero"`
	// Runs hold only the findings that were asked for. With Paths, those that have none are left out.
	Runs []Record `json:"runs"`
	// Wrong is in the order in which the failure periods were first recorded.
	Wrong []FailurePeriod `json:"wrong"`

	question Question
	periods  map[periodKey]int
	// open are the failure periods, by their place in Wrong, that each policy's latest record left open.
	open map[string][]int
}

// FailurePeriod is a time in which an object was wrong.
type FailurePeriod struct {
	Policy string `json:"policy"`
	// Finding is the latest, without its diff. While End is empty, the object is still wrong as far as is known.
	Finding
	// Seconds run from Since to Time, which is when it was cleared or else last seen.
	Seconds float64 `json:"seconds"`
}

type periodKey struct {
	policy string
	findingKey
	since int64
}

// Ask answers a question from one host's records, which each must give to its argument in order.
func Ask(q Question, each func(visit func(Record)) error) (*Answer, error) {
	a := &Answer{Runs: []Record{}, Wrong: []FailurePeriod{}, question: q, periods: map[periodKey]int{}, open: map[string][]int{}}
	err := each(a.add)
	a.Wrong = slices.DeleteFunc(a.Wrong, func(s FailurePeriod) bool {
		return s.End != "" && s.Time.Before(q.Since) || !q.Until.IsZero() && s.Since.After(q.Until)
	})
	return a, err
}

func (a *Answer) add(r Record) {
	q := a.question
	a.Oldest = cmp.Or(a.Oldest, r.Started)
	r.Repairs, r.Wrong, r.Cleared = keep(r.Repairs, q.concerns), keep(r.Wrong, q.concerns), keep(r.Cleared, q.concerns)
	for i, f := range r.Repairs {
		if f.More > 0 {
			r.Repairs[i].Backups = slices.DeleteFunc(slices.Clone(f.Backups), func(item backup.Item) bool { return !q.concerns(Finding{Object: item.Path}) })
		}
		if f.succeeded() && !f.Since.IsZero() && q.spans(f.Time, f.Time) {
			f.End = Repaired
			a.note(r.Policy, f)
		}
	}
	if r.Ending != Running && r.Ending != Killed {
		a.follow(r)
	}
	r.Repairs = keep(r.Repairs, func(f Finding) bool { return q.spans(f.Time, f.Time) })
	ended := r.Started.Add(time.Duration(r.Seconds*float64(time.Second)) + time.Millisecond)
	if (q.spans(r.Started, ended) || len(r.Repairs) > 0) && (len(q.Paths) == 0 || !r.quiet()) {
		a.Runs = append(a.Runs, r)
	}
}

// follow brings a policy's failure periods up to date. One that the record does not mention was lost sight of, as
// when a record is missing, and must not stay open for ever.
func (a *Answer) follow(r Record) {
	for _, i := range a.open[r.Policy] {
		a.Wrong[i].End = cmp.Or(a.Wrong[i].End, Unwatched)
	}
	for _, f := range r.Cleared {
		a.note(r.Policy, f)
	}
	var open []int
	for _, f := range r.Wrong {
		open = append(open, a.note(r.Policy, f))
	}
	a.open[r.Policy] = open
}

// note returns the place in Wrong of the finding's failure period.
func (a *Answer) note(policy string, f Finding) int {
	f.Diff, f.NoDiff, f.Backups, f.Edits = "", "", nil, nil
	key := periodKey{policy, f.key(), f.Since.UnixMilli()}
	period := FailurePeriod{Policy: policy, Finding: f, Seconds: float64(max(0, f.Time.Sub(f.Since).Milliseconds())) / 1000}
	if i, ok := a.periods[key]; ok {
		a.Wrong[i] = period
	} else {
		a.periods[key], a.Wrong = len(a.Wrong), append(a.Wrong, period)
	}
	return a.periods[key]
}

func (q Question) spans(from, to time.Time) bool {
	return !to.Before(q.Since) && (q.Until.IsZero() || !from.After(q.Until))
}

// concerns is also true of a finding that stands for unlisted objects, among which a path may be.
func (q Question) concerns(f Finding) bool {
	return len(q.Paths) == 0 || slices.ContainsFunc(q.Paths, func(path string) bool {
		matches, _ := filepath.Match(path, f.Object) // A malformed pattern is only a name.
		kept := slices.ContainsFunc(f.Backups, func(item backup.Item) bool { return safefs.Within(item.Path, path) })
		return matches || kept || safefs.Within(f.Object, path) || f.Subject == path || f.More > 0 && safefs.Within(path, f.Object)
	})
}

func keep(all []Finding, wanted func(Finding) bool) []Finding {
	return slices.DeleteFunc(slices.Clone(all), func(f Finding) bool { return !wanted(f) })
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return text(abs)
	}
	return text(path)
}

// Spellings gives the forms in which records may hold a path that a user typed.
func Spellings(path string) []string {
	abs, err := filepath.Abs(path)
	if err != nil {
		return []string{text(path)}
	}
	link := filepath.Join(safefs.Resolved(filepath.Dir(abs)), filepath.Base(abs))
	return []string{text(path), text(abs), text(link), text(safefs.Resolved(abs))}
}
