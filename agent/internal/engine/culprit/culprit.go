// Package culprit decides who is behind an observable's trouble, from the suspects that the daemon has measured,
// and keeps a countermeasure from being turned on the host's owner.
package culprit

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"homeostat/agent/internal/host/proctable"
	"homeostat/agent/internal/rule"
	"homeostat/agent/internal/runlog/page"
	"homeostat/internal/exchange/evidence"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/state/statedir"
	"homeostat/internal/text/plaintext"
	"homeostat/internal/units"
)

// Culprit is an address, a unit or some processes.
type Culprit struct {
	Kind string `json:"kind"`
	// Name is the address, the unit, or the processes' command. It is data.
	Name string `json:"name"`
	// Handshake is true for an address that cannot be forged.
	Handshake bool `json:"handshake,omitempty"`
	// Processes are oldest first.
	Processes []proctable.ID `json:"processes,omitempty"`
}

// ID is the same for as long as it is the same culprit. Processes go by the oldest, since its children come and go.
func (c Culprit) ID() string {
	if len(c.Processes) > 0 {
		return fmt.Sprintf("PID %d since tick %d", c.Processes[0].PID, c.Processes[0].Birth)
	}
	return c.Name
}

// Values are what its variable stands for.
func (c Culprit) Values() (values []string) {
	if c.Kind != rule.CulpritPIDs {
		return []string{c.Name}
	}
	for _, id := range c.Processes {
		values = append(values, strconv.Itoa(id.PID))
	}
	return values
}

func (c Culprit) String() string {
	if c.Kind != rule.CulpritPIDs {
		return c.Name
	}
	return fmt.Sprintf("%s (PID %s)", c.Name, page.Some(c.Values(), 3))
}

// Evidence is what the daemon knows at one moment.
type Evidence struct {
	feed    feed.Feed
	present evidence.Present
	err     error
}

// Read takes the suspects that go with a feed. The daemon writes them first, so they are never the older.
func Read(dirs statedir.Dirs, f feed.Feed) Evidence {
	file := evidence.PresentFile(dirs.Daemon)
	file.Trust = func(info fs.FileInfo) error {
		if stat, ok := info.Sys().(*syscall.Stat_t); !ok || info.Mode()&0o022 != 0 || int(stat.Uid) != os.Geteuid() && !statedir.IsSystemUser(int(stat.Uid)) {
			return errors.New("another user can write it")
		}
		return nil
	}
	present, err := file.Read()
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return Evidence{f, present, err}
}

// Find returns the source of most of the excess, or says why there is none. answered are the IDs of culprits that
// have been dealt with. A blocked address still shows in packets and connections, and must not hide the next. Nor must
// a spared one hide those that share the blame with it.
func (e Evidence) Find(name rule.CulpritVariable, answered []string, now time.Time, spared ...string) (Culprit, error) {
	switch {
	case !e.feed.Fresh(now):
		return Culprit{}, errors.New("the feed is not fresh")
	case e.err != nil:
		return Culprit{}, fmt.Errorf("the evidence cannot be read: %w", e.err)
	case name.Observable() != feed.WholeHost:
		return e.behind(name.Observable(), name.Kind(), answered, spared, now)
	case !slices.Contains(e.feed.Current(now), feed.HostAnomalous):
		return Culprit{}, errors.New("the host is not anomalous in the latest sample")
	}
	for _, cause := range e.feed.Host.Causes {
		if c, err := e.behind(cause, name.Kind(), answered, spared, now); err == nil {
			return c, nil
		}
	}
	return Culprit{}, fmt.Errorf("no %s is clearly behind %s", noun(name.Kind()), page.Some(e.feed.Host.Causes, 3))
}

func noun(kind string) string { return strings.Replace(kind, rule.CulpritPIDs, "command", 1) }

func (e Evidence) behind(observable, kind string, answered, spared []string, now time.Time) (Culprit, error) {
	suspects := e.present.Observables[observable]
	ranking := map[string]evidence.Ranking{
		rule.CulpritAddress: suspects.Addresses, rule.CulpritUnit: suspects.Units, rule.CulpritPIDs: suspects.Processes,
	}[kind]
	switch {
	case len(ranking.Top) == 0:
		return Culprit{}, fmt.Errorf("no %s stands out in the latest evidence on %s", noun(kind), observable)
	case !e.feed.Recent(ranking.Time, now):
		return Culprit{}, fmt.Errorf("the evidence on %s is %s old", observable, units.FormatDuration(now.Sub(ranking.Time).Abs().Round(time.Second)))
	}
	if kind == rule.CulpritAddress {
		if next, found := nextAddress(ranking, answered, spared); found {
			return culpritOf(kind, next)
		}
	}
	if top := ranking.Top[0]; top.Excess <= ranking.Excess/2 {
		return Culprit{}, fmt.Errorf("no one %s has most of the excess of %s: the first has %.0f%%", noun(kind), observable, 100*top.Excess/ranking.Excess)
	}
	return culpritOf(kind, ranking.Top[0])
}

// fewAddresses is the most that can share the blame, so each must have that part of the excess.
const fewAddresses = 8

// nextAddress returns the one that has most of the excess that is still unanswered, or else the first of a few strangers
// that together have. Regular clients never share the blame, since a surge through load balancers would look the same.
func nextAddress(ranking evidence.Ranking, answered, spared []string) (next evidence.Suspect, found bool) {
	rest, together := ranking.Excess, 0.0
	for _, s := range ranking.Top {
		if slices.Contains(answered, s.Name) {
			rest -= s.Excess
		}
	}
	for _, s := range ranking.Top {
		switch {
		case slices.Contains(answered, s.Name):
		case s.Excess > rest/2:
			return s, true
		case !s.Regular && s.Excess >= rest/fewAddresses:
			if together += s.Excess; slices.Contains(spared, s.Name) {
				continue
			}
			if next.Name == "" || s.Handshake && !next.Handshake { // A forged one must not shield the others.
				next = s
			}
		}
	}
	return next, next.Name != "" && together > rest/2
}

var unitName = regexp.MustCompile(`^\w[\w:.@\\-]{0,247}\.service$`)

// culpritOf takes nothing on trust, since the agent has more rights than the daemon.
func culpritOf(kind string, s evidence.Suspect) (Culprit, error) {
	c := Culprit{Kind: kind, Name: s.Name, Handshake: s.Handshake}
	var sound bool
	switch kind {
	case rule.CulpritAddress:
		address, err := netip.ParseAddr(s.Name)
		c.Name, sound = address.Unmap().String(), err == nil && address.Zone() == ""
	case rule.CulpritUnit:
		sound = unitName.MatchString(s.Name)
	default:
		for _, p := range s.Processes {
			c.Processes = append(c.Processes, proctable.ID{PID: p.PID, Birth: p.Started})
		}
		c.Name, sound = plaintext.Safe(s.Name), len(c.Processes) > 0
	}
	if !sound {
		return Culprit{}, fmt.Errorf("the evidence names %.80q, which is no %s", s.Name, noun(kind))
	}
	return c, nil
}
