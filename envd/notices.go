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
	logf func(format string, args ...any)
	// publicLog keeps details out of a log that other users can read.
	publicLog bool
	current   map[string]feed.Notice
	// fromSensors is apart, since a user's measure may be called "history" or "clock".
	fromSensors map[string]feed.Notice
	// doubts count the good samples that each sensor still owes.
	doubts map[string]int
}

// fault records the consequence of err, or with a nil err that the source works.
func (n *notices) fault(source, consequence string, err error) {
	notice := noticeOf(source, consequence, err)
	notice.Failing = err != nil
	n.set(notice)
}

// warn is fault for trouble with which the daemon still does its job.
func (n *notices) warn(source, consequence string, err error) {
	n.set(noticeOf(source, consequence, err))
}

// remark records something that is not a fault, in words that anyone may read. An empty text withdraws it.
func (n *notices) remark(source, text string) { n.set(feed.Notice{Source: source, Text: text}) }

// noticeOf keeps the error as the private detail, since it may quote a file or a server.
func noticeOf(source, consequence string, err error) feed.Notice {
	if err == nil {
		return feed.Notice{Source: source}
	}
	return feed.Notice{Source: source, Text: consequence, Detail: strings.ReplaceAll(err.Error(), "\n", "; ")}
}

func (n *notices) log(prefix string, notice feed.Notice) {
	if n.publicLog && notice.Detail != "" {
		n.logf("%s%s: %s; `sudo envd status` says why", prefix, notice.Source, notice.Text)
	} else {
		n.logf("%s%s: %s", prefix, notice.Source, notice)
	}
}

func (n *notices) set(notice feed.Notice) {
	old := n.current[notice.Source]
	// Each failed reload answers a request of its own, and so is not a repeat.
	if notice.Text != "" && (old.Text == "" || notice.Source == "settings") {
		n.log("", notice)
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
		notice := feed.Notice{Source: h.Sensor, Text: cmp.Or(h.Problem, h.Note), Detail: h.Detail, Failing: failing}
		switch {
		case failing && doubt == 0:
			n.log("sensor ", notice)
		case !failing && doubt == 1:
			n.logf("sensor %s: working again", h.Sensor)
		}
		if failing {
			doubts[h.Sensor] = recoverySamples
		} else if doubt > 1 {
			doubts[h.Sensor] = doubt - 1
		}
		if notice.Text != "" {
			next[h.Sensor] = notice
		}
	}
	n.fromSensors, n.doubts = next, doubts
}

func (n *notices) list() []feed.Notice {
	list := slices.AppendSeq(slices.Collect(maps.Values(n.current)), maps.Values(n.fromSensors))
	slices.SortFunc(list, func(a, b feed.Notice) int { return strings.Compare(a.Source, b.Source) })
	return list
}
