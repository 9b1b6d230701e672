// Package mapping decides which series of a history file are which observables.
package mapping

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"homeostat/datasets"
	"homeostat/internal/exchange/feed"
	"homeostat/internal/series"
	"homeostat/internal/text/suggest"
)

// Mapped is an observable's samples, under its name and in its unit.
type Mapped struct {
	datasets.Series
	// From says what they were made from.
	From string
}

// Left is a series that is not imported.
type Left struct{ Series, Reason string }

// Mapper maps the files of one import.
type Mapper struct {
	// Known are the host's observables, and Mounts the endings of their names for each mount point.
	Known  []string
	Mounts map[string]string
	// IsOff reports whether the settings leave an observable out.
	IsOff func(name string) bool

	rules []rule
}

// rule is one --map.
type rule struct {
	text, series, observable string
	factor                   float64
	used                     bool
}

// AddRule takes SERIES=OBSERVABLE or SERIES=OBSERVABLE*FACTOR. In SERIES, * stands for any text,
// and a metric's name alone stands for it with any labels.
func (m *Mapper) AddRule(text string) error {
	cut := strings.LastIndexByte(text, '=')
	if cut <= 0 {
		return fmt.Errorf("--map %q: write SERIES=OBSERVABLE, such as node_load1=loadavg", text)
	}
	target, factor, scaled := strings.Cut(text[cut+1:], "*")
	r := rule{text: text, series: strings.TrimSpace(text[:cut]), observable: strings.ToLower(strings.TrimSpace(target)), factor: 1}
	if scaled {
		var err error
		if r.factor, err = strconv.ParseFloat(strings.TrimSpace(factor), 64); err != nil || r.factor == 0 || !finite(r.factor) {
			return fmt.Errorf("--map %q: the factor after * must be a number other than zero, such as 1024 or 0.125", text)
		}
	}
	if err := m.checkTarget(r.observable); err != nil {
		return fmt.Errorf("--map %q: %w", text, err)
	}
	m.rules = append(m.rules, r)
	return nil
}

// checkTarget allows a name that is yet to be configured, but not a slip of the finger, since
// an import cannot be taken back.
func (m *Mapper) checkTarget(name string) error {
	if err := feed.ValidName(name); err != nil {
		return err
	}
	if m.IsOff(name) {
		return fmt.Errorf("%s is switched off in the settings", name)
	}
	if nearest := suggest.Nearest(name, m.Known); suggest.Distance(name, nearest) == 1 {
		return fmt.Errorf("there is no observable %s; did you mean %s? If not, first add it to envd.toml", name, nearest)
	}
	return nil
}

// CheckRulesUsed fails if a rule has matched nothing. Names are those of all the series seen.
func (m *Mapper) CheckRulesUsed(names []string) error {
	for _, r := range m.rules {
		if !r.used {
			return fmt.Errorf("--map %q: no series has that name; the nearest is %q", r.text, suggest.Nearest(r.series, names))
		}
	}
	return nil
}

// Map goes by the rules, then by sysstat's meanings or else by name. In a file that envd
// exported, every series is an observable, whether or not this host has it.
func (m *Mapper) Map(file datasets.File) (mapped []Mapped, left []Left, err error) {
	exported := file.Format == datasets.FormatExport
	mapped, used, err := m.byRule(file.Series)
	if err != nil {
		return nil, nil, err
	}
	var candidates []candidate
	reason := func(string) string { return "no observable has this name; --map takes it" }
	if file.Format == datasets.FormatSadf {
		candidates, reason = fromSysstat(file.Series, m.Mounts), whyNotSysstat
	} else {
		for _, s := range file.Series {
			name := strings.ToLower(s.Name)
			if !used[s.Name] && (slices.Contains(m.Known, name) || m.IsOff(name) || exported) && feed.ValidName(name) == nil {
				candidates = append(candidates, candidate{Mapped{datasets.Series{Name: name, Times: s.Times, Values: s.Values}, s.Name}, []string{s.Name}})
			}
		}
	}
	refusals := map[string]string{}
	for _, c := range candidates {
		refusal := m.refusal(c.Name, mapped, exported)
		if refusal == "" {
			mapped = append(mapped, c.Mapped)
		}
		for _, source := range c.sources {
			used[source], refusals[source] = used[source] || refusal == "", refusal
		}
	}
	for _, s := range file.Series {
		if why := refusals[s.Name]; !used[s.Name] && why != "" {
			left = append(left, Left{s.Name, why})
		} else if !used[s.Name] {
			left = append(left, Left{s.Name, reason(s.Name)})
		}
	}
	return mapped, left, nil
}

// candidate is an observable that a file offers without being asked.
type candidate struct {
	Mapped
	sources []string
}

func (m *Mapper) refusal(name string, mapped []Mapped, exported bool) string {
	switch i := slices.IndexFunc(mapped, func(other Mapped) bool { return other.Name == name }); {
	case i >= 0:
		return fmt.Sprintf("%s is taken from %s", name, mapped[i].From)
	case m.IsOff(name):
		return "switched off in the settings"
	case !exported && !slices.Contains(m.Known, name):
		return "this host has no such observable"
	}
	return ""
}

func (m *Mapper) byRule(series []datasets.Series) (mapped []Mapped, used map[string]bool, err error) {
	used = map[string]bool{}
	for i := range m.rules {
		r := &m.rules[i]
		for _, s := range r.matches(series) {
			if j := slices.IndexFunc(mapped, func(other Mapped) bool { return other.Name == r.observable }); j >= 0 {
				return nil, nil, fmt.Errorf("both %q and %q would become %s; name one of them in full in --map", mapped[j].From, s.Name, r.observable)
			}
			r.used, used[s.Name] = true, true
			from := s.Name
			if r.factor != 1 {
				s, from = multiplied(s, r.factor), fmt.Sprintf("%s * %v", from, r.factor)
			}
			s.Name = r.observable
			mapped = append(mapped, Mapped{s, from})
		}
	}
	return mapped, used, nil
}

func (r *rule) matches(all []datasets.Series) (found []datasets.Series) {
	for _, s := range all {
		if s.Name == r.series {
			return []datasets.Series{s}
		}
		if series.MatchForeign(strings.ToLower(r.series), strings.ToLower(s.Name)) {
			found = append(found, s)
		}
	}
	return found
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
