package repairs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homeostat/internal/state/statefile"
	"homeostat/internal/units"
)

// maxActions is how many an incident lists, and maxObservables how many an action names.
const maxActions, maxObservables = 20, 5

// Outcome is what came of an Action.
type Outcome string

// The outcomes. An action has none while it is watched.
const (
	// Cured and Uncured say whether the observable came back in time.
	Cured   Outcome = "cured"
	Uncured Outcome = "uncured"
	// Failed is an action that could not be carried out, and Unknown one on which the daemon gave no verdict.
	Failed  Outcome = "failed"
	Unknown Outcome = "unknown"
)

// Action is a countermeasure, and what came of it. Like a Repair, it holds no command's arguments.
type Action struct {
	Time      time.Time `json:"time"`
	Incidents []string  `json:"incidents,omitempty"`
	// Observables are those whose trouble it answers.
	Observables []string `json:"observables,omitempty"`
	What        string   `json:"what"`
	// Restarts is true if it restarts or ends a program, so that a brief outage may follow.
	Restarts bool `json:"restarts,omitempty"`
	// Rule is the policy's file and line.
	Rule string `json:"rule"`
	// Culprit is the address, unit or processes that it was aimed at, if any.
	Culprit string  `json:"culprit,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
	// Seconds is how long the cure took, or else how long it was given.
	Seconds float64 `json:"seconds"`
	// Until is when it is to be taken back, and Undone when it was.
	Until  time.Time `json:"until,omitzero"`
	Undone time.Time `json:"undone,omitzero"`
}

// Answers reports whether it was taken against the trouble that an observable has had since a time.
func (a Action) Answers(observable string, since time.Time) bool {
	return !a.Time.Before(since) && slices.Contains(a.Observables, observable)
}

// Same reports whether two are one action, whatever has come of it since.
func (a Action) Same(other Action) bool {
	return a.Time.Equal(other.Time) && a.Rule == other.Rule && a.Culprit == other.Culprit
}

// Text says in a line what was done and what came of it. It is data.
func (a Action) Text(zone *time.Location) string {
	text, length := a.What, units.FormatDuration(time.Duration(a.Seconds*float64(time.Second)).Round(time.Second))
	if a.Culprit != "" && !strings.Contains(text, a.Culprit) {
		text += ", against " + a.Culprit
	}
	text += " (" + a.Rule + "): " + map[Outcome]string{
		"": "too early to tell", Cured: "worked within " + length, Uncured: "did not help within " + length,
		Failed: "failed", Unknown: "outcome unknown",
	}[a.Outcome]
	switch {
	case !a.Undone.IsZero():
		text += "; taken back at " + a.Undone.In(zone).Format(time.TimeOnly)
	case !a.Until.IsZero() && a.Outcome != Failed:
		text += "; in force until " + a.Until.In(zone).Format(time.TimeOnly)
	}
	return text
}

// WithAction returns a copy of the list with the action added or brought up to date. The newest are kept.
func WithAction(list []Action, a Action) []Action {
	list = slices.Clone(list)
	if i := slices.IndexFunc(list, a.Same); i >= 0 {
		list[i] = a
		return list
	}
	list = append(list, a)
	slices.SortStableFunc(list, func(a, b Action) int { return a.Time.Compare(b.Time) })
	return list[max(0, len(list)-maxActions):]
}

type actionsDocument struct {
	Actions []Action `json:"actions"`
}

func actionsFile(runDir string) statefile.File[actionsDocument] {
	return statefile.File[actionsDocument]{Path: filepath.Join(runDir, "actions.json"), Version: 1, MaxBytes: maxBytes, Trust: trusted}
}

// ReadActions returns the agent's latest countermeasures, or none if there is no file.
func ReadActions(runDir string) ([]Action, error) {
	doc, err := actionsFile(runDir).Read()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return boundedActions(doc.Actions), err
}

// PublishActions replaces them, if there is a daemon's run folder. As with Publish, only its owner can read the file.
func PublishActions(runDir string, all []Action) error {
	if _, err := os.Stat(runDir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return actionsFile(runDir).Replace(actionsDocument{boundedActions(slices.Clone(all))})
}

func boundedActions(all []Action) []Action {
	all = all[max(0, len(all)-maxKept):]
	for i := range all {
		a := &all[i]
		a.Observables = a.Observables[:min(len(a.Observables), maxObservables)]
		a.What, a.Rule, a.Culprit = shorten(a.What, maxText), shorten(a.Rule, maxText/2), shorten(a.Culprit, maxText)
	}
	return all
}
