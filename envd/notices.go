package envd

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"homeostat/internal/feed"
	"homeostat/sensors"
)

// recoverySamples must succeed in a row before a sensor is logged as working, so that one
// that comes and goes does not fill the log.
const recoverySamples = 10

// notices are what the daemon has to say about itself, one for each source.
// A fault is logged when it starts and when it ends, and not in between.
type notices struct {
	logf    func(format string, args ...any)
	current map[string]feed.Notice
	// fromSensors is apart, since a user's measure may be called "history" or "clock".
	fromSensors map[string]feed.Notice
	// doubts count the good samples that each sensor still owes.
	doubts map[string]int
}

// fault records the consequence of err, or with a nil err that the source works.
func (n *notices) fault(source, consequence string, err error) {
	notice := feed.Notice{Source: source}
	if err != nil {
		notice.Text, notice.Failing = consequence+": "+strings.ReplaceAll(err.Error(), "\n", "; "), true
	}
	n.set(notice)
}

// remark records something that is not a fault. An empty text withdraws it.
func (n *notices) remark(source, text string) { n.set(feed.Notice{Source: source, Text: text}) }

func (n *notices) set(notice feed.Notice) {
	old := n.current[notice.Source]
	// Each failed reload answers a request of its own, and so is not a repeat.
	if notice.Text != "" && (old.Text == "" || notice.Source == "settings") {
		n.logf("%s: %s", notice.Source, notice.Text)
	} else if old.Failing && notice.Text == "" {
		n.logf("%s: working again", notice.Source)
	}
	if n.current[notice.Source] = notice; notice.Text == "" {
		delete(n.current, notice.Source)
	}
}

func (n *notices) sensors(health []sensors.Health) {
	next, doubts := map[string]feed.Notice{}, map[string]int{}
	for _, h := range health {
		failing, doubt := h.Problem != "", n.doubts[h.Sensor]
		switch {
		case failing && doubt == 0:
			n.logf("sensor %s: %s", h.Sensor, h.Problem)
		case !failing && doubt == 1:
			n.logf("sensor %s: working again", h.Sensor)
		}
		if failing {
			doubts[h.Sensor] = recoverySamples
		} else if doubt > 1 {
			doubts[h.Sensor] = doubt - 1
		}
		if text := cmp.Or(h.Problem, h.Note); text != "" {
			next[h.Sensor] = feed.Notice{Source: h.Sensor, Text: text, Failing: failing}
		}
	}
	n.fromSensors, n.doubts = next, doubts
}

func (n *notices) list() []feed.Notice {
	list := slices.AppendSeq(slices.Collect(maps.Values(n.current)), maps.Values(n.fromSensors))
	slices.SortFunc(list, func(a, b feed.Notice) int { return strings.Compare(a.Source, b.Source) })
	return list
}
