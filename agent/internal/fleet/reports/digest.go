package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"homeostat/agent/internal/runlog"
	"homeostat/agent/internal/runlog/page"
)

// Limits on a digest's text, so that a mail server takes it.
const (
	maxItems     = 200
	maxDiffLines = 40
	maxListed    = 100
)

// Item is one thing that is wrong in the same way on some hosts.
type Item struct {
	Object string `json:"object"`
	What   string `json:"what"`
	// Diff is that of the first host. Others may have another.
	Diff  string   `json:"diff,omitempty"`
	Hosts []string `json:"host_names"`
	// Since is the earliest at which any of them saw it.
	Since time.Time `json:"since"`
}

// Digest is what needs a person's eye, as of each host's latest run. Its lists put what is most widespread first.
type Digest struct {
	Overview
	// WouldChange is what dry runs left to be done, Failed what rules could not do, and Warned what they only warn of.
	WouldChange []Item `json:"would_change"`
	Failed      []Item `json:"failed_to_change"`
	Warned      []Item `json:"warned"`
}

// Digest groups the findings of hosts, of which the overview was made.
func (s *Store) Digest(hosts []Host, o Overview, warn func(error)) Digest {
	wouldChange, failed, warned := items{}, items{}, items{}
	for _, h := range hosts {
		if h.Run.Open == 0 {
			continue
		}
		var wrong []runlog.Finding
		if err := s.Records(h.Fingerprint, func(r runlog.Record) {
			if MarkOf(r).Is(MarkOf(h.Run.Record)) {
				wrong = r.Wrong
			}
		}); err != nil {
			warn(fmt.Errorf("%s: %w", h.Name, err))
		}
		for _, f := range wrong {
			switch {
			case f.Error != "":
				failed.add(h.Name, f)
			case len(f.Changes) > 0 || f.More > 0 && h.Run.Dry:
				wouldChange.add(h.Name, f)
			default:
				warned.add(h.Name, f)
			}
		}
	}
	return Digest{o, wouldChange.sorted(), failed.sorted(), warned.sorted()}
}

// items are by their What.
type items map[string]Item

func (all items) add(host string, f runlog.Finding) {
	item, ok := all[f.What()]
	if !ok {
		item = Item{Object: f.Object, What: f.What(), Diff: f.Diff, Since: f.Since}
	}
	if f.Since.Before(item.Since) {
		item.Since = f.Since
	}
	if !ok || item.Hosts[len(item.Hosts)-1] != host {
		item.Hosts = append(item.Hosts, host)
	}
	all[item.What] = item
}

func (all items) sorted() []Item {
	list := make([]Item, 0, len(all))
	for _, item := range all {
		list = append(list, item)
	}
	slices.SortFunc(list, func(a, b Item) int { return cmp.Or(len(b.Hosts)-len(a.Hosts), strings.Compare(a.What, b.What)) })
	return list
}

// Quiet reports whether every host is clean, and no daemon has stopped.
func (d Digest) Quiet() bool { return d.Counts[Clean] == len(d.Hosts) && len(d.stoppedDaemons()) == 0 }

// Subject holds only counts, and no word of a host's.
func (d Digest) Subject() string {
	subject := fmt.Sprintf("Fleet digest: %d of %s clean, %s waiting", d.Counts[Clean], page.Count(len(d.Hosts), "host"), page.Count(len(d.WouldChange), "change"))
	if n := len(d.stoppedDaemons()); n > 0 {
		subject += ", envd stopped on " + page.Count(n, "host")
	}
	return subject
}

// Text is the digest for a terminal or a mail.
func (d Digest) Text() string {
	var p writer
	p.Linef("%s", d.summary())
	p.items("Dry runs would change", d.WouldChange)
	p.items("Failed", d.Failed)
	p.items("Wrong, and only warned of", d.Warned)
	for _, c := range []Condition{Silent, Failing, Anomalous, Behind} {
		hosts := slices.DeleteFunc(slices.Clone(d.Hosts), func(s HostStatus) bool { return !s.has(c) })
		if len(hosts) > 0 {
			p.heading("Hosts that are " + string(c))
		}
		for _, s := range hosts[:min(maxListed, len(hosts))] {
			p.Linef("  %s: %s", s.Name, s.Why[slices.Index(s.Conditions, c)])
		}
		p.rest(len(hosts)-maxListed, "envagent fleet --state "+string(c))
	}
	stopped := d.stoppedDaemons()
	if len(stopped) > 0 {
		p.heading("Hosts whose envd has stopped")
	}
	for _, s := range stopped[:min(maxListed, len(stopped))] {
		p.Linef("  %s: no sample since %s", s.Name, page.Moment(s.DaemonSampled))
	}
	p.rest(len(stopped)-maxListed, "envagent fleet")
	return p.String()
}

func (p *writer) heading(title string) { p.WriteString("\n" + title + "\n") }

func (p *writer) rest(n int, command string) {
	if n > 0 {
		p.Linef("  and %d more; see %s", n, command)
	}
}

func (p *writer) items(title string, list []Item) {
	if len(list) > 0 {
		p.heading(title)
	}
	for _, item := range list[:min(maxItems, len(list))] {
		p.Linef("  %s", clip(item.What))
		p.Linef("    on %s since %s: %s", page.Count(len(item.Hosts), "host"), page.Moment(item.Since), someOf(item.Hosts))
		diff := slices.Collect(strings.Lines(item.Diff))
		if len(diff) > 0 && len(item.Hosts) > 1 {
			p.Linef("    as on %s:", item.Hosts[0])
		}
		for _, line := range diff[:min(maxDiffLines, len(diff))] {
			p.Linef("    %s", clip(strings.TrimSuffix(line, "\n")))
		}
		if len(diff) > maxDiffLines {
			p.Linef("    and %s more; see envagent fleet history %s", page.Count(len(diff)-maxDiffLines, "line"), item.Hosts[0])
		}
	}
	p.rest(len(list)-maxItems, "envagent fleet digest --json")
}
