package recorder

import (
	"reflect"
	"slices"

	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/repairs"
)

// notedAction is an action, with the IDs of the incidents that list it.
type notedAction struct {
	repairs.Action
	listedIn []string
}

// NoteActions gives each incident what the agent did about it, even if the incident opened later or has been closed since.
func (r *Recorder) NoteActions(all []repairs.Action) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	noted := make([]notedAction, len(all))
	for n, action := range all {
		var now notedAction
		if i := slices.IndexFunc(r.actions, func(old notedAction) bool { return old.Same(action) }); i >= 0 {
			now = r.actions[i]
		}
		if !reflect.DeepEqual(now.Action, action) {
			ids := now.listedIn
			now = notedAction{Action: action}
			for _, id := range slices.Concat(ids, action.Incidents) {
				r.list(&now, r.incidentOf(id))
			}
		}
		for id, open := range r.open {
			if slices.ContainsFunc(open.Concerns, func(c evidence.Concern) bool { return c.Ending == "" && action.Answers(c.Name, c.Since) }) {
				r.list(&now, id)
			}
		}
		noted[n] = now
	}
	r.actions = noted
}

// incidentOf returns the incident that an episode has joined since the agent acted on it, or else the ID itself.
func (r *Recorder) incidentOf(id string) string {
	if e, err := r.episodes.get(id); err == nil && e.Incident != "" {
		return e.Incident
	}
	return id
}

func (r *Recorder) list(a *notedAction, id string) {
	if slices.Contains(a.listedIn, id) {
		return
	}
	if i, err := r.incidents.get(id); err == nil {
		i.Actions, a.listedIn = repairs.WithAction(i.Actions, a.Action), append(a.listedIn, id)
		if r.incidents.put(i); r.open[id] != nil {
			r.open[id].Actions = i.Actions
		}
	}
}

// Actions returns what the agent did about an incident.
func (r *Recorder) Actions(id string) []repairs.Action {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	i, _ := r.incidents.get(id) // One that cannot be read has none.
	return i.Actions
}
