package services

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/sensors/internal/probe"
)

const (
	// MaxServices is how many services have a place at one time, and MaxNewcomers how many of
	// those may be newcomers. A newcomer keeps its place for a day after it has gone, so
	// short-lived things add at most MaxNewcomers names a day, however many there are.
	MaxServices   = 256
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

// place is a service that has series.
type place struct {
	series.KnownService
	// removed is true while it gives no readings. memory is its latest, in bytes, or 0 if it is down.
	removed bool
	memory  float64
}

// roster decides which services have a place, and under which label.
type roster map[key]*place

// newRoster continues from an earlier run, leaving out what it could not have written.
func newRoster(earlier []series.KnownService) roster {
	r := roster{}
	for _, k := range earlier {
		if id := (key{k.Origin, k.Name}); len(r) < MaxServices && r[id] == nil && r.usable(k.Label) {
			r[id] = &place{KnownService: k}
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
	label := probe.Plain(id.name)
	for number := 2; !r.usable(label); number++ {
		label = probe.Plain(id.name) + "_" + strconv.Itoa(number)
	}
	r[id] = &place{memory: memory, KnownService: series.KnownService{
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
func (r roster) known() []series.KnownService {
	known := make([]series.KnownService, 0, len(r))
	for _, p := range r {
		known = append(known, p.KnownService)
	}
	slices.SortFunc(known, func(a, b series.KnownService) int { return cmp.Compare(a.Label, b.Label) })
	return known
}

// hourOf is coarse so that what is remembered seldom changes.
func hourOf(now time.Time) time.Time { return now.Truncate(time.Hour).UTC() }
