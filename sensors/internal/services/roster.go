package services

import (
	"cmp"
	"encoding/hex"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/state/statefile"
	"homeostat/sensors/internal/sensing"
)

const (
	// MaxServices is how many services have a place at one time.
	MaxServices = 256
	// MaxNewcomers is how many of those may be newcomers. A newcomer keeps its place for a day after it has
	// gone, so short-lived things add at most so many names a day, however many there are.
	MaxNewcomers  = 64
	newcomerPlace = 24 * time.Hour
	// probation is how long a newcomer must exist to be established.
	probation = time.Hour
	// A service that is left out takes the place of one that is running only if it has twice
	// that one's memory and this much more, so that two do not take turns.
	largerBy = 32 << 20
)

// The origins of a service.
const (
	unit      = "unit"
	container = "container"
	command   = "command"
)

// key is a service's identity, which outlasts its processes, cgroups and container IDs.
type key struct{ origin, name string }

// label is the one that it gets unless that is taken.
func (k key) label() string { return sensing.Plain(unescape(k.name)) }

var escapedByte = regexp.MustCompile(`\\x[0-9a-f]{2}`)

// unescape turns each \xNN into its byte. Both systemd's names and the kernel's log have them.
func unescape(text string) string {
	if !strings.Contains(text, `\x`) {
		return text
	}
	return escapedByte.ReplaceAllStringFunc(text, func(code string) string {
		value, _ := hex.DecodeString(code[2:])
		return string(value)
	})
}

// record is what is remembered of a service from one run of the daemon to the next, so that
// it keeps its label, and is missed if it does not come back.
type record struct {
	// Name is what the host calls it, with a unit's escapes as systemctl takes them, and Label ends the names of its series.
	Name  string `json:"name"`
	Label string `json:"label"`
	// Origin is unit, container or command. Services of different origins may have the same name.
	Origin string `json:"origin"`
	// Anchor, if set, is a file that exists until the service is removed on purpose.
	Anchor string `json:"anchor,omitempty"`
	// Established is false for a newcomer that may yet prove short-lived.
	Established bool `json:"established,omitempty"`
	// Job is true for one that is meant to end, such as a timer's.
	Job bool `json:"job,omitempty"`
	// LastUp is the start of the hour in which it last ran.
	LastUp time.Time `json:"last_up"`
}

// place is a service that has series.
type place struct {
	record
	// removed is true while it gives no readings. memory is its latest, in bytes, or 0 if it is down.
	removed bool
	memory  float64
}

// roster decides which services have a place, and under which label.
type roster map[key]*place

// newRoster continues from an earlier run, leaving out what it could not have written.
func newRoster(earlier []record) roster {
	r := roster{}
	for _, k := range earlier {
		if id := (key{k.Origin, k.Name}); len(r) < MaxServices && r[id] == nil && r.usable(k.Label) {
			r[id] = &place{record: k}
		}
	}
	return r
}

func (r roster) usable(label string) bool {
	for _, p := range r {
		if p.Label == label {
			return false
		}
	}
	return label != "" && feed.ValidName("x_"+label) == nil
}

func (r roster) newcomers() (count int) {
	for _, p := range r {
		if !p.Established {
			count++
		}
	}
	return count
}

// admit gives a place to a service, or returns nil. Only an established one can take another's.
func (r roster) admit(id key, established bool, memory float64, now time.Time) *place {
	if !established && r.newcomers() >= MaxNewcomers || len(r) >= MaxServices && (!established || !r.evict(memory)) {
		return nil
	}
	label := id.label()
	for number := 2; !r.usable(label); number++ {
		label = id.label() + "_" + strconv.Itoa(number)
	}
	r[id] = &place{memory: memory, record: record{
		Name: id.name, Label: label, Origin: id.origin, Established: established, LastUp: hourOf(now),
	}}
	return r[id]
}

// evict frees the place of a service that was removed, or else a newcomer's, or else the smallest's.
func (r roster) evict(memory float64) bool {
	var victim *place
	for _, p := range r {
		if victim == nil || cmp.Or(cmp.Compare(p.claim(), victim.claim()), cmp.Compare(p.Label, victim.Label)) < 0 {
			victim = p
		}
	}
	if victim.claim() >= 0 && memory < 2*victim.memory+largerBy {
		return false
	}
	delete(r, key{victim.Origin, victim.Name})
	return true
}

func (p *place) claim() float64 {
	switch {
	case p.removed:
		return -2
	case !p.Established:
		return -1
	}
	return p.memory
}

// expire forgets the services that have not run for a long time.
func (r roster) expire(now time.Time) {
	for id, p := range r {
		if idle := now.Sub(p.LastUp); idle > series.DefaultLifetime || !p.Established && idle > newcomerPlace {
			delete(r, id)
		}
	}
}

// known lists the services in order of label.
func (r roster) known() []record {
	known := make([]record, 0, len(r))
	for _, p := range r {
		known = append(known, p.record)
	}
	slices.SortFunc(known, func(a, b record) int { return cmp.Compare(a.Label, b.Label) })
	return known
}

type savedRoster struct {
	Services []record `json:"services"`
}

// rosterFile keeps the roster from one run to the next. With no path it keeps nothing.
type rosterFile struct {
	file  statefile.File[savedRoster]
	saved []record
	// unreadable is why a file that may be good, as one from a newer release, is left alone.
	unreadable error
	// damaged is true until the file has been replaced.
	damaged bool
}

// loadRoster begins afresh if the file is damaged.
func loadRoster(stateDir string) (roster, *rosterFile) {
	if stateDir == "" {
		return roster{}, &rosterFile{}
	}
	f := &rosterFile{file: statefile.File[savedRoster]{Path: filepath.Join(stateDir, "services.json"), Version: 1, MaxBytes: 4 << 20}}
	content, err := f.file.Read()
	if f.damaged = errors.Is(err, statefile.ErrDamaged); err == nil {
		f.saved = content.Services
	} else if !errors.Is(err, fs.ErrNotExist) && !f.damaged {
		f.unreadable = err
	}
	return newRoster(f.saved), f
}

func (f *rosterFile) save(r roster) error {
	known := r.known()
	if f.file.Path == "" || f.unreadable != nil || !f.damaged && slices.Equal(known, f.saved) {
		return f.unreadable
	}
	err := f.file.Write(savedRoster{known})
	if err == nil {
		f.saved, f.damaged = known, false
	}
	return err
}

// hourOf is coarse so that what is remembered seldom changes.
func hourOf(now time.Time) time.Time { return now.Truncate(time.Hour).UTC() }
