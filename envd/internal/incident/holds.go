package incident

import (
	"math"
	"slices"
	"strings"
	"time"

	"homeostat/internal/exchange/feed"
	"homeostat/learn"
)

// holds say which of feed.Suffixes a series has now. Those that are held all have one direction.
type holds struct {
	direction string
	// until is when each held suffix expires, and count how many have not.
	until [len(feed.Suffixes)]time.Time
	count int
	// latest is the direction of each other suffix that the latest sample set.
	latest  [len(feed.Suffixes)]string
	entropy heldEntropy
}

// heldEntropy is the band of the traffic that made a held deviation.
type heldEntropy struct {
	// band is empty if that traffic had too few events.
	band string
	// departure is the largest of the surge that band describes, and time is when it was.
	departure float64
	time      time.Time
	// surging is true if the latest sample was at dev2 or beyond.
	surging bool
}

func resumeHolds(published []feed.Class) (h holds) {
	h.entropy.departure = math.Inf(1) // Its size is lost, so only as grave a surge relabels it.
	for _, class := range published {
		name, _ := feed.ParseClass(class.Name)
		switch i := feed.Gravity(name.Kind); {
		case class.Until.IsZero():
		case name.Entropy:
			h.entropy.band = name.Kind
		case i >= 0 && feed.Suffixes[i].Held:
			h.direction = name.Direction
			h.hold(i, class.Until)
		}
	}
	return h
}

func (h *holds) hold(suffix int, until time.Time) {
	if h.until[suffix].IsZero() {
		h.count++
	}
	h.until[suffix] = until
}

func (h *holds) has(suffix string) bool {
	return h.count > 0 && !h.until[feed.Gravity(suffix)].IsZero()
}

// expire drops what has run out. A clock that was set back cannot make a hold longer than it is.
func (h *holds) expire(now time.Time) {
	for i := 0; h.count > 0 && i < len(h.until); i++ {
		switch until := &h.until[i]; {
		case until.IsZero():
		case !until.After(now):
			*until, h.count = time.Time{}, h.count-1
		case until.Sub(now) > feed.Hold:
			*until = now.Add(feed.Hold)
		}
	}
}

// note takes in a verdict. High and low are never set together: from dev2 up the new direction clears
// the old, and below that, which noise reaches all the time, it yields.
func (h *holds) note(now time.Time, f *Finding) {
	v := &f.Verdict
	f.facts = feed.Facts{
		Value: f.Value, Expected: v.Expected, Deviations: max(0, int(v.Level)-int(learn.Normal)), Direction: v.Direction.String(),
		Micro: v.Micro, Leap: v.Leap, PastLimit: f.PastLimit.String(), RunsOut: f.runsOut(),
	}
	switch facts := &f.facts; {
	case facts.Direction == "" || facts.Direction == h.direction:
	case v.Level < learn.Dev2 && h.has(feed.Dev2):
		facts.Direction = ""
	default:
		*h = holds{direction: facts.Direction}
	}
	for i := range feed.Suffixes {
		suffix := &feed.Suffixes[i]
		if direction := suffix.Applies(&f.facts); !suffix.Held {
			h.latest[i] = direction
		} else if direction != "" {
			h.hold(i, now.Add(feed.Hold))
		}
	}
	h.noteEntropy(now, f)
}

// noteEntropy lets a sample speak for the held deviation if it is at least half as far out as the
// one that does. So neither the tail of a flood nor later noise relabels it. A new surge that is
// as grave speaks whatever its size.
func (h *holds) noteEntropy(now time.Time, f *Finding) {
	e, v := &h.entropy, &f.Verdict
	wasSurging := e.surging
	if e.surging = v.Level >= learn.Dev2; !e.surging {
		return
	}
	departure := math.Abs(v.Value - v.Expected)
	gravest := v.Level == learn.Anomalous || !h.has((v.Level + 1).String())
	switch {
	case gravest && (!wasSurging || now.Sub(e.time) > feed.Hold), departure >= e.departure:
		e.band, e.departure, e.time = f.EntropyBand, departure, now
	case departure >= e.departure/2:
		e.band = f.EntropyBand
	}
}

// Classes returns the series' classes, with the levels that they imply, in order of name. They must not be changed.
func (f *Finding) Classes() []feed.Class {
	h, level := &f.holds, f.Level()
	if h.count > 0 || f.EntropyBand != "" || f.Known && h.latest != [len(feed.Suffixes)]string{} {
		return f.classes()
	}
	if f.calm.level != level { // Nearly every series is calm in nearly every sample.
		f.calm.level, f.calm.classes = level, slices.Clip(f.classes())
	}
	return f.calm.classes
}

func (f *Finding) classes() []feed.Class {
	h, classes := &f.holds, make([]feed.Class, 0, 1)
	add := func(name string, until time.Time) {
		switch i := slices.IndexFunc(classes, func(c feed.Class) bool { return c.Name == name }); {
		case i < 0:
			classes = append(classes, feed.Class{Name: name, Until: until})
		case !classes[i].Until.IsZero() && (until.IsZero() || until.After(classes[i].Until)):
			classes[i].Until = until
		}
	}
	for i := range feed.Suffixes {
		class := feed.ClassName{Observable: f.Name, Direction: h.direction, Kind: feed.Suffixes[i].Name}
		if f.Known && h.latest[i] != "" {
			class.Direction = h.latest[i]
		} else if h.until[i].IsZero() {
			continue
		}
		for _, name := range class.Implied() {
			add(name, h.until[i])
		}
	}
	if level := f.Level(); level == feed.Unknown || level == feed.Learning || level == feed.Normal && h.count == 0 {
		add(feed.ClassName{Observable: f.Name, Kind: level}.String(), time.Time{})
	}
	// The band of a surge is held for as long as dev2 is.
	band, until := f.EntropyBand, time.Time{}
	if h.has(feed.Dev2) {
		band, until = h.entropy.band, h.until[feed.Gravity(feed.Dev2)]
	}
	if band != "" {
		add(feed.EntropyClass(f.Name, band), until)
	}
	slices.SortFunc(classes, func(a, b feed.Class) int { return strings.Compare(a.Name, b.Name) })
	return classes
}

// SetsHostClass reports whether any of its classes may set one such as any_limit.
func (f *Finding) SetsHostClass() bool {
	for i := range feed.Suffixes {
		if feed.Suffixes[i].Any != "" && (f.Known && f.holds.latest[i] != "" || !f.holds.until[i].IsZero()) {
			return true
		}
	}
	return false
}

// Level is the verdict's, as the feed spells it.
func (f *Finding) Level() string {
	if !f.Known {
		return feed.Unknown
	}
	return f.Verdict.Level.String()
}
