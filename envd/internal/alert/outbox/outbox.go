// Package outbox holds notices until they are delivered, with one queue and one sender for each destination.
//
// The queues share a file with the state of the host's incidents. So a crash keeps both a decision and its notice or
// neither, and can repeat a notice only if it falls between a server's yes and the next save.
package outbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"homeostat/envd/internal/alert"
	"homeostat/envd/internal/incident"
	"homeostat/internal/mail/retry"
	"homeostat/internal/state/statefile"
)

const (
	fileName = "outbox.json"
	// Capacity is the most notices that wait for one destination. Beyond it the oldest become one digest.
	Capacity = 64
)

// Item is a notice that waits.
type Item struct {
	Notice alert.Notice `json:"notice"`
	retry.Progress
	// earlier has, during a try, whom each earlier notice of its incident that still waits has reached.
	earlier [][]string
}

// WouldOvertake reports whether a recipient has yet to get an earlier notice of the same incident.
func (item *Item) WouldOvertake(recipient string) bool {
	return slices.ContainsFunc(item.earlier, func(reached []string) bool { return !slices.Contains(reached, recipient) })
}

// State is what decides which notices are sent.
type State struct {
	*incident.Tracker
	*alert.Limiter
	*alert.Router
}

// NewState knows of no trouble.
func NewState() State { return State{new(incident.Tracker), new(alert.Limiter), new(alert.Router)} }

type contents struct {
	State json.RawMessage `json:"state,omitempty"`
	// Routed is true if the state says who has been told of what.
	Routed bool                          `json:"routed,omitempty"`
	Queues map[string]retry.Queue[*Item] `json:"queues,omitempty"`
	// Destinations are those of the settings that were last in force.
	Destinations []Address `json:"destinations,omitempty"`
}

// Box is safe for concurrent use. It works from memory while its file cannot be written.
type Box struct {
	file statefile.File[contents]

	mutex sync.Mutex
	contents
	unsaved bool
	senders map[string]*sender
}

func fileIn(daemonDir string) statefile.File[contents] {
	return statefile.File[contents]{Path: filepath.Join(daemonDir, fileName), Version: 1, MaxBytes: 64 << 20}
}

func read(file statefile.File[contents]) (contents, State, error) {
	state := NewState()
	c, err := file.Read()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err == nil && c.State != nil {
		if err = json.Unmarshal(c.State, &state); err != nil {
			return contents{}, NewState(), fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	whole := state.Tracker.Whole() && state.Limiter.Whole()
	for _, queue := range c.Queues {
		whole = whole && !slices.Contains(queue, nil)
	}
	if !whole {
		return contents{}, NewState(), fmt.Errorf("%s is %w: it has a null where an entry belongs", file.Path, statefile.ErrDamaged)
	}
	if c.State != nil && !c.Routed {
		// The first release told each of its destinations of every incident.
		state.Told = map[string][]string{}
		for _, u := range state.Open(time.Time{}) {
			state.Told[u.ID] = []string{"mail", "webhook", "alertmanager"}
		}
	}
	return c, state, err
}

// ReadState returns the state as last saved in the daemon's folder.
func ReadState(daemonDir string) (State, error) {
	_, state, err := read(fileIn(daemonDir))
	return state, err
}

// Open always returns a box that works. With an error it is empty, and the old file is set aside.
func Open(daemonDir string) (*Box, State, error) {
	b := &Box{file: fileIn(daemonDir), senders: map[string]*sender{}}
	c, state, err := read(b.file)
	if err != nil {
		err = errors.Join(err, os.Rename(b.file.Path, b.file.Path+".damaged"))
	}
	if b.contents = c; b.Queues == nil {
		b.Queues = map[string]retry.Queue[*Item]{}
	}
	return b, state, err
}

// Address is a destination as the outbox remembers it.
type Address struct {
	Name string `json:"name"`
	// Kind is the service behind it. It is empty for one that keeps its name whatever its settings.
	Kind string `json:"kind,omitempty"`
}

// Follow takes the destinations of new settings. If one has gone and one of the same kind has come, its name or its
// URL was edited: the new one takes over what waits, and hears the end of what the old one was told. Call Put after it.
func (b *Box) Follow(state State, destinations []Address) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	without := func(list, others []Address) []Address {
		return slices.DeleteFunc(slices.Clone(list), func(a Address) bool {
			return a.Kind == "" || slices.ContainsFunc(others, func(other Address) bool { return other.Name == a.Name })
		})
	}
	gone := without(b.Destinations, destinations)
	for _, heir := range without(destinations, b.Destinations) {
		i := slices.IndexFunc(gone, func(old Address) bool { return old.Kind == heir.Kind })
		if i < 0 {
			continue
		}
		for _, item := range b.Queues[gone[i].Name] { // Copies, since the old sender may have one in hand.
			b.Queues[heir.Name] = bounded(append(b.Queues[heir.Name], &Item{Notice: item.Notice, Progress: retry.Progress{Reached: item.Reached}}))
		}
		delete(b.Queues, gone[i].Name)
		state.Rename(gone[i].Name, heir.Name)
		gone = slices.Delete(gone, i, i+1)
	}
	b.Destinations, b.unsaved = destinations, b.unsaved || !slices.Equal(b.Destinations, destinations)
}

// Put takes the state, with the notices that it led to for each destination. Save makes them durable.
func (b *Box) Put(state State, notices map[string][]alert.Notice) error {
	data, err := json.Marshal(state)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err == nil && !slices.Equal(data, b.State) {
		b.State, b.Routed, b.unsaved = data, true, true
	}
	for destination, list := range notices {
		for _, n := range list {
			b.Queues[destination], b.unsaved = bounded(append(b.Queues[destination], &Item{Notice: n})), true
			b.senders[destination].wake()
		}
	}
	return err
}

// bounded makes room by giving up a notice that has reached someone, since a digest would tell them
// of it again, or else by folding the oldest.
func bounded(queue []*Item) []*Item {
	if len(queue) <= Capacity {
		return queue
	}
	if i := slices.IndexFunc(queue, func(item *Item) bool { return len(item.Reached) > 0 }); i >= 0 {
		return slices.Delete(queue, i, i+1)
	}
	// A pager takes no digest, so it would never ring for an incident that goes on, or never resolve one that is over.
	foldable := func(item *Item) bool {
		n := &item.Notice
		over := slices.ContainsFunc(queue, func(other *Item) bool { return other.Notice.Closes && other.Notice.Incident == n.Incident })
		return !n.Closes && (over || n.Kind != incident.Opened && n.Kind != incident.Escalated)
	}
	// Failing that, the newest closes go: their openings were folded, while the oldest end what the pager has heard of.
	var order []int
	for i, item := range queue {
		if foldable(item) {
			order = append(order, i)
		}
	}
	for _, closes := range []bool{true, false} {
		for i, item := range slices.Backward(queue) {
			if !foldable(item) && item.Notice.Closes == closes {
				order = append(order, i)
			}
		}
	}
	first, second := min(order[0], order[1]), max(order[0], order[1])
	queue[first] = &Item{Notice: alert.Fold(alert.Fold(alert.Notice{}, queue[first].Notice), queue[second].Notice)}
	return slices.Delete(queue, second, second+1)
}

// Save writes the file if anything has changed. After a failure, call it again later.
func (b *Box) Save() error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !b.unsaved {
		return nil
	}
	err := b.file.Write(b.contents)
	b.unsaved = err != nil
	return err
}

// Backlog returns how many notices wait for a destination, and its latest failure if any do.
func (b *Box) Backlog(destination string) (waiting int, failure error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if waiting = len(b.Queues[destination]); waiting > 0 && b.senders[destination] != nil {
		failure = b.senders[destination].failure
	}
	return waiting, failure
}

// Refused returns what a destination last refused for good. Its Count is 0 if there is nothing.
func (b *Box) Refused(destination string) Refusal {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if s := b.senders[destination]; s != nil {
		return s.refusal
	}
	return Refusal{}
}
