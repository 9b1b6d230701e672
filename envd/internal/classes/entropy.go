package classes

import (
	"math"
	"time"

	"homeostat/internal/feed"
	"homeostat/learn"
)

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

// noteEntropy lets a sample speak for the held deviation if it is at least half as far out as the
// one that does. So neither the tail of a flood nor later noise relabels it. A new surge that is
// as grave speaks whatever its size. Call it after the verdict's own classes are held.
func (h *Holds) noteEntropy(now time.Time, v learn.Verdict, band string) {
	e := &h.entropy
	wasSurging := e.surging
	if e.surging = v.Level >= learn.Dev2; !e.surging {
		return
	}
	departure := math.Abs(v.Value - v.Expected)
	gravest := v.Level == learn.Anomalous || !h.Has((v.Level + 1).String())
	switch {
	case gravest && (!wasSurging || now.Sub(e.time) > feed.Hold), departure >= e.departure:
		e.band, e.departure, e.time = band, departure, now
	case departure >= e.departure/2:
		e.band = band
	}
}

// entropyClass returns the held band for as long as dev2 is held, and otherwise the latest sample's.
func (h *Holds) entropyClass(name, latest string) []feed.Class {
	var until time.Time
	for _, level := range []string{feed.Dev2, feed.Dev3, feed.Anomalous} {
		if h.until[level].After(until) {
			until, latest = h.until[level], h.entropy.band
		}
	}
	if latest == "" {
		return nil
	}
	return []feed.Class{{Name: feed.EntropyClass(name, latest), Until: until}}
}
