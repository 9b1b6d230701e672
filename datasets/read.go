package datasets

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"homeostat/datasets/internal/cell"
	"homeostat/datasets/internal/gather"
	"homeostat/datasets/internal/nested"
	"homeostat/datasets/internal/table"
)

// Read reads a history file, gzipped or not, and knows its format by its content. It never guesses
// between two readings: the error names the line, and the flag that settles it.
func Read(r io.Reader, opts ReadOptions) (File, error) { return read(r, opts, false) }

func read(r io.Reader, opts ReadOptions, keepRows bool) (File, error) {
	decimal, known := map[string]cell.Reading{"": 0, "point": cell.Point, ".": cell.Point, "comma": cell.Comma, ",": cell.Comma}[opts.Decimal]
	if !known {
		return File{}, fmt.Errorf("--decimal is point or comma, not %q", opts.Decimal)
	}
	if !slices.Contains([]string{"", "dmy", "mdy", "ymd"}, opts.DateOrder) {
		return File{}, fmt.Errorf("--date-order is dmy, mdy or ymd, not %q", opts.DateOrder)
	}
	text, err := openText(r, opts.Progress)
	if err != nil {
		return File{}, err
	}
	out := gather.New(gather.Options{
		Zone: cmp.Or(opts.Zone, time.UTC), DateOrder: opts.DateOrder, Decimal: decimal,
		Select: opts.Select, Counters: opts.Counters, KeepRows: keepRows,
	})
	format, err := parse(text, table.Columns{Time: opts.TimeColumn, Series: opts.SeriesColumns}, out)
	if err != nil {
		return File{}, err
	}
	found, notes, err := out.Finish()
	if err != nil {
		return File{}, err
	}
	file := File{Format: format, Notes: notes}
	for _, s := range found {
		file.Series = append(file.Series, Series(s))
	}
	return file, nil
}

var jsonStart = regexp.MustCompile(`^(\{\s*("|\}|about:)|\[\s*[{\[\]])`)

func parse(text *bufio.Reader, columns table.Columns, out *gather.Collector) (format string, err error) {
	switch start := bytes.TrimSpace(peek(text, 4<<10)); {
	case jsonStart.Match(start):
		source, err := nested.ReadJSON(text, out)
		return map[nested.Source]string{nested.Prometheus: formatPrometheus, nested.Graphite: formatGraphite, nested.RRD: formatRRD}[source], err
	case bytes.HasPrefix(start, []byte("<")):
		return formatRRD, nested.ReadXML(text, out)
	}
	lines, err := table.NewLines(text)
	switch {
	case err != nil:
		return "", err
	case table.IsSadf(lines):
		return FormatSadf, table.ReadSadf(lines, out)
	case table.IsFetch(lines):
		return formatRRD, table.ReadFetch(lines, out)
	}
	exported, err := table.ReadCSV(lines, columns, out)
	if exported {
		return FormatExport, err
	}
	return formatCSV, err
}
