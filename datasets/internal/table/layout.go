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

// Columns are the user's word on what the columns are for.
type Columns struct {
	Time   string
	Series []string
}

// layout says what each column of a table is for.
type layout struct {
	header    []string // Nil if the file has none.
	names     []string
	firstLine int
	time      int
	clock     int // A separate column for the time of day, or -1.
	serial    bool
	dated     bool  // Most times are dates, or large enough to be counted from 1970.
	keys      []int // Columns whose cells name the series.
	values    []int
	unused    []int
}

// column tallies the sampled cells of one column.
type column struct {
	cells []string
	count [kinds]int
	// firstText is the first cell that is neither a number nor a time.
	firstText string
}

// mostly gives the commonest kind but blank. An epoch counts as a number.
func (c column) mostly() kind {
	count := c.count
	count[number], count[epoch], count[blank] = count[number]+count[epoch], 0, 0
	best := blank
	for k := text; k < kinds; k++ {
		if count[k] > 0 && count[k] >= count[best] {
			best = k
		}
	}
	return best
}

var errNoTimes = errors.New("found no rows with a time and a number; name the column of times with --time-column, " +
	"or give CSV, sadf -d, rrdtool fetch or xport, or JSON from Prometheus or Graphite")

func findLayout(rows []sampleRow, separator byte, chosen Columns) (*layout, error) {
	isTimeName := isTimeName
	if chosen.Time != "" {
		isTimeName = func(name string) bool { return strings.EqualFold(name, chosen.Time) }
	}
	header, rows := findHeader(rows, isTimeName)
	if slices.ContainsFunc(rows, sampleRow.isData) {
		rows = slices.DeleteFunc(rows, func(r sampleRow) bool { return !r.isData() && !r.hasTime() })
	}
	if len(rows) == 0 {
		return nil, errNoTimes
	}
	l := &layout{header: header.cells, firstLine: rows[0].line, clock: -1}
	if header.cells != nil {
		l.firstLine = header.line + 1
	}
	// Between blanks, a date and its time of day are two cells under one name.
	if i := slices.Index(rows[0].kinds, clock); i > 0 && rows[0].kinds[i-1] == date && len(rows[0].cells) == len(l.header)+1 && separator == spaces {
		l.header = slices.Insert(l.header, i, "")
	}
	columns := tally(rows, len(l.header))
	l.nameColumns(len(columns))
	if err := l.findTime(columns, isTimeName, chosen.Time); err != nil {
		return nil, err
	}
	return l, l.findSeries(columns, rows, chosen.Series)
}

// tally makes as many columns as the header has, or else the first row.
func tally(rows []sampleRow, width int) []column {
	columns := make([]column, cmp.Or(width, len(rows[0].cells)))
	for _, r := range rows {
		for i, k := range r.kinds[:min(len(r.kinds), len(columns))] {
			columns[i].count[k]++
			if k != blank && k != text {
				columns[i].cells = append(columns[i].cells, r.cells[i])
			} else if k == text {
				columns[i].firstText = cmp.Or(columns[i].firstText, r.cells[i])
			}
		}
	}
	return columns
}

func (l *layout) nameColumns(width int) {
	l.names = make([]string, width)
	for i := range l.names {
		switch {
		case i < len(l.header) && l.header[i] != "":
			l.names[i] = unguard(l.header[i])
		case width == 2:
			l.names[i] = "value"
		default:
			l.names[i] = fmt.Sprintf("column%d", i+1)
		}
	}
}

// unguard takes off the apostrophe that keeps a spreadsheet from running a name.
func unguard(name string) string {
	rest, marked := strings.CutPrefix(name, "'")
	if marked && rest != "" && (strings.ContainsRune("=+-@'", rune(rest[0])) || strings.TrimSpace(rest) != rest) {
		return rest
	}
	return name
}

func (l *layout) findTime(columns []column, isTimeName func(string) bool, chosen string) error {
	var named, dates, epochs []int
	for i, c := range columns {
		if k := c.mostly(); isTimeName(l.names[i]) && (k == date || k == number) {
			named = append(named, i)
		}
		if c.mostly() == date {
			dates = append(dates, i)
		} else if c.mostly() == number && (c.count[epoch] > c.count[number] || i == 0 && areSerials(c.cells)) {
			epochs = append(epochs, i)
		}
	}
	// A column of small numbers called "time" beside a column of dates is a duration.
	if i := slices.IndexFunc(named, func(i int) bool { return slices.Contains(dates, i) || slices.Contains(epochs, i) }); i >= 0 {
		named = named[i:]
	} else if chosen == "" && len(dates) > 0 {
		named = nil
	}
	if len(named)+len(dates) == 0 {
		if err := l.unreadableTimes(columns, isTimeName); err != nil {
			return err
		}
	}
	candidates := slices.Concat(named, dates, epochs)
	switch {
	case chosen != "" && len(named) == 0:
		return fmt.Errorf("--time-column: no column of times is called %q; the columns are %.40q", chosen, l.names[:min(len(l.names), 10)])
	case len(candidates) == 0:
		return errNoTimes
	case len(named)+len(dates) == 0 && epochs[0] != 0:
		return fmt.Errorf("line %d: column %q may or may not hold the times; name the one that does with --time-column", l.firstLine, l.names[epochs[0]])
	}
	l.time = candidates[0]
	times := columns[l.time].cells
	if len(times) > 1 && !slices.ContainsFunc(times, func(t string) bool { return !roundedCount.MatchString(t) }) {
		return fmt.Errorf("line %d: a spreadsheet has rounded the times, as in %q; save the column with all its digits", l.firstLine, times[0])
	}
	count := columns[l.time].count
	l.serial, l.dated = areSerials(times), count[date]+count[epoch] > count[number]
	if !strings.Contains(times[0], ":") && count[epoch] == 0 {
		l.clock = slices.IndexFunc(columns, func(c column) bool { return c.mostly() == clock })
	}
	return nil
}

// yearless is a day, a month and a time of day, as dstat and syslog write them.
var yearless = regexp.MustCompile(`^(\d\d?[-/. ]\d\d?\.?|\pL+\.? +\d\d?|\d\d?[- ]\pL+\.?),? +\d\d?:\d\d`)

// unreadableTimes refuses a column that is named for times and holds none, so that no column of large numbers is taken for it.
func (l *layout) unreadableTimes(columns []column, isTimeName func(string) bool) error {
	for i, c := range columns {
		switch k := c.mostly(); {
		case !isTimeName(l.names[i]):
		case k == text && yearless.MatchString(c.firstText):
			return fmt.Errorf("line %d: the times in column %q have no year, as in %.40q; add it, or for dstat record with --epoch", l.firstLine, l.names[i], c.firstText)
		case k == text:
			return fmt.Errorf("line %d: %w", l.firstLine, gather.BadTime(c.firstText))
		case k == clock:
			return fmt.Errorf("line %d: the times in column %q have no date, as in %.40q; add it", l.firstLine, l.names[i], c.cells[0])
		}
	}
	return nil
}

var roundedCount = regexp.MustCompile(`^\d([.,]\d{1,5})?E\+\d+$`)

// areSerials tells a spreadsheet's days from seconds: they have fractions, or go a day at a time.
func areSerials(cells []string) bool {
	low, high, whole := 1e9, 0.0, true
	for _, content := range cells {
		n, ok := cell.ParseNumber(content)
		if !ok || !cell.IsSerial(n.Value) {
			return false
		}
		low, high, whole = min(low, n.Value), max(high, n.Value), whole && n.Value == float64(int(n.Value))
	}
	return len(cells) > 0 && (!whole || high-low < 8*float64(len(cells)))
}

var (
	seriesName = regexp.MustCompile(`(?i)^_*(series|metric|name|target|observable|measurement|field|variable|key|item|kpi|sensor)([ _]?(name|id))?_*$`)
	sourceName = regexp.MustCompile(`(?i)^(host|hostname|server|node|instance|job|service|device|interface|mountpoint|cpu|mode|id|label|labels)$`)
	valueName  = regexp.MustCompile(`(?i)^_?value$`)
)

// findSeries sorts the remaining columns into those that name a series, those that hold values, and the rest.
func (l *layout) findSeries(columns []column, rows []sampleRow, chosen []string) error {
	for _, name := range chosen {
		i := slices.IndexFunc(l.names, func(n string) bool { return strings.EqualFold(n, name) })
		if i < 0 {
			return fmt.Errorf("--series-column: no column is called %q; the columns are %.40q", name, l.names[:min(len(l.names), 10)])
		}
		l.keys = append(l.keys, i)
	}
	hasValue := slices.ContainsFunc(l.names, valueName.MatchString)
	for i, c := range columns {
		name, k := l.names[i], c.mostly()
		switch {
		case i == l.time, i == l.clock, slices.Contains(l.keys, i):
		case l.header != nil && l.header[i] == "" && (k == blank || i == 0 && len(columns) > 2):
			l.unused = append(l.unused, i) // A trailing separator, or a data frame's index.
		case len(chosen) == 0 && (seriesName.MatchString(name) && (hasValue || k == text) ||
			k == text && (sourceName.MatchString(name) || l.header == nil || l.tellsApart(rows, i))):
			l.keys = append(l.keys, i)
		case (k == number || k == blank) && (name != l.names[l.time] || l.header == nil), valueName.MatchString(name):
			l.values = append(l.values, i)
		default:
			l.unused = append(l.unused, i)
		}
	}
	return nil
}

// tellsApart reports whether rows of one time differ in the column, and mostly so.
func (l *layout) tellsApart(rows []sampleRow, column int) bool {
	first, differing := map[string]string{}, 0
	for _, r := range rows {
		at, key := cellAt(r.cells, l.time)+cellAt(r.cells, l.clock), cellAt(r.cells, column)
		if seen, repeated := first[at]; !repeated {
			first[at] = key
		} else if seen != key {
			differing++
		}
	}
	return 4*differing >= len(rows)
}

func cellAt(cells []string, i int) string {
	if i < 0 || i >= len(cells) {
		return ""
	}
	return cells[i]
}
