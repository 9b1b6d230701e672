// Package classes turns verdicts into class names, and holds those that must outlast their sample.
package classes

import (
	"maps"
	"math"
	"slices"
	"time"

	"homeostat/internal/feed"
	"homeostat/learn"
)

// Holds are one observable's held classes, which all have the same direction.
// The zero value holds nothing.
type Holds struct {
	direction string
	// until is keyed by level or mark.
	until   map[string]time.Time
	entropy heldEntropy
}

// Resume takes over the held classes of an earlier feed.
func Resume(published []feed.Class) Holds {
	var h Holds
	entropy := heldEntropy{departure: math.Inf(1)} // Its size is lost, so only as grave a surge relabels it.
	for _, class := range published {
		switch name, ok := feed.ParseClass(class.Name); {
		case !ok || class.Until.IsZero() || name.Kind == feed.Dev1:
		case name.Entropy:
			entropy.band = name.Kind
		default:
			h.hold(name.Direction, name.Kind, class.Until)
		}
	}
	h.entropy = entropy
	return h
}

func (h *Holds) hold(direction, kind string, until time.Time) {
	if h.until == nil || h.direction != direction {
		*h = Holds{direction: direction, until: map[string]time.Time{}}
	}
	h.until[kind] = until
}

// Has reports whether a level or mark is held.
func (h *Holds) Has(kind string) bool {
	_, ok := h.until[kind]
	return ok
}

// Any reports whether anything is held.
func (h *Holds) Any() bool { return len(h.until) > 0 }

// Expire drops what has run out. A clock that was set back cannot make a hold longer than it is.
func (h *Holds) Expire(now time.Time) {
	for kind, until := range h.until {
		if !until.After(now) {
			delete(h.until, kind)
		} else if until.Sub(now) > feed.Hold {
			h.until[kind] = now.Add(feed.Hold)
		}
	}
}

// Judged returns the classes after a verdict. band is the entropy band of the sample's traffic, if it has one.
func (h *Holds) Judged(name string, now time.Time, v learn.Verdict, band string) []feed.Class {
	classes := h.levels(name, now, v)
	h.noteEntropy(now, v, band)
	return append(classes, h.entropyClass(name, band)...)
}

// Unknown returns the classes of an observable that has no reading.
func (h *Holds) Unknown(name string) []feed.Class {
	return append(h.with(name, feed.Unknown), h.entropyClass(name, "")...)
}

// levels returns all classes but that of entropy. High and low are never set together:
// from dev2 up the new direction clears the old, and below that, which noise reaches all the time, it yields.
func (h *Holds) levels(name string, now time.Time, v learn.Verdict) []feed.Class {
	direction := v.Direction.String()
	if v.Level < learn.Dev1 {
		if v.Leap && direction != "" && (direction == h.direction || !h.Has(feed.Dev2)) {
			h.hold(direction, feed.LDT, now.Add(feed.Hold))
		}
		if v.Level == learn.Normal && h.Any() {
			return h.Held(name)
		}
		return h.with(name, v.Level.String())
	}
	if direction != h.direction {
		if v.Level < learn.Dev2 && h.Has(feed.Dev2) {
			return h.Held(name)
		}
		*h = Holds{}
	}
	for _, kind := range heldKinds(v) {
		h.hold(direction, kind, now.Add(feed.Hold))
	}
	classes := h.Held(name)
	if v.Level == learn.Dev1 {
		dev1 := feed.DirectedClass(name, direction, feed.Dev1)
		classes = slices.DeleteFunc(classes, func(c feed.Class) bool { return c.Name == dev1 })
		classes = slices.Insert(classes, 0, feed.Class{Name: dev1})
	}
	return classes
}

func heldKinds(v learn.Verdict) []string {
	var kinds []string
	for level := learn.Dev2; level <= v.Level; level++ {
		kinds = append(kinds, level.String())
	}
	if v.Micro {
		kinds = append(kinds, feed.Microanomaly)
	}
	if v.Leap {
		kinds = append(kinds, feed.LDT)
	}
	return kinds
}

// with returns the held classes and that of a level without direction, such as unknown.
func (h *Holds) with(name, level string) []feed.Class {
	return append(h.Held(name), feed.Class{Name: feed.LevelClasses(name, "", level)[0]})
}

// Held returns the held classes, with the levels that they imply, in order of name.
func (h *Holds) Held(name string) []feed.Class {
	if !h.Any() {
		return nil
	}
	expiry := map[string]time.Time{}
	for kind, until := range h.until {
		names := []string{feed.DirectedClass(name, h.direction, kind)}
		if kind != feed.Microanomaly && kind != feed.LDT {
			names = feed.LevelClasses(name, h.direction, kind)
		}
		for _, class := range names {
			if until.After(expiry[class]) {
				expiry[class] = until
			}
		}
	}
	var classes []feed.Class
	for _, class := range slices.Sorted(maps.Keys(expiry)) {
		classes = append(classes, feed.Class{Name: class, Until: expiry[class]})
	}
	return classes
}
