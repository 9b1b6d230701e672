package query

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"homeostat/datasets"
	"homeostat/envd/config"
	"homeostat/envd/internal/store"
	"homeostat/envd/query/internal/mapping"
	"homeostat/internal/series"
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
	all, err := a.mapSources(sources, o.Maps, &report)
	if err != nil {
		return report, InputError{err}
	}
	if len(all) == 0 {
		return report, nil
	}
	room, err := a.client.BeginImport(ctx)
	if err != nil {
		return report, err
	}
	for i, s := range all {
		past, _ := slices.BinarySearch(s.Times, room.Before)
		report.Taken[i].Tally = Tally{Future: len(s.Times) - past, BeyondRetention: past}
	}
	pieces := room.Plan(all)
	for i, piece := range pieces {
		if err := a.stage(ctx, all, piece, report.Taken); err != nil {
			return report, err
		}
		if o.Progress != nil {
			o.Progress(i+1, len(pieces))
		}
	}
	for _, t := range report.Taken {
		report.Tally = Tally{report.Added + t.Added, report.Present + t.Present, report.Future + t.Future, report.BeyondRetention + t.BeyondRetention}
	}
	if err := a.client.EndImport(ctx, !o.DryRun); err != nil {
		return report, err
	}
	return report, a.refresh(ctx)
}

func (a *Archive) stage(ctx context.Context, all []series.History, piece store.Stretch, taken []Taken) error {
	var parts []series.History
	var tallies []*Tally
	for i, s := range all {
		if part := s.Between(piece.First, piece.Last); len(part.Times) > 0 {
			parts, tallies = append(parts, part), append(tallies, &taken[i].Tally)
		}
	}
	counts, err := a.client.Stage(ctx, parts)
	for i, added := range counts[:min(len(counts), len(tallies))] {
		offered := len(parts[i].Times)
		tallies[i].Added += added
		tallies[i].Present += offered - added
		tallies[i].BeyondRetention -= offered
	}
	return err
}

// mapSources returns one series for each entry that it adds to report.Taken.
// Where files overlap, the first one given wins.
func (a *Archive) mapSources(sources []Source, rules []string, report *ImportReport) ([]series.History, error) {
	mapper := mapping.Mapper{Known: a.observableNames(), Mounts: a.overview.Mounts, IsOff: func(name string) bool {
		return a.config.RulesFor(series.Observable{Name: name}).Off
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
			return nil, BadInput("%s: %w", source.Path, err)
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

func listTaken(merged map[string]mapping.Mapped, known []string, report *ImportReport) (all []series.History, err error) {
	var strangers []string
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		m := merged[name]
		all = append(all, m.Series)
		report.Taken = append(report.Taken, Taken{Observable: name, Source: m.From, From: time.UnixMilli(m.Times[0]), To: time.UnixMilli(m.Times[len(m.Times)-1])})
		if !slices.Contains(known, name) {
			strangers = append(strangers, name)
		}
	}
	if len(strangers) == 0 {
		return all, nil
	}
	if len(known)+len(strangers) > config.MaxSeries {
		return nil, BadInput("%d new observables would pass the limit of %d in all; choose some with --series", len(strangers), config.MaxSeries)
	}
	report.Notes = append(report.Notes, "nothing on this host measures "+strings.Join(strangers, ", ")+" yet; envd.toml can add a measure or port of that name")
	return all, nil
}

// Export writes the history of the named observables, or of all, as CSV in order of time.
// It returns the number of samples.
func (a *Archive) Export(ctx context.Context, w io.Writer, names []string, within Range) (samples int, err error) {
	out := datasets.NewCSVWriter(w)
	err = a.history(ctx, names, within, func(page []series.History) error {
		for t, round := range series.Rounds(page) {
			for _, p := range round {
				if err := out.Write(page[p.Series].Name, t, page[p.Series].Values[p.Sample]); err != nil {
					return err
				}
			}
			samples += len(round)
		}
		return nil
	})
	if err != nil {
		return samples, err
	}
	return samples, out.Flush()
}
