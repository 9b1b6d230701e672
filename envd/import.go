package envd

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"homeostat/datasets"
	"homeostat/envd/internal/mapping"
	"homeostat/envd/internal/store"
	"homeostat/sensors"
)

// Source is a history file that has been read.
type Source struct {
	Path string
	datasets.File
}

// ImportOptions steer an import.
type ImportOptions struct {
	// Maps are rules of the form SERIES=OBSERVABLE or SERIES=OBSERVABLE*FACTOR.
	Maps []string
	// DryRun reports what would be imported, and imports nothing.
	DryRun bool
	// Progress, if set, is told how many of the pieces have been written.
	Progress func(done, total int)
}

// ImportReport says what was taken and what was left.
type ImportReport struct {
	Taken []Taken `json:"taken"`
	Left  []Left  `json:"left"`
	// Notes say what was assumed about the files.
	Notes []string `json:"notes"`
	Tally
	DryRun bool `json:"dry_run"`
}

// Tally says what became of the samples.
type Tally struct {
	Added int `json:"added"`
	// Present are those that history has already, or has others in place of.
	Present         int `json:"already_present"`
	Future          int `json:"future"`
	BeyondRetention int `json:"beyond_retention"`
}

// Taken is an observable that the files have samples of.
type Taken struct {
	Observable string `json:"observable"`
	// Source says what it was made from.
	Source string    `json:"source"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	Tally
}

// Left is a series that no observable was made from.
type Left struct {
	Series string `json:"series"`
	Reason string `json:"reason"`
}

// Import adds the sources to history, all or none, and has the models relearned.
// It changes nothing that history already has. It takes the series out of the sources, so that
// no sample is held twice.
func (a *Archive) Import(ctx context.Context, sources []Source, o ImportOptions) (ImportReport, error) {
	report := ImportReport{Taken: []Taken{}, Left: []Left{}, Notes: []string{}, DryRun: o.DryRun}
	series, err := a.mapSources(sources, o.Maps, &report)
	if err != nil {
		return report, InputError{err}
	}
	if len(series) == 0 {
		return report, nil
	}
	begun, err := a.call(ctx, request{Op: opBeginImport})
	if err != nil {
		return report, err
	}
	for i, s := range series {
		past, _ := slices.BinarySearch(s.Times, begun.Room.Before)
		report.Taken[i].Tally = Tally{Future: len(s.Times) - past, BeyondRetention: past}
	}
	pieces := begun.Room.Plan(series)
	for i, piece := range pieces {
		if err := a.stage(ctx, series, piece, report.Taken); err != nil {
			return report, err
		}
		if o.Progress != nil {
			o.Progress(i+1, len(pieces))
		}
	}
	for _, t := range report.Taken {
		report.Tally = Tally{report.Added + t.Added, report.Present + t.Present, report.Future + t.Future, report.BeyondRetention + t.BeyondRetention}
	}
	end := request{Op: opCommitImport}
	if o.DryRun {
		end.Op = opDropImport
	}
	if _, err := a.call(ctx, end); err != nil {
		return report, err
	}
	return report, a.refresh(ctx)
}

func (a *Archive) stage(ctx context.Context, series []store.Series, piece store.Stretch, taken []Taken) error {
	q := request{Op: opStage}
	var tallies []*Tally
	for i, s := range series {
		if part := s.Within(piece); len(part.Times) > 0 {
			q.Piece, tallies = append(q.Piece, part), append(tallies, &taken[i].Tally)
		}
	}
	r, err := a.call(ctx, q)
	for i, added := range r.Added[:min(len(r.Added), len(tallies))] {
		offered := len(q.Piece[i].Times)
		tallies[i].Added += added
		tallies[i].Present += offered - added
		tallies[i].BeyondRetention -= offered
	}
	return err
}

// mapSources returns one series for each entry that it adds to report.Taken.
// Where files overlap, the first one given wins.
func (a *Archive) mapSources(sources []Source, rules []string, report *ImportReport) ([]store.Series, error) {
	mapper := mapping.Mapper{Known: a.observableNames(), Mounts: a.overview.Mounts, IsOff: func(name string) bool {
		return a.config.RulesFor(sensors.Observable{Name: name}).Off
	}}
	for _, rule := range rules {
		if err := mapper.AddRule(rule); err != nil {
			return nil, err
		}
	}
	merged, seen, listed := map[string]mapping.Mapped{}, map[string]bool{}, map[mapping.Left]bool{}
	for i, source := range sources {
		sources[i].Series = nil
		mapped, left, err := mapper.Map(source.File)
		if err != nil {
			return nil, badInput("%s: %w", source.Path, err)
		}
		for _, m := range mapped {
			if m.Series = mapping.Merge(merged[m.Name].Series, m.Series, func(first, _ float64) float64 { return first }); len(m.Times) > 0 {
				merged[m.Name] = m
			}
		}
		for _, l := range left {
			if !listed[l] {
				listed[l], report.Left = true, append(report.Left, Left(l))
			}
		}
		for _, s := range source.Series {
			seen[s.Name] = true
		}
		for _, note := range source.Notes {
			report.Notes = append(report.Notes, source.Path+": "+note)
		}
	}
	if err := mapper.CheckRulesUsed(slices.Sorted(maps.Keys(seen))); err != nil {
		return nil, err
	}
	return listTaken(merged, mapper.Known, report)
}

func listTaken(merged map[string]mapping.Mapped, known []string, report *ImportReport) (series []store.Series, err error) {
	var strangers []string
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		m := merged[name]
		series = append(series, store.Series(m.Series))
		report.Taken = append(report.Taken, Taken{Observable: name, Source: m.From, From: time.UnixMilli(m.Times[0]), To: time.UnixMilli(m.Times[len(m.Times)-1])})
		if !slices.Contains(known, name) {
			strangers = append(strangers, name)
		}
	}
	if len(strangers) == 0 {
		return series, nil
	}
	if len(known)+len(strangers) > maxSeries {
		return nil, badInput("%d new observables would pass the limit of %d in all; choose some with --series", len(strangers), maxSeries)
	}
	report.Notes = append(report.Notes, "nothing on this host measures "+strings.Join(strangers, ", ")+" yet; envd.toml can add a measure or port of that name")
	return series, nil
}
