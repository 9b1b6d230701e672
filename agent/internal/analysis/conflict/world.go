package conflict

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"homeostat/agent/internal/analysis/logic"
	"homeostat/internal/exchange/feed"
)

// world knows which of the classes that no policy sets exclude or imply each other.
type world struct {
	times     map[string]*logic.Formula
	year      *logic.Variable
	questions map[string]*question
}

// question has one answer at most. The answers are numbered as they are met.
type question struct {
	variable *logic.Variable
	answers  map[string]int
}

func newWorld(thisYear int) *world {
	return &world{times: calendar(), year: logic.NewVariable(thisYear, max(thisYear, lastYear)), questions: map[string]*question{}}
}

// is holds if a question has that answer.
func (w *world) is(asked, answer string) *logic.Formula {
	q := w.questions[asked]
	if q == nil {
		q = &question{logic.NewVariable(0, math.MaxInt32-1), map[string]int{}}
		w.questions[asked] = q
	}
	if _, known := q.answers[answer]; !known {
		q.answers[answer] = len(q.answers)
	}
	return q.variable.Is(q.answers[answer])
}

// free holds or not, but alike wherever it is mentioned.
func (w *world) free(name string) *logic.Formula { return w.is("whether "+name, "yes") }

// nested holds if each part answers the question that the parts before it leave, as in 12, or 12 and 4.
func (w *world) nested(asked string, parts []string) *logic.Formula {
	all := make([]*logic.Formula, len(parts))
	for i, part := range parts {
		all[i] = w.is(asked, part)
		asked += " " + part
	}
	return logic.And(all...)
}

// clockOrSystem returns nil for a class of neither kind.
func (w *world) clockOrSystem(class string) *logic.Formula {
	if f := w.times[class]; f != nil {
		return f
	}
	if year, ok := yearOf(class); ok {
		return w.year.Is(year)
	}
	name, rest, _ := strings.Cut(class, "_")
	versioned := rest != "" && rest[0] >= '0' && rest[0] <= '9'
	switch family := familyOf(name); {
	case class == "any":
		return logic.Constant(true)
	case class == "32_bit", class == "64_bit":
		return w.is("word size", class)
	case isMachine(class):
		return w.is("machine", class)
	case isSystem(class):
		return w.is("system", class)
	case isSystem(name) && isMachine(rest):
		return logic.And(w.is("system", name), w.is("machine", rest))
	case isSystem(name) && versioned:
		return logic.And(w.is("system", name), w.is("release", rest))
	case family == "" || rest != "" && !versioned:
		return nil
	case class == family:
		return logic.And(w.is("system", "linux"), w.is("family", family))
	default:
		id := strings.Split(strings.Replace(class, "redhat", "rhel", 1), "_")
		return logic.And(w.is("system", "linux"), w.is("family", family), w.nested("distribution", id))
	}
}

func isSystem(name string) bool {
	return slices.Contains([]string{"linux", "darwin", "freebsd", "openbsd", "netbsd", "solaris", "aix", "hpux", "irix", "osf", "cygwin"}, name)
}

func isMachine(name string) bool {
	return slices.Contains([]string{"x86_64", "amd64", "i386", "i686", "aarch64", "arm64", "armv7l", "ppc64le", "riscv64", "s390x"}, name)
}

// familyOf returns the class that a distribution shares with its kin, or "" for another name.
func familyOf(id string) string {
	switch id {
	case "debian", "ubuntu", "raspbian", "linuxmint":
		return "debian"
	case "redhat", "rhel", "centos", "fedora", "rocky", "almalinux", "amzn":
		return "redhat"
	case "SuSE", "sles":
		return "SuSE"
	case "alpine", "arch", "gentoo", "slackware":
		return id
	}
	return ""
}

// fromFeed returns nil for a class that is not the daemon's. Those are in lower case.
func (w *world) fromFeed(class string) *logic.Formula {
	fresh := w.free(feed.EnvdFresh)
	switch class {
	case feed.EnvdFresh, feed.HostAnomalous, feed.AnyAnomalous, feed.AnyLimit:
		return w.free(class)
	case feed.EnvdStale:
		return logic.Not(fresh)
	}
	c, ok := feed.ParseClass(class)
	of := c.Observable
	switch {
	case !ok:
		return nil
	case c.Entropy:
		return w.is("entropy of "+of, c.Kind)
	case c.Kind == feed.Limit:
		return logic.And(w.is("limit of "+of, c.Direction), w.free(feed.AnyLimit))
	case c.Direction != "" && c.Kind != feed.Dev1 && !feed.Suffixes[feed.Gravity(c.Kind)].Held:
		return w.is(c.Kind+" of "+of, c.Direction)
	case c.Kind == feed.Normal: // Only this state rules out a held class.
		return logic.And(fresh, w.is("state of "+of, c.Kind), w.is("direction of "+of, c.Kind))
	case c.Direction == "":
		return logic.And(fresh, w.is("state of "+of, c.Kind))
	}
	all := []*logic.Formula{w.is("direction of "+of, c.Direction), w.free(of + " " + c.Kind)}
	ladder := []string{feed.Dev1, feed.Dev2, feed.Dev3, feed.Anomalous}
	for _, lower := range ladder[:max(slices.Index(ladder, c.Kind), 0)] {
		all = append(all, w.free(of+" "+lower))
	}
	return logic.And(all...)
}

// presumed is what a name most likely means, or nil. A host has one name and is on one network, as a rule.
func (w *world) presumed(name string, listedAsHost bool) *logic.Formula {
	stem := strings.TrimRight(name, "0123456789")
	compared, isComparison := strings.CutPrefix(name, "Strcmp(")
	switch {
	case isComparison:
		first, second, _ := strings.Cut(compared, ",")
		return w.is("value of "+first, second)
	case strings.HasPrefix(name, "IPRange("), strings.HasPrefix(name, "HostRange("):
		return w.is(name[:strings.IndexByte(name, '(')], name)
	case strings.HasPrefix(name, "ipv4_"), strings.Trim(name, "0123456789_") == "":
		return w.nested("address", strings.Split(strings.TrimPrefix(name, "ipv4_"), "_"))
	case listedAsHost:
		return w.is("host", name)
	case stem != name && len(stem) > 1:
		return w.is("number of "+stem, name)
	}
	return nil
}

const lastYear = 9999

// calendar gives the time classes their meaning. It does not tie weekdays to dates, or GMT to local time.
func calendar() map[string]*logic.Formula {
	classes := map[string]*logic.Formula{}
	weekday, month, day := logic.NewVariable(0, 6), logic.NewVariable(1, 12), logic.NewVariable(1, 31)
	hour, gmt, minute := logic.NewVariable(0, 23), logic.NewVariable(0, 23), logic.NewVariable(0, 59)
	for d := range 7 {
		classes[time.Weekday(d).String()] = weekday.Is(d)
	}
	for m := 1; m <= 12; m++ {
		classes[time.Month(m).String()] = month.Is(m)
	}
	for d := 1; d <= 31; d++ {
		var tooShort []*logic.Formula
		for m := time.January; m <= time.December; m++ {
			if time.Date(2000, m, d, 0, 0, 0, 0, time.UTC).Month() != m { // That was a leap year.
				tooShort = append(tooShort, month.Is(int(m)))
			}
		}
		classes[fmt.Sprintf("Day%d", d)] = logic.And(day.Is(d), logic.Not(logic.Or(tooShort...)))
	}
	for m := range 60 {
		classes[fmt.Sprintf("Min%02d", m)] = minute.Is(m)
		if m%5 == 0 {
			classes[fmt.Sprintf("Min%02d_%02d", m, (m+5)%60)] = minute.Between(m, m+4)
		}
		if m%15 == 0 {
			classes[fmt.Sprintf("Q%d", m/15+1)] = minute.Between(m, m+14)
		}
	}
	for h := range 24 {
		classes[fmt.Sprintf("Hr%02d", h)], classes[fmt.Sprintf("GMT_Hr%d", h)] = hour.Is(h), gmt.Is(h)
		for q := range 4 {
			classes[fmt.Sprintf("Hr%02d_Q%d", h, q+1)] = logic.And(hour.Is(h), minute.Between(q*15, q*15+14))
		}
	}
	return classes
}

// yearOf reads a class such as Yr2008.
func yearOf(class string) (int, bool) {
	digits, ok := strings.CutPrefix(class, "Yr")
	year, err := strconv.Atoi(digits)
	return year, ok && err == nil && len(digits) == 4
}
