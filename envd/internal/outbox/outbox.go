// Package outbox holds notices until they are delivered, with one queue and one sender for each destination.
//
// The queues share a file with the rule's state. So a crash keeps both a decision and its notice or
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
	"homeostat/internal/atomicfile"
	"homeostat/internal/checkedjson"
)

const (
	version  = 1
	fileName = "outbox.json"
	// Capacity is the most notices that wait for one destination. Beyond it the oldest become one digest.
	Capacity = 64
)

// Item is a notice that waits.
type Item struct {
	Notice alert.Notice `json:"notice"`
	// Reached are the recipients who have it already.
	Reached []string `json:"reached,omitempty"`
	tries   int
	// badAddress is true if the latest try failed only for a recipient.
	badAddress bool
}

type contents struct {
	Version int                `json:"version"`
	State   json.RawMessage    `json:"state,omitempty"`
	Queues  map[string][]*Item `json:"queues,omitempty"`
}

// Box is safe for concurrent use. It works from memory while its file cannot be written.
type Box struct {
	path string
	// firstRetry is the wait after one failure, which doubles up to lastRetry.
	firstRetry, lastRetry time.Duration

	mutex sync.Mutex
	contents
	unsaved bool
	senders map[string]*sender
}

func read(path string) (c contents, state alert.State, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return c, state, nil
	}
	if err == nil {
		err = checkedjson.Unmarshal(data, &c)
	}
	if err == nil && c.Version != version {
		err = fmt.Errorf("format %d is unknown to this envd", c.Version)
	}
	if err == nil && c.State != nil {
		err = json.Unmarshal(c.State, &state)
	}
	if err != nil {
		return contents{}, alert.State{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, state, nil
}

// ReadState returns the rule's state as last saved in the daemon's folder.
func ReadState(daemonDir string) (alert.State, error) {
	_, state, err := read(filepath.Join(daemonDir, fileName))
	return state, err
}

// Open always returns a box that works. With an error it is empty, and the old file is set aside.
func Open(daemonDir string) (*Box, alert.State, error) {
	b := &Box{path: filepath.Join(daemonDir, fileName), firstRetry: time.Second, lastRetry: 5 * time.Minute, senders: map[string]*sender{}}
	c, state, err := read(b.path)
	if err != nil {
		err = errors.Join(err, os.Rename(b.path, b.path+".damaged"))
	}
	if b.contents, b.Version = c, version; b.Queues == nil {
		b.Queues = map[string][]*Item{}
	}
	return b, state, err
}

// Put takes the rule's state, with the notices that it led to for each destination. Save makes them durable.
func (b *Box) Put(state *alert.State, notices map[string][]alert.Notice) error {
	data, err := json.Marshal(state)
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if err == nil && !slices.Equal(data, b.State) {
		b.State, b.unsaved = data, true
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
	queue[1] = &Item{Notice: alert.Fold(alert.Fold(alert.Notice{}, queue[0].Notice), queue[1].Notice)}
	return slices.Delete(queue, 0, 1)
}

// Save writes the file if anything has changed. After a failure, call it again later.
func (b *Box) Save() error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !b.unsaved {
		return nil
	}
	data, err := checkedjson.Marshal(b.contents)
	if err == nil {
		err = atomicfile.Write(b.path, data, 0o600)
	}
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
