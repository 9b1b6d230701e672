package history

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"
)

// Question selects a part of one host's history. The zero value asks for all of it.
type Question struct {
	Since, Until time.Time
	// Paths, unless empty, select the objects that are or lie below any of them.
	Paths []string
}

// Answer is the runs that a Question selects, and the spells in which things were wrong.
type Answer struct {
	// Oldest is the start of the first run that is known. Nothing can be said of the time before.
	Oldest time.Time `json:"oldest,omitzero"`
	// Runs hold only the findings that were asked for. With Paths, those that have none are left out.
	Runs []Record `json:"runs"`
	// Wrong is in the order in which the spells were first recorded.
	Wrong []Spell `json:"wrong"`

	question Question
	spells   map[spellKey]int
}

// Spell is a time in which an object was wrong.
type Spell struct {
	Policy string `json:"policy"`
	// Finding is the latest, without its diff. While End is empty, the object is still wrong as far as is known.
	Finding
	// Seconds run from Since to Time, which is when it was cleared or else last seen.
	Seconds float64 `json:"seconds"`
}

type spellKey struct {
	policy string
	matter
	since int64
}

// Ask answers a question from one host's records, which each must give to its argument in order.
func Ask(q Question, each func(visit func(Record)) error) (*Answer, error) {
	a := &Answer{Runs: []Record{}, Wrong: []Spell{}, question: q, spells: map[spellKey]int{}}
	err := each(a.add)
	a.Wrong = slices.DeleteFunc(a.Wrong, func(s Spell) bool {
		return s.End != "" && s.Time.Before(q.Since) || !q.Until.IsZero() && s.Since.After(q.Until)
	})
	return a, err
}

func (a *Answer) add(r Record) {
	q := a.question
	a.Oldest = cmp.Or(a.Oldest, r.Started)
	r.Repairs, r.Wrong, r.Cleared = keep(r.Repairs, q.concerns), keep(r.Wrong, q.concerns), keep(r.Cleared, q.concerns)
	for _, f := range r.Repairs {
		if f.mends() && !f.Since.IsZero() && q.spans(f.Time, f.Time) {
			f.End = Repaired
			a.note(r.Policy, f)
		}
	}
	for _, f := range slices.Concat(r.Cleared, r.Wrong) {
		a.note(r.Policy, f)
	}
	r.Repairs = keep(r.Repairs, func(f Finding) bool { return q.spans(f.Time, f.Time) })
	ended := r.Started.Add(time.Duration(r.Seconds*float64(time.Second)) + time.Millisecond)
	if (q.spans(r.Started, ended) || len(r.Repairs) > 0) && (len(q.Paths) == 0 || !r.quiet()) {
		a.Runs = append(a.Runs, r)
	}
}

func (a *Answer) note(policy string, f Finding) {
	f.Diff, f.NoDiff = "", ""
	key := spellKey{policy, f.matter(), f.Since.UnixMilli()}
	spell := Spell{Policy: policy, Finding: f, Seconds: max(0, f.Time.Sub(f.Since).Seconds())}
	if i, ok := a.spells[key]; ok {
		a.Wrong[i] = spell
	} else {
		a.spells[key], a.Wrong = len(a.Wrong), append(a.Wrong, spell)
	}
}

func (q Question) spans(from, to time.Time) bool {
	return !to.Before(q.Since) && (q.Until.IsZero() || !from.After(q.Until))
}

// concerns is also true of a finding that stands for unlisted objects, among which a path may be.
func (q Question) concerns(f Finding) bool {
	return len(q.Paths) == 0 || slices.ContainsFunc(q.Paths, func(path string) bool {
		matches, _ := filepath.Match(path, f.Object) // A malformed pattern is only a name.
		return matches || within(f.Object, path) || f.Subject == path || f.More > 0 && within(path, f.Object)
	})
}

func keep(all []Finding, wanted func(Finding) bool) []Finding {
	return slices.DeleteFunc(slices.Clone(all), func(f Finding) bool { return !wanted(f) })
}
