package table

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"homeostat/datasets/internal/cell"
	"homeostat/datasets/internal/gather"
)

// csvReader takes the rows of a table whose layout is known.
type csvReader struct {
	*layout
	out *gather.Collector
	// zone is the one that the header states for the times, as it is written, or empty.
	zone string
	// tapes holds, for each key, a tape for each column of values; nil where one is not selected.
	tapes map[string][]*gather.Tape
	key   []byte

	lastText string // Rows of a long table share a time, which is read once.
	lastTime cell.Moment

	untimed, short skipped
}

// skipped counts rows of one kind.
type skipped struct{ count, firstLine int }

func (s *skipped) add(line int) { s.count, s.firstLine = s.count+1, cmp.Or(s.firstLine, line) }

// ReadCSV reads a table with a column of times: wide, with a column for each series, or long, with a column that names it.
// Exported says that its columns are time, series and value, in that order.
func ReadCSV(lines *Lines, chosen Columns, out *gather.Collector) (exported bool, err error) {
	if len(lines.head) == 0 {
		return false, errors.New("the file is empty")
	}
	separator, rows := findSeparator(lines.head, out.Times)
	l, err := findLayout(rows, separator, chosen)
	if err != nil {
		return false, err
	}
	if separator == ',' || separator == spaces {
		out.AssumePoint()
	}
	if out.Times.Serial, out.Times.Dated = l.serial, l.dated; l.serial {
		out.Notef("read column %q as a spreadsheet's dates", l.names[l.time])
	}
	out.MayHideSeries = len(l.values)+len(l.unused) > 1
	for _, i := range l.unused {
		if cellAt(l.header, i) != "" && l.names[i] != l.names[l.time] {
			out.Notef("left out column %.60q, which does not hold numbers", l.names[i])
		}
	}
	r := &csvReader{layout: l, out: out, tapes: map[string][]*gather.Tape{}}
	if r.zone = cmp.Or(statedZone(l.names[l.time]), statedZone(cellAt(l.names, l.clock))); r.zone != "" {
		zone, err := zoneNamed(r.zone, out.Times)
		if err != nil {
			return false, fmt.Errorf("line %d: %w", l.firstLine-1, err)
		}
		out.StateZone(zone)
	}
	for range l.firstLine - 1 {
		lines.next()
	}
	if err := lines.rows(separator, r.row); err != nil {
		return false, err
	}
	if r.untimed.count > 0 {
		out.Notef("left out %s without a time, first on line %d", gather.Count(r.untimed.count, "row"), r.untimed.firstLine)
	}
	if r.short.count > 0 {
		out.Notef("took the last cells of %s to be empty, first on line %d", gather.Count(r.short.count, "short row"), r.short.firstLine)
	}
	return len(l.values) == 1 && strings.EqualFold(strings.Join(l.names[:min(len(l.names), 3)], ","), "time,series,value"), nil
}

func (r *csvReader) row(line int, cells []string) error {
	m, ok := r.timeOf(line, cells)
	if !ok {
		return r.otherRow(line, cells)
	}
	if err := r.checkShape(line, cells); err != nil {
		return err
	}
	tapes, err := r.tapesOf(cells)
	if err != nil {
		return err
	}
	for i, tape := range tapes {
		if tape == nil {
			continue
		}
		if err := r.out.Add(tape, m, line, cellAt(cells, r.values[i])); errors.Is(err, gather.ErrTooMany) {
			return err
		} else if err != nil {
			return fmt.Errorf("column %.60q: %w; mend or empty the cell, or choose other series with --series", r.names[r.values[i]], err)
		}
	}
	return nil
}

func (r *csvReader) timeText(cells []string) string {
	if r.clock >= 0 {
		return cellAt(cells, r.time) + " " + cellAt(cells, r.clock)
	}
	return cellAt(cells, r.time)
}

func (r *csvReader) timeOf(line int, cells []string) (cell.Moment, bool) {
	content := r.timeText(cells)
	if content == r.lastText {
		return r.lastTime, content != ""
	}
	m, ok := r.out.Time(line, content)
	if ok {
		r.lastText, r.lastTime = content, m
	}
	return m, ok
}

func (r *csvReader) checkShape(line int, cells []string) error {
	if len(cells) > len(r.names) && strings.Join(cells[len(r.names):], "") != "" {
		return fmt.Errorf("%d cells, but the table has %d columns; put quotes around numbers and names that hold the separator", len(cells), len(r.names))
	}
	if len(r.values) > 0 && len(cells) <= r.values[len(r.values)-1] {
		r.short.add(line)
	}
	for _, i := range r.unused {
		if other := cellAt(cells, i); r.names[i] == r.names[r.time] && r.header != nil && other != "" && other != cells[r.time] {
			return fmt.Errorf("two columns called %q differ; export the series joined by time", r.names[i])
		}
	}
	return nil
}

// otherRow passes over blank rows, totals and footers, follows a new header, and refuses a sample whose time is damaged.
func (r *csvReader) otherRow(line int, cells []string) error {
	at := cellAt(cells, r.time)
	switch {
	case strings.Trim(strings.Join(cells, ""), "-=+:`") == "":
	case r.header != nil && at != "" && strings.EqualFold(at, r.header[r.time]):
		return r.newHeader(cells)
	case r.header != nil && statedZone(at) != "" && !strings.EqualFold(statedZone(at), r.zone) && isTimeName(at):
		return fmt.Errorf("a second table in another zone, %s, starts here; put it in a file of its own", statedZone(at))
	case strings.ContainsAny(at, "0123456789") && !strings.HasPrefix(cells[0], "#") && !footer.MatchString(at) && r.hasNumber(cells):
		return gather.BadTime(r.timeText(cells))
	default:
		r.untimed.add(line)
	}
	return nil
}

var footer = regexp.MustCompile(`(?i)^(total|subtotal|sum|average|mean|min|max|page)\b`)

func (r *csvReader) hasNumber(cells []string) bool {
	return slices.ContainsFunc(r.values, func(i int) bool {
		_, ok := cell.ParseNumber(cellAt(cells, i))
		return ok
	})
}

// newHeader follows files that were joined end to end.
func (r *csvReader) newHeader(cells []string) error {
	if slices.EqualFunc(cells, r.header, strings.EqualFold) {
		return nil
	}
	if len(r.keys)+len(r.unused) > 0 || r.clock >= 0 {
		return errors.New("a second table with other columns starts here; put it in a file of its own")
	}
	r.header, r.values = slices.Clone(cells), nil
	r.nameColumns(len(cells))
	for i := range cells {
		if i != r.time {
			r.values = append(r.values, i)
		}
	}
	clear(r.tapes)
	return nil
}

func (r *csvReader) tapesOf(cells []string) ([]*gather.Tape, error) {
	r.key = r.key[:0]
	for n, i := range r.keys {
		if n > 0 {
			r.key = append(r.key, '/')
		}
		r.key = append(r.key, unguard(cellAt(cells, i))...)
	}
	if tapes, known := r.tapes[string(r.key)]; known {
		return tapes, nil
	}
	tapes, distinct, selected := make([]*gather.Tape, len(r.values)), gather.Distinct{}, false
	for n, i := range r.values {
		var err error
		if tapes[n], err = r.out.Tape(distinct.Name(r.seriesName(r.names[i]))); err != nil {
			return nil, err
		}
		selected = selected || tapes[n] != nil
	}
	// Keys that are not selected have no limit, so only some are remembered.
	if selected || len(r.tapes)*len(tapes) < gather.MaxSeries && len(r.key) <= gather.MaxName && len(tapes) > 0 {
		r.tapes[string(r.key)] = tapes
	}
	return tapes, nil
}

func (r *csvReader) seriesName(column string) string {
	switch {
	case len(r.key) == 0:
		return column
	case len(r.values) == 1 && (r.header == nil || valueName.MatchString(column)):
		return string(r.key)
	}
	return string(r.key) + "/" + column
}
